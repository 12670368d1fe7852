//! Finds the writes that would bring the cluster to what was rendered, and tries each as a dry run.

use futures::future::try_join_all;
use kube::{Client, Resource, ResourceExt, api::DynamicObject};
use portwarden_model::ObjectRef;
use portwarden_workload::{Rendered, RenderedObject, Workload};
use serde_json::{Value, json};

use super::{
    observe,
    refusal::{Halt, Refusal},
    stateful_set,
    write::{self, Write},
};

/// Shows that a field was dropped, which comparing with the live object cannot.
const HASH_ANNOTATION: &str = "portwarden.dev/rendered-hash";

/// One rendered object, and what stands in its place.
pub(super) struct Pair {
    pub reference: ObjectRef,
    pub desired: Value,
    pub live: Option<DynamicObject>,
}

pub(super) async fn plan(
    client: &Client,
    workload: &Workload,
    rendered: &Rendered,
) -> Result<Vec<Write>, Halt> {
    let pairs =
        try_join_all(rendered.objects.iter().map(|object| pair(client, workload, object))).await?;
    let foreign = pairs
        .iter()
        .filter(|pair| pair.live.as_ref().is_some_and(|live| !observe::belongs_to(live, workload)));
    let foreign: Vec<_> = foreign.map(|pair| pair.reference.clone()).collect();
    if !foreign.is_empty() {
        return Err(Refusal::name_taken(&foreign).into());
    }
    let writes = try_join_all(pairs.into_iter().map(|pair| writes_for(client, pair))).await?;
    Ok(writes.into_iter().flatten().collect())
}

async fn pair(client: &Client, workload: &Workload, object: &RenderedObject) -> kube::Result<Pair> {
    let reference = object.reference();
    let live = observe::child(client, &reference).await?;
    let mut desired = object.json.clone();
    desired["metadata"]["annotations"][HASH_ANNOTATION] = json!(object.hash());
    desired["metadata"]["ownerReferences"] = json!([workload.controller_owner_ref(&())]);
    Ok(Pair { reference, desired, live })
}

async fn writes_for(client: &Client, pair: Pair) -> Result<Vec<Write>, Halt> {
    if pair.live.as_ref().is_some_and(|live| live.metadata.deletion_timestamp.is_some()) {
        // Its going wakes us, and it is then made anew.
        return Ok(Vec::new());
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
            if status.is_not_found() && pair.reference.kind == "RoleBinding" =>
        {
            Ok(vec![apply])
        }
        Err(error) => Err(Refusal::by_api_server(&pair.reference, error)),
    }
}

/// Whether `live` holds all of `desired`. It may say no wrongly, as the API server rewrites some values; a dry run then decides.
fn is_subset(desired: &Value, live: &Value) -> bool {
    match (desired, live) {
        (Value::Object(fields), _) => {
            fields.iter().all(|(name, value)| is_subset(value, &live[name]))
        }
        (Value::Array(desired), Value::Array(live)) => {
            desired.len() == live.len()
                && desired.iter().zip(live).all(|(desired, live)| is_subset(desired, live))
        }
        _ => desired == live,
    }
}

fn differs(live: &DynamicObject, applied: &DynamicObject) -> bool {
    let content = |object: &DynamicObject| {
        let mut data = object.data.clone();
        data["status"] = Value::Null;
        (data, object.labels().clone(), object.annotations().clone())
    };
    content(live) != content(applied)
}

#[cfg(test)]
mod tests {
    use super::*;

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
