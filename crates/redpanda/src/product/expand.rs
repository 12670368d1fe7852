//! Renders the resources among some documents, and reviews the releases that upstream would run.

use std::convert::Infallible;

use portwarden_manifest::Object;
use portwarden_model::{ObjectRef, names::WORKLOAD_LABEL};
use portwarden_product::{Documents, Expansion};
use portwarden_workload::{Fault, Input};
use serde_json::{Value, json};

use super::NAME;
use crate::{
    Release,
    lower::{Lowering, cert_manager},
    merged::Merged,
    release::KIND,
    resource::{self, Draft, beside},
    running::Running,
};

pub(super) fn all(documents: &Documents, expansion: &mut Expansion) {
    for release in Release::among(documents.objects, &documents.assumptions.chart) {
        let merged = Merged::of(&release);
        let set = live(documents, &release, "StatefulSet", &merged.full_name());
        let is_ours =
            set.as_ref().is_some_and(|set| set["metadata"]["labels"][WORKLOAD_LABEL].is_string());
        if release.object.kind() == KIND
            && (is_ours || documents.assumptions.taken_over.contains(NAME))
        {
            render(documents, &merged, set, expansion);
        } else {
            review(documents, &release, expansion);
        }
    }
}

fn review(documents: &Documents, release: &Release, expansion: &mut Expansion) {
    let mut review = release.review();
    // A real Service beside its release replaces the predicted one, unless files are about to change it.
    review.service.take_if(|predicted| {
        documents.objects.iter().any(|object| {
            object.reference() == predicted.reference()
                && (!is_live(object) || is_live(release.object))
        })
    });
    expansion.add_chart(review);
}

fn is_live(object: &Object) -> bool {
    object.root().get("metadata").get("uid").exists()
}

/// An object in the release's namespace that was read from a cluster.
fn live(documents: &Documents, release: &Release, kind: &str, name: &str) -> Option<Value> {
    let wanted = ObjectRef::new(kind, release.namespace.as_deref(), name);
    let found =
        documents.objects.iter().find(|object| *object.reference() == wanted && is_live(object));
    found.map(|object| object.root().to_json())
}

fn render(documents: &Documents, merged: &Merged, set: Option<Value>, expansion: &mut Expansion) {
    let (release, object) = (merged.release, merged.release.object);
    let namespace = release.namespace.as_deref().unwrap_or("default");
    let Ok(running) = Running::read::<Infallible>(merged, set, |kind, name| {
        if kind != "ConfigMap" {
            return Ok(live(documents, release, kind, name));
        }
        let contents = documents.find(&Input::config_map(name).within(namespace)).flatten();
        let data = contents.iter().flat_map(|contents| &contents.data);
        let data: Value = data.map(|(key, bytes)| (key, String::from_utf8_lossy(bytes))).collect();
        Ok(Some(json!({"data": data})))
    });
    match resource::lower(merged, &running) {
        Ok(lowering) => {
            if let Err(faults) = add(documents, object, &lowering, &running, expansion) {
                expansion.refuse(object, &faults);
            }
        }
        Err(refused) if refused.is_templated => expansion.templated.push(object.clone()),
        Err(refused) => expansion.refusals.extend(refused.findings),
    }
}

fn add(
    documents: &Documents,
    object: &Object,
    lowering: &Lowering,
    running: &Running,
    expansion: &mut Expansion,
) -> Result<(), Vec<Fault>> {
    let (draft, namespace) = (Draft::new(lowering)?, object.reference().namespace.as_deref());
    let look_up = |input: Input| {
        documents.find(&input.within(namespace.unwrap_or("default"))).map(|found| (input, found))
    };
    let inputs = draft.inputs().into_iter().filter_map(look_up).collect();
    let (brokers, console) =
        draft.render(object, running, inputs, documents.namespace(namespace))?;

    let (mut notes, mut rendered) = (lowering.notes.clone(), Vec::new());
    for unit in console.into_iter().chain([brokers]) {
        notes.extend(unit.rendered.notes);
        rendered.extend(unit.rendered.objects);
    }
    let bootstrap = lowering.accounts.as_ref().map(|accounts| &accounts.bootstrap);
    if let Some(user) = bootstrap.filter(|user| user.is_generated) {
        notes.push(format!(
            "Secret/{} holds a password, so only the operator writes it",
            user.password.name
        ));
    }
    if lowering.certificates.iter().any(|certificate| certificate.issuer.is_none()) {
        notes.push(
            "in a cluster without cert-manager, the operator issues the certificates itself"
                .to_owned(),
        );
    }
    expansion.notes.extend(notes.into_iter().map(|note| (object.reference().clone(), note)));

    let certificates = cert_manager::objects(lowering, &lowering.certificates);
    let around = lowering.objects.iter().chain(&lowering.secrets).cloned().chain(certificates);
    for child in around.map(|json| beside(lowering, json)).chain(rendered) {
        expansion.add(object, child);
    }
    Ok(())
}
