//! Finds the writes that would bring the cluster to what was rendered, and tries each as a dry run.

use futures::future::try_join_all;
use kube::{
    Client, ResourceExt,
    api::{DynamicObject, PostParams},
};
use portwarden_model::ObjectRef;
use portwarden_workload::RenderedObject;
use serde_json::{Value, json};

use super::{
    observe,
    owner::Owner,
    refusal::{Halt, Refusal},
    service, stateful_set,
    write::{self, Write},
};
use crate::kinds;

/// Shows that a field was dropped, which comparing with the live object cannot.
pub(super) const HASH_ANNOTATION: &str = "portwarden.dev/rendered-hash";

/// One rendered object, and what stands in its place.
pub(super) struct Pair {
    pub reference: ObjectRef,
    pub desired: Value,
    pub live: Option<DynamicObject>,
}

impl Pair {
    /// Whether the API server would take the rendered object, if nothing stood in its place.
    pub async fn try_as_new(&self, client: &Client) -> Result<(), Halt> {
        let object =
            serde_json::from_value(self.desired.clone()).map_err(kube::Error::SerdeError)?;
        let dry_run = PostParams { dry_run: true, ..PostParams::default() };
        match kinds::child_api(client, &self.reference).create(&dry_run, &object).await {
            // The name is looked up last, after validation and admission have passed.
            Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(()),
            result => {
                result.map(drop).map_err(|error| Refusal::by_api_server(&self.reference, error))
            }
        }
    }
}

pub(super) async fn plan(
    client: &Client,
    owner: &Owner<'_>,
    objects: &[&RenderedObject],
) -> Result<Vec<Write>, Halt> {
    let mut pairs = try_join_all(objects.iter().map(|object| pair(client, owner, object))).await?;
    let foreign = pairs.iter().filter(|pair| {
        pair.live.as_ref().is_some_and(|live| !owner.may_overwrite(live, &pair.desired))
    });
    let foreign: Vec<_> = foreign.map(|pair| pair.reference.clone()).collect();
    if !foreign.is_empty() {
        return Err(Refusal::name_taken(&foreign, &owner.id.kind).into());
    }
    // First, or a dry run would try our fields mixed with the old ones.
    if let Some(predecessor) = owner.predecessor {
        for Pair { reference, live, .. } in &mut pairs {
            if let Some(found) = live.take() {
                let relieved = predecessor.relieve(client, reference, found).await;
                *live = Some(relieved.map_err(|error| Refusal::by_api_server(reference, error))?);
            }
        }
    }
    let writes = try_join_all(pairs.into_iter().map(|pair| writes_for(client, pair))).await?;
    Ok(writes.into_iter().flatten().collect())
}

async fn pair(client: &Client, owner: &Owner<'_>, object: &RenderedObject) -> kube::Result<Pair> {
    let reference = object.reference();
    let live = observe::child(client, &reference).await?;
    let mut desired = object.json.clone();
    desired["metadata"]["annotations"][HASH_ANNOTATION] = json!(object.hash());
    owner.claim(&mut desired);
    Ok(Pair { reference, desired, live })
}

async fn writes_for(client: &Client, pair: Pair) -> Result<Vec<Write>, Halt> {
    if pair.live.as_ref().is_some_and(|live| live.metadata.deletion_timestamp.is_some()) {
        // Its going wakes us, and it is then made anew.
        return Ok(Vec::new());
    }
    if let Some(writes) = service::replacement(&pair) {
        pair.try_as_new(client).await?;
        return Ok(writes);
    }
    let apply = Write::Apply {
        object: pair.reference.clone(),
        json: pair.desired.clone(),
        uid: pair.live.as_ref().and_then(ResourceExt::uid),
    };
    let needed = match &pair.live {
        Some(live) if is_subset(&pair.desired, &json!(live)) => Ok(false),
        Some(live) => write::perform(client, &apply, true)
            .await
            .map(|result| result.is_none_or(|result| differs(live, &result))),
        None => write::perform(client, &apply, true).await.map(|_| true),
    };
    match needed {
        _ if pair.reference.kind == "StatefulSet" => {
            stateful_set::writes_for(client, &pair, apply, needed).await
        }
        Ok(needed) => Ok(needed.then_some(apply).into_iter().collect()),
        // A binding is checked against its Role, which a dry run has not made.
        Err(kube::Error::Api(status))
            if status.is_not_found() && pair.reference.kind.ends_with("RoleBinding") =>
        {
            Ok(vec![apply])
        }
        Err(error) => Err(Refusal::by_api_server(&pair.reference, error)),
    }
}

/// Whether `live` holds all of `desired`. It may say no wrongly, as the API server rewrites some values; a dry run then decides.
fn is_subset(desired: &Value, live: &Value) -> bool {
    match (desired, live) {
        (Value::Object(fields), _) => fields.iter().all(|(name, value)| {
            is_subset(value, &live[name]) || (live[name].is_null() && is_not_stored(name, value))
        }),
        (Value::Array(desired), Value::Array(live)) => {
            desired.len() == live.len()
                && desired.iter().zip(live).all(|(desired, live)| is_subset(desired, live))
        }
        _ => desired == live,
    }
}

/// Whether the API server leaves this value out. Elsewhere a zero is kept, as in `replicas`, and its absence is drift.
fn is_not_stored(field: &str, value: &Value) -> bool {
    match field {
        "hostIPC"
        | "hostNetwork"
        | "hostPID"
        | "publishNotReadyAddresses"
        | "readOnly"
        | "stdin"
        | "stdinOnce"
        | "tty" => *value == false,
        "initialDelaySeconds" | "minReadySeconds" => *value == 0,
        "value" => *value == "",
        _ => value.as_array().is_some_and(Vec::is_empty),
    }
}

fn differs(live: &DynamicObject, applied: &DynamicObject) -> bool {
    let content = |object: &DynamicObject| {
        let mut data = object.data.clone();
        data["status"] = Value::Null;
        (
            data,
            object.labels().clone(),
            object.annotations().clone(),
            object.owner_references().to_vec(),
        )
    };
    content(live) != content(applied)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_zero_may_be_missing_only_where_the_api_server_drops_it() {
        let dropped = json!({"hostNetwork": false, "minReadySeconds": 0, "value": "", "args": []});
        assert!(is_subset(&dropped, &json!({})));
        assert!(!is_subset(&dropped, &json!({"hostNetwork": true})));
        for kept in [json!({"automountServiceAccountToken": false}), json!({"replicas": 0})] {
            assert!(!is_subset(&kept, &json!({})), "{kept}");
        }
    }

    #[test]
    fn defaults_are_no_drift_but_changed_values_are() {
        let desired = json!({"ports": [{"port": 80}], "type": "ClusterIP"});
        for (live, expected) in [
            (
                json!({"ports": [{"port": 80, "protocol": "TCP"}], "type": "ClusterIP", "clusterIP": "10.0.0.1"}),
                true,
            ),
            (json!({"ports": [{"port": 81}], "type": "ClusterIP"}), false),
            (json!({"ports": [], "type": "ClusterIP"}), false),
            (json!({"ports": [{"port": 80}]}), false),
        ] {
            assert_eq!(is_subset(&desired, &live), expected, "{live}");
        }
    }
}
