//! Keeps a resource running while its spec is refused. The first of these that passes is used:
//!
//! 1. its last accepted spec, with the number of pods that it asks for now;
//! 2. that spec as it was, if the number is what is refused;
//! 3. the objects that were last rendered, if that spec no longer renders, as when a ConfigMap is missing.

use portwarden_engine::Change;
use portwarden_model::{ObjectRef, names::WORKLOAD_LABEL};
use portwarden_plan::{
    Accepted, Action, Halt, Owner, Record, Snapshot, Write, all, all_flat, diff, is_controller,
};
use portwarden_product::Fallback;
use portwarden_workload::{RenderedObject, text_of};
use serde_json::{Value, json};

use super::{admit::Judge, report_keys};

/// The resource with each spec to try in place of its own.
pub(super) fn resources(record: &Record, refused: &Value, fallback: &Fallback) -> Vec<Value> {
    let Some(Accepted { spec, .. }) = &record.accepted else { return Vec::new() };
    let mut specs = vec![scaled(spec, &refused["spec"], &fallback.counts), spec.clone()];
    for fields in specs.iter_mut().filter_map(Value::as_object_mut) {
        fields.retain(|field, _| !fallback.unset.contains(&field.as_str()));
    }
    specs.dedup();
    specs.retain(|spec| *spec != refused["spec"]);
    let with_spec = |spec| {
        let mut resource = refused.clone();
        resource["spec"] = spec;
        resource
    };
    specs.into_iter().map(with_spec).collect()
}

/// A count that `refused` lacks is kept: its name may only be misspelt.
fn scaled(accepted: &Value, refused: &Value, counts: &[String]) -> Value {
    let mut spec = accepted.clone();
    for pointer in counts {
        if let Some(count) = refused.pointer(pointer).filter(|count| count.is_u64())
            && let Some((parent, field)) = pointer.rsplit_once('/')
            && let Some(parent) = spec.pointer_mut(parent).and_then(Value::as_object_mut)
        {
            parent.insert(field.to_owned(), count.clone());
        }
    }
    spec
}

/// The last resort: makes the recorded objects that are missing, and gives each controller `replicas`.
///
/// Without a record it can still scale.
pub(super) fn restore(
    judge: &mut Judge,
    owner: &Owner,
    record: &Record,
    replicas: Option<i64>,
) -> Result<Vec<Write>, Halt> {
    let observed = judge.around.observed;
    let objects: Vec<_> =
        record.objects().iter().map(|json| with_replicas(json.clone(), replicas)).collect();
    let (keys, recreated): (Vec<_>, Vec<_>) =
        all(objects.iter().map(|object| tolerate(recreate(judge, owner, object))))?
            .into_iter()
            .unzip();
    let mut controllers: Vec<_> = objects.iter().map(RenderedObject::reference).collect();
    if controllers.is_empty() {
        controllers.extend(observed.watched.children.of(&owner.id).map(|(name, _)| name.clone()));
    }
    controllers.retain(|object| is_controller(&object.kind));
    let scaled = replicas.into_iter().flat_map(|replicas| {
        controllers
            .iter()
            .map(move |controller| tolerate(scale(observed.api, owner, controller, replicas)))
    });
    let writes = recreated.into_iter().flatten().chain(all_flat(scaled)?);
    Ok([keys.concat(), owner.announce(writes.collect())].concat())
}

/// The writes for the key that a missing object needs, and for the object itself.
fn recreate(
    judge: &mut Judge,
    owner: &Owner,
    object: &RenderedObject,
) -> Result<(Vec<Write>, Vec<Write>), Halt> {
    let (observed, reference) = (judge.around.observed, object.reference());
    if observed.api.get(&reference)?.is_some() {
        return Ok(Default::default());
    }
    // Its host ports may have gone to another meanwhile.
    if is_controller(&reference.kind) {
        judge.around.check_strategy(&[object])?;
        let change =
            Change::of_resource(owner.json, [&object.json], &[], Vec::new(), judge.around.config);
        judge.admit(owner, &change)?;
    }
    let writes = diff::writes(observed.api, owner, &[object])?;
    Ok((report_keys::provide(observed, owner, &[object])?, writes))
}

fn with_replicas(mut json: Value, replicas: Option<i64>) -> RenderedObject {
    if let Some((count, replicas)) = json.pointer_mut("/spec/replicas").zip(replicas) {
        *count = json!(replicas);
    }
    let workload = text_of(&json["metadata"]["labels"][WORKLOAD_LABEL]).to_owned();
    RenderedObject::beside(&workload, json, Vec::new())
}

fn scale(
    api: &Snapshot,
    owner: &Owner,
    object: &ObjectRef,
    replicas: i64,
) -> Result<Option<Write>, Halt> {
    let live = api.get(object)?.filter(|live| {
        owner.controls(live)
            && live.data["spec"]["replicas"].as_i64().is_some_and(|count| count != replicas)
    });
    live.map(|_| api.tried(Write::to(object, live, Action::Scale(replicas)))).transpose()
}

/// The status has the refusal of the spec, and one object's must not keep the others away.
fn tolerate<T: Default>(outcome: Result<T, Halt>) -> Result<T, Halt> {
    match outcome {
        Err(Halt::Refused(refusal)) => {
            tracing::warn!("cannot keep to what was last accepted: {}", refusal.message);
            Ok(T::default())
        }
        outcome => outcome,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_valid_counts_of_parts_that_run_are_taken_from_a_refused_spec() {
        let accepted =
            json!({"a": {"count": 1, "image": "good"}, "b": {"count": 1}, "c": {"count": 1}});
        let refused =
            json!({"a": {"count": 5, "image": "bad"}, "b": {"count": -1}, "d": {"count": 2}});
        assert_eq!(
            scaled(
                &accepted,
                &refused,
                &["/a/count", "/b/count", "/c/count", "/d/count"].map(String::from)
            ),
            json!({"a": {"count": 5, "image": "good"}, "b": {"count": 1}, "c": {"count": 1}})
        );
    }
}
