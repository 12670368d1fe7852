//! Keeps a resource running while its spec is refused. The first of these that passes is used:
//!
//! 1. its last accepted spec, with the number of pods that it asks for now;
//! 2. that spec as it was, if the number is what is refused;
//! 3. the objects that were last rendered, if that spec no longer renders, as when a ConfigMap is missing.

use kube::ResourceExt;
use portwarden_model::{ObjectRef, names::WORKLOAD_LABEL};
use portwarden_workload::RenderedObject;
use serde_json::{Value, json};

use crate::kinds;
use crate::workload::{
    State,
    apply::{
        self,
        record::{Accepted, Record},
    },
    observe,
    owner::Owner,
    refusal::{Halt, Refusal},
    write::Write,
};

/// The resource with each spec to try in place of its own. `counts` point to the fields that scale it.
pub(in crate::workload) fn resources(
    record: &Record,
    refused: &Value,
    counts: &[&str],
) -> Vec<Value> {
    let mut specs = Vec::new();
    if let Some(Accepted { spec, .. }) = record.accepted() {
        specs.extend([scaled(spec, &refused["spec"], counts), spec.clone()]);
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
fn scaled(accepted: &Value, refused: &Value, counts: &[&str]) -> Value {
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
pub(in crate::workload) async fn restore(
    state: &State,
    owner: &Owner<'_>,
    record: &Record,
    replicas: Option<i64>,
) -> Result<(), Halt> {
    let recorded = record.accepted().into_iter().flat_map(|accepted| &accepted.objects);
    let objects: Vec<_> = recorded.map(|json| with_replicas(json.clone(), replicas)).collect();
    for object in &objects {
        if observe::child(&state.context.client, &object.reference()).await?.is_none() {
            tolerate_refusal(state, owner, apply::recreate(state, owner, object).await)?;
        }
    }
    let Some(replicas) = replicas else { return Ok(()) };
    let mut controllers: Vec<_> = objects.iter().map(RenderedObject::reference).collect();
    if controllers.is_empty() {
        controllers.extend(state.memory().children.of(&owner.id).map(|(name, _)| name.clone()));
    }
    controllers.retain(|object| kinds::is_controller(&object.kind));
    for controller in controllers {
        tolerate_refusal(state, owner, scale(state, owner, controller, replicas).await)?;
    }
    Ok(())
}

fn with_replicas(mut json: Value, replicas: Option<i64>) -> RenderedObject {
    if let Some((count, replicas)) = json.pointer_mut("/spec/replicas").zip(replicas) {
        *count = json!(replicas);
    }
    let workload = json["metadata"]["labels"][WORKLOAD_LABEL].as_str().map(str::to_owned);
    RenderedObject::beside(&workload.unwrap_or_default(), json, Vec::new())
}

async fn scale(
    state: &State,
    owner: &Owner<'_>,
    object: ObjectRef,
    replicas: i64,
) -> Result<(), Halt> {
    let live = observe::child(&state.context.client, &object).await?.filter(|live| {
        owner.controls(live)
            && live.data["spec"]["replicas"].as_i64().is_some_and(|count| count != replicas)
    });
    let Some(uid) = live.and_then(|live| live.uid()) else { return Ok(()) };
    let write = Write::Scale { object: object.clone(), uid, replicas };
    let scaled = apply::perform(state, owner, &[write]).await;
    scaled.map_err(|error| Refusal::by_api_server(&object, error))
}

/// The status has the refusal of the spec, and one object's must not keep the others away.
fn tolerate_refusal(state: &State, owner: &Owner, outcome: Result<(), Halt>) -> Result<(), Halt> {
    if let Err(refusal) = state.sift(&owner.id, outcome)? {
        tracing::warn!("cannot keep to what was last accepted: {}", refusal.message);
    }
    Ok(())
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
            scaled(&accepted, &refused, &["/a/count", "/b/count", "/c/count", "/d/count"]),
            json!({"a": {"count": 5, "image": "good"}, "b": {"count": 1}, "c": {"count": 1}})
        );
    }
}
