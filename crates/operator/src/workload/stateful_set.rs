//! Changes that a StatefulSet cannot take in place: larger claims, and its other immutable fields.
//!
//! Nothing here is remembered. Claims are grown whenever they are smaller than their template, and a released
//! StatefulSet is simply a missing one, so the operator may die between any two writes.

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::{Api, Client, ResourceExt, api::ListParams, core::Status};
use portwarden_model::{ObjectRef, quantity_value};
use portwarden_rollout::annotation;
use serde_json::{Value, json};

use super::{
    plan::Pair,
    refusal::{Halt, Refusal},
    write::{self, Write},
};

/// `needed` is the outcome of a dry run of `apply`: whether it changes anything.
pub(super) async fn writes_for(
    client: &Client,
    pair: &Pair,
    apply: Write,
    needed: kube::Result<bool>,
) -> Result<Vec<Write>, Halt> {
    let live_sizes = pair.live.as_ref().map(|live| claim_sizes(&live.data)).unwrap_or_default();
    let mut writes = Vec::new();
    for (claim, size) in claim_sizes(&pair.desired) {
        let before = live_sizes.iter().find(|(name, _)| *name == claim).map(|(_, size)| *size);
        if let Some(before) = before.filter(|before| is_smaller(size, before)) {
            let message = format!(
                "claim template {claim} cannot shrink from {before} to {size}; set it back"
            );
            return Err(Refusal::new("ClaimCannotShrink", message).into());
        }
        for grow in undersized_claims(client, pair, claim, size).await? {
            let tried = write::perform(client, &grow, true).await;
            match tried.map_err(|error| Refusal::by_api_server(grow.object(), error)) {
                Ok(_) => writes.push(grow),
                // The template did not just grow, so this claim must not block other changes.
                Err(Halt::Refused(Refusal { message, .. }))
                    if !before.is_some_and(|before| is_smaller(before, size)) =>
                {
                    tracing::warn!("the claim is smaller than its template: {message}");
                }
                Err(halt) => return Err(halt),
            }
        }
    }
    match (needed, pair.live.as_ref().and_then(ResourceExt::uid)) {
        (Ok(needed), _) => writes.extend(needed.then_some(apply)),
        (Err(kube::Error::Api(status)), Some(uid)) if blames_the_spec(&status) => {
            // If the same spec is valid as a new object, then only immutability stood in the way.
            pair.try_as_new(client).await?;
            if pair.live.as_ref().is_some_and(|live| is_paused(&json!(live)))
                && !is_paused(&pair.desired)
            {
                let message = format!(
                    "{} must be recreated, which would end its pause; run `portwarden rollout resume`",
                    pair.reference
                );
                return Err(Refusal::new("RolloutIsPaused", message).into());
            }
            writes.push(Write::Release { object: pair.reference.clone(), uid });
        }
        (Err(error), _) => return Err(Refusal::by_api_server(&pair.reference, error)),
    }
    Ok(writes)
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
fn claim_sizes(stateful_set: &Value) -> Vec<(&str, &str)> {
    let templates = stateful_set["spec"]["volumeClaimTemplates"].as_array().into_iter().flatten();
    templates
        .filter_map(|claim| {
            Some((
                claim["metadata"]["name"].as_str()?,
                claim["spec"]["resources"]["requests"]["storage"].as_str()?,
            ))
        })
        .collect()
}

/// Only a bound claim can grow; one that is bound later grows then.
async fn undersized_claims(
    client: &Client,
    Pair { reference: set, desired, .. }: &Pair,
    template: &str,
    size: &str,
) -> kube::Result<Vec<Write>> {
    let namespace = set.namespace.as_deref();
    let api =
        Api::<PersistentVolumeClaim>::namespaced(client.clone(), namespace.unwrap_or_default());
    // A claim gets the labels of the StatefulSet's selector.
    let labels = desired["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
    let selector: Vec<_> =
        labels.filter_map(|(key, value)| Some(format!("{key}={}", value.as_str()?))).collect();
    let claims = api.list(&ListParams::default().labels(&selector.join(","))).await?;
    let prefix = format!("{template}-{}-", set.name);
    let grow = |claim: PersistentVolumeClaim| {
        let (name, uid, json) = (claim.name_any(), claim.uid()?, json!(claim));
        name.strip_prefix(&prefix)?.parse::<u32>().ok()?;
        let requested = json["spec"]["resources"]["requests"]["storage"].as_str()?;
        (json["status"]["phase"] == "Bound" && is_smaller(requested, size)).then(|| Write::Grow {
            object: ObjectRef::new("PersistentVolumeClaim", namespace, &name),
            uid,
            size: size.to_owned(),
        })
    };
    Ok(claims.into_iter().filter_map(grow).collect())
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
