//! Changes that a StatefulSet cannot take in place: larger claims, and its other immutable fields.
//!
//! Nothing here is remembered. Claims are grown whenever they are smaller than their template, and an orphaning
//! delete leaves a StatefulSet that is simply missing, so the operator may die between any two writes.

use kube::{ResourceExt, api::DynamicObject, core::Status};
use portwarden_model::quantity_value;
use portwarden_rollout::annotation;
use portwarden_workload::items_of;
use serde_json::{Value, json};

use super::pair::Pair;
use crate::{
    refusal::{Halt, Refusal, all_flat},
    write::{Action, Write},
};

const CLAIM: &str = "PersistentVolumeClaim";

/// `needed` is the outcome of a dry run of the apply: whether it changes anything.
pub(super) fn writes_for(pair: &Pair, needed: Result<bool, &Status>) -> Result<Vec<Write>, Halt> {
    let templates = claim_sizes(&pair.desired);
    let mut writes = all_flat(templates.map(|(template, size)| grow(pair, template, size)))?;
    match (needed, pair.live) {
        (Ok(needed), _) => writes.extend(needed.then(|| pair.apply())),
        (Err(status), Some(live)) if blames_the_spec(status) => {
            // If the same spec is valid as a new object, then only immutability stood in the way.
            pair.try_as_new()?;
            if is_paused(&json!(live)) && !is_paused(&pair.desired) {
                let message = format!(
                    "{} must be recreated, which would end its pause; run `portwarden rollout resume`",
                    pair.object
                );
                return Err(Refusal::new("RolloutIsPaused", message).into());
            }
            writes.push(Write::to(&pair.object, pair.live, Action::Orphan));
        }
        (Err(status), _) => return Err(pair.api.rejection(&pair.object, status)),
    }
    Ok(writes)
}

/// The writes that bring the claims of one template to its size.
fn grow(pair: &Pair, template: &str, size: &str) -> Result<Vec<Write>, Halt> {
    let mut live_sizes = pair.live.into_iter().flat_map(|live| claim_sizes(&live.data));
    let before = live_sizes.find(|(name, _)| *name == template).map(|(_, size)| size);
    if let Some(before) = before.filter(|before| is_smaller(size, before)) {
        let message =
            format!("claim template {template} cannot shrink from {before} to {size}; set it back");
        return Err(Refusal::new("ClaimCannotShrink", message).into());
    }
    let has_just_grown = before.is_some_and(|before| is_smaller(before, size));
    let tried = undersized_claims(pair, template, size)?.map(|claim| {
        let object = pair.object.sibling(CLAIM, &claim.name_any());
        match pair.api.tried(Write::to(&object, Some(claim), Action::Grow(size.to_owned()))) {
            // A claim that was too small already must not block other changes.
            Err(Halt::Refused(refusal)) if !has_just_grown => {
                tracing::warn!("the claim is smaller than its template: {}", refusal.message);
                Ok(None)
            }
            tried => tried.map(Some),
        }
    });
    all_flat(tried)
}

/// An admission policy's refusal is `Invalid` too, but names no field. Recreating the set would get around it.
fn blames_the_spec(status: &Status) -> bool {
    let mut causes = status.details.iter().flat_map(|details| &details.causes);
    status.is_invalid() && causes.any(|cause| cause.field.starts_with("spec"))
}

fn is_paused(stateful_set: &Value) -> bool {
    stateful_set["metadata"]["annotations"][annotation::PAUSED] == "true"
}

/// The name and requested storage of each claim template.
fn claim_sizes(stateful_set: &Value) -> impl Iterator<Item = (&str, &str)> {
    items_of(&stateful_set["spec"]["volumeClaimTemplates"])
        .filter_map(|claim| claim["metadata"]["name"].as_str().zip(requested(claim)))
}

fn requested(claim: &Value) -> Option<&str> {
    claim["spec"]["resources"]["requests"]["storage"].as_str()
}

/// Only a bound claim can grow; one that is bound later grows then.
fn undersized_claims<'a>(
    pair: &Pair<'a>,
    template: &str,
    size: &str,
) -> Result<impl Iterator<Item = &'a DynamicObject>, Halt> {
    // A claim gets the labels of the StatefulSet's selector.
    let labels = pair.desired["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
    let selector: Vec<_> =
        labels.filter_map(|(key, value)| Some(format!("{key}={}", value.as_str()?))).collect();
    let namespace = pair.object.namespace.as_deref().unwrap_or_default();
    let prefix = format!("{template}-{}-", pair.object.name);
    Ok(pair.api.list(CLAIM, namespace, &selector.join(","))?.iter().filter(move |claim| {
        claim.name_any().strip_prefix(&prefix).is_some_and(|ordinal| ordinal.parse::<u32>().is_ok())
            && claim.data["status"]["phase"] == "Bound"
            && requested(&claim.data).is_some_and(|requested| is_smaller(requested, size))
    }))
}

fn is_smaller(quantity: &str, other: &str) -> bool {
    quantity_value(quantity)
        .zip(quantity_value(other))
        .is_some_and(|(quantity, other)| quantity < other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_compare_by_value() {
        for (small, large) in
            [("1G", "1Gi"), ("999Mi", "1Gi"), ("1e9", "1.5G"), ("900k", "1M"), ("1500m", "3")]
        {
            assert!(is_smaller(small, large) && !is_smaller(large, small), "{small} < {large}");
        }
        for (one, other) in [("1024Mi", "1Gi"), ("1.1G", "1100M"), ("lots", "1Gi"), ("1Xi", "1Gi")]
        {
            assert!(!is_smaller(one, other) && !is_smaller(other, one), "{one} and {other}");
        }
    }
}
