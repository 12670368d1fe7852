//! Which live objects each resource would adopt, by the operator's own tests.

use std::collections::{BTreeMap, HashMap};

use kube::api::DynamicObject;
use portwarden_manifest::Object;
use portwarden_model::{Finding, ObjectRef, Rule};
use portwarden_plan::{Owner, Refusal, is_controller, storage};

use super::{Found, finish};
use crate::{
    commands::render::diff::Remarks,
    live::{self, Overlay, Reader, controller_of, is_ours},
    project::Project,
};

pub async fn preview(
    project: &Project,
    resources: &[&Found],
    args: &live::Args,
) -> anyhow::Result<Remarks> {
    let Some(live) = &project.live else { return Ok(Remarks::default()) };
    let files: Vec<_> = project.input.objects().collect();
    let (expansion, _) = Overlay::of(&files, live, &project.assumptions);
    // One that names its owner belongs to an object that the resource selects, such as a user.
    let own =
        expansion.rendered.iter().filter(|json| json["metadata"]["ownerReferences"].is_null());
    let rendered: Vec<_> = own.map(Object::from_json).collect();
    let mut by_owner = BTreeMap::<_, Vec<_>>::new();
    for object in &rendered {
        by_owner.entry(expansion.owner(object.reference())).or_default().push(object);
    }

    let reader = Reader::connect(args).await?;
    let namesakes = reader.namesakes(&Vec::from_iter(&rendered)).await?;
    finish(reader)?;
    // Those of a listed kind come last, as they have their contents.
    let standing: HashMap<_, _> =
        namesakes.iter().chain(&live.objects).map(|object| (object.reference(), object)).collect();
    let mut controlled = HashMap::<_, Vec<_>>::new();
    for (owner, object) in
        live.objects.iter().filter_map(|object| Some((controller_of(object)?, object)))
    {
        controlled.entry(owner).or_default().push(object);
    }

    let mut remarks = Remarks::default();
    for Found { object, predecessor, .. } in resources {
        let Some(wanted) = by_owner.get(object.reference()) else { continue };
        let json = object.root().to_json();
        let owner = Owner::new(&json, Some(predecessor));
        let pairs: Vec<_> =
            wanted.iter().map(|new| (*new, standing.get(new.reference()).copied())).collect();
        let controlled = controlled.get(&owner.id).map_or(&[][..], Vec::as_slice);
        remarks.refusals.extend(
            refusals(&owner, &pairs).into_iter().map(|refusal| finding(&owner.id, &refusal)),
        );
        remarks.lines.insert(owner.id.clone(), describe(&pairs, controlled));
    }
    Ok(remarks)
}

/// What a resource renders, and the live object of that name.
type Pair<'a> = (&'a Object, Option<&'a Object>);

fn refusals(owner: &Owner, pairs: &[Pair]) -> Vec<Refusal> {
    let json = |object: &Object| object.root().to_json();
    let is_foreign = |(new, old): &&Pair| {
        let old = old.and_then(|old| serde_json::from_value::<DynamicObject>(json(old)).ok());
        old.is_some_and(|old| !owner.may_overwrite(&old, &json(new)))
    };
    let foreign: Vec<_> =
        pairs.iter().filter(is_foreign).map(|(new, _)| new.reference().clone()).collect();
    let controllers = || pairs.iter().filter(|(new, _)| is_controller(new.kind()));
    let before: Vec<_> = controllers().filter_map(|(_, old)| old.map(json)).collect();
    let after: Vec<_> = controllers().map(|(new, _)| json(new)).collect();
    let taken = (!foreign.is_empty()).then(|| Refusal::name_taken(&foreign, &owner.id.kind));
    taken.into_iter().chain(storage::compare(owner, &before, &after)).collect()
}

fn finding(resource: &ObjectRef, refusal: &Refusal) -> Finding {
    let message = format!("the operator would refuse {resource} ({})", refusal.reason);
    let finding = Finding::error(Rule::InvalidWorkload, message).at(
        resource,
        None,
        "what runs stays as it is",
    );
    refusal.message.lines().fold(finding, Finding::note)
}

fn describe(pairs: &[Pair], controlled: &[&Object]) -> Vec<String> {
    let name = |object: &Object| format!("{} {}", object.kind(), object.reference().name);
    let [mut adopted, mut created, mut readdressed, mut recreated] = [const { Vec::new() }; 4];
    for (new, old) in pairs {
        let list = match (new.kind(), old) {
            (_, None) => &mut created,
            ("Service", Some(old)) if is_headless(old) != is_headless(new) => &mut readdressed,
            ("StatefulSet", Some(old)) if fixed_fields(old) != fixed_fields(new) => &mut recreated,
            _ => &mut adopted,
        };
        list.push(name(new));
    }
    let is_left = |old: &&&Object| {
        !is_ours(old) && pairs.iter().all(|(new, _)| new.reference() != old.reference())
    };
    let left = controlled.iter().filter(is_left).map(|old| name(old)).collect();
    let lines = [
        ("adopts", adopted),
        ("creates", created),
        ("gives a new address to", readdressed),
        ("keeps the pods and claims of, but recreates,", recreated),
        ("no longer manages", left),
    ];
    let lines = lines.into_iter().filter(|(_, names)| !names.is_empty());
    lines.map(|(verb, names)| format!("{verb} {}", names.join(", "))).collect()
}

fn is_headless(service: &Object) -> bool {
    service.root().get("spec").get("clusterIP").as_str() == Some("None")
}

/// Those of a StatefulSet that cannot change, and that the two operators may set differently.
fn fixed_fields(set: &Object) -> [Option<&str>; 2] {
    ["serviceName", "podManagementPolicy"].map(|field| set.root().get("spec").get(field).as_str())
}
