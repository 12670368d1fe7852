//! Every write about node networks.

use kube::{
    Api, Client,
    api::{ApiResource, DeleteParams, DynamicObject, Patch, PatchParams, PostParams},
};
use portwarden_model::ObjectRef;
use portwarden_network::{host_networks, node_networks, templates};
use serde_json::{Value, json};

use super::plan::{FINALIZER, Write};
use crate::{
    context::Context,
    events::{Level, regarding},
    names::NETWORK_AGENT,
};

pub(super) async fn node_network(client: &Client, node: &str) -> kube::Result<Option<Value>> {
    let api = Api::<DynamicObject>::all_with(client.clone(), &node_networks());
    Ok(api.get_opt(node).await?.map(|object| json!(object)))
}

/// Returns the NodeNetwork, if it has written one.
pub(super) async fn write(context: &Context, write: &Write) -> kube::Result<Option<Value>> {
    let (client, params) = (&context.client, PatchParams::default());
    let networks = Api::<DynamicObject>::all_with(client.clone(), &node_networks());
    let within = |namespace: &str, kind| {
        Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &kind)
    };
    let of_template =
        |name: &ObjectRef| within(name.namespace.as_deref().unwrap_or_default(), templates());
    let set_status =
        |status: &Value| patch(json!([{"op": "add", "path": "/status", "value": status}]));
    match write {
        Write::Enrol { node, node_uid } => {
            let object = owned(&node_networks(), node, ["v1", "Node", node_uid])?;
            return Ok(Some(json!(networks.create(&PostParams::default(), &object).await?)));
        }
        Write::Assign { node, resource_version, assignment } => {
            let edit = patch(json!([
                {"op": "replace", "path": "/metadata/resourceVersion", "value": resource_version},
                {"op": "add", "path": "/spec", "value": {"assignment": assignment}},
            ]))?;
            let object = networks.patch(node, &params, &edit).await?;
            tracing::info!(node, changes = ?assignment.changes, "gave the node its turn");
            return Ok(Some(json!(object)));
        }
        Write::Dismiss { node } => match networks.delete(node, &DeleteParams::default()).await {
            Err(kube::Error::Api(status)) if status.code == 404 => {}
            answer => drop(answer?),
        },
        Write::Report { node, owner_uid, exists, status } => {
            let (api, owner) = (within(NETWORK_AGENT, host_networks()), node_networks());
            if !exists {
                let object =
                    owned(&host_networks(), node, [&owner.api_version, &owner.kind, owner_uid])?;
                api.create(&PostParams::default(), &object).await?;
            }
            api.patch_status(node, &params, &set_status(status)?).await?;
        }
        Write::Status { template, status } => {
            of_template(template)
                .patch_status(&template.name, &params, &set_status(status)?)
                .await?;
        }
        Write::Release { template, position } => {
            let path = format!("/metadata/finalizers/{position}");
            let edit = patch(
                json!([{"op": "test", "path": path, "value": FINALIZER}, {"op": "remove", "path": path}]),
            )?;
            of_template(template).patch(&template.name, &params, &edit).await?;
        }
        Write::Warn { about, uid, reason, message } => {
            let kind = if about.namespace.is_some() { templates() } else { node_networks() };
            context
                .publish(
                    regarding(&kind.api_version, about, Some(uid.clone())),
                    Level::Warning,
                    reason,
                    message,
                )
                .await;
        }
    }
    Ok(None)
}

fn patch(operations: Value) -> kube::Result<Patch<()>> {
    serde_json::from_value(operations).map(Patch::Json).map_err(kube::Error::SerdeError)
}

/// An empty object that goes with its owner of the same name.
fn owned(
    kind: &ApiResource,
    name: &str,
    [api_version, owner, uid]: [&str; 3],
) -> kube::Result<DynamicObject> {
    let metadata = json!({"name": name, "ownerReferences": [{"apiVersion": api_version, "kind": owner, "name": name, "uid": uid}]});
    let object = json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, "spec": {}});
    serde_json::from_str(&object.to_string()).map_err(kube::Error::SerdeError)
}
