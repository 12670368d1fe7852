//! Finds the writes that would bring the cluster to what was rendered, and tries each as a dry run.

mod displaced;
mod drift;
mod pair;
mod stateful_set;

use portwarden_workload::RenderedObject;
use serde_json::Value;

use self::pair::Pair;
use crate::{
    owner::Owner,
    refusal::{Halt, Refusal, all, all_flat},
    snapshot::Snapshot,
    write::{Action, Write},
};

/// The writes that make `objects` exist as rendered and belong to `owner`, in their order.
pub fn writes(
    api: &Snapshot,
    owner: &Owner,
    objects: &[&RenderedObject],
) -> Result<Vec<Write>, Halt> {
    let pairs = all(objects.iter().map(|object| Pair::new(api, owner, object)))?;
    let is_foreign =
        |pair: &&Pair| pair.live.is_some_and(|live| !owner.may_overwrite(live, &pair.desired));
    let foreign: Vec<_> = pairs.iter().filter(is_foreign).map(|pair| pair.object.clone()).collect();
    if !foreign.is_empty() {
        return Err(Refusal::name_taken(&foreign, &owner.id.kind).into());
    }
    let is_adopted = |pair: &Pair| {
        !pair.desired["metadata"]["ownerReferences"].is_null()
            && pair.live.is_some_and(|live| !owner.controls(live))
    };
    if pairs.iter().any(is_adopted) {
        owner.may_adopt(api)?;
    }
    all_flat(pairs.into_iter().map(|pair| writes_for(owner, pair)))
}

fn writes_for(owner: &Owner, mut pair: Pair) -> Result<Vec<Write>, Halt> {
    if let Some(predecessor) = owner.predecessor {
        pair.take_over_from(predecessor)?;
    }
    if pair.live.is_some_and(|live| live.metadata.deletion_timestamp.is_some()) {
        // Its deletion brings on the reconcile that recreates it.
        return Ok(Vec::new());
    }
    if changes_headlessness(&pair) {
        pair.try_as_new()?;
        let create = Write { uid: None, ..pair.apply() };
        return Ok(vec![Write::to(&pair.object, pair.live, Action::Delete), create]);
    }
    pair.take_displacing_fields()?;
    let mut needed = pair.needs_apply()?;
    if let Err(status) = needed
        && pair.take_fields_around(status)?
    {
        needed = pair.needs_apply()?;
    }
    match needed {
        _ if pair.object.kind == "StatefulSet" => stateful_set::writes_for(&pair, needed),
        Ok(needed) => Ok(needed.then(|| pair.apply()).into_iter().collect()),
        // A binding is checked against its Role, which a dry run has not created.
        Err(status) if status.is_not_found() && pair.object.kind.ends_with("RoleBinding") => {
            Ok(vec![pair.apply()])
        }
        Err(status) => Err(pair.api.rejection(&pair.object, status)),
    }
}

/// A Service cannot take that change in place: the API server refuses one direction, and ignores the other.
fn changes_headlessness(pair: &Pair) -> bool {
    let is_headless = |service: &Value| service["spec"]["clusterIP"] == "None";
    pair.object.kind == "Service"
        && pair.live.is_some_and(|live| is_headless(&live.data) != is_headless(&pair.desired))
}
