//! Feeds the inventory from the cluster. Ports are shared by all namespaces, so holders are watched in all of them.

use futures::future::join_all;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Node, Pod, Service};
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DynamicObject, TypeMeta},
    core::PartialObjectMeta,
    runtime::watcher::Config as Selection,
};
use portwarden_workload::Workload;
use serde_json::{Value, json};

use super::NamespacePolicy;
use crate::{
    Part,
    context::Context,
    kinds,
    names::{ENFORCE_LABEL, REPAIR_LABEL},
    watch::{Change, Tracker, UNFINISHED_PODS},
};

/// Pods of Deployments, StatefulSets and DaemonSets carry one of these labels, and are known through their owners.
const STANDALONE_PODS: &str = "!pod-template-hash,!controller-revision-hash";

pub(crate) async fn run(context: &Context) {
    let everything = [ApiResource::erase::<Service>(&()), ApiResource::erase::<Node>(&())];
    let everything = kinds::controllers()
        .into_iter()
        .chain(everything)
        .map(|resource| (resource, Selection::default()));
    let pods = (
        ApiResource::erase::<Pod>(&()),
        Selection::default().labels(STANDALONE_PODS).fields(UNFINISHED_PODS),
    );
    let holders = everything
        .chain([pods])
        .map(|(resource, selection)| objects(context, resource, selection, None));
    tokio::join!(join_all(holders), for_the_webhook(context));
}

async fn for_the_webhook(context: &Context) {
    if !context.args.has(Part::Webhook) {
        return;
    }
    let scopes =
        context.args.scopes().into_iter().filter(|_| context.args.has(Part::Product("workloads")));
    let workloads = scopes.map(|scope| {
        objects(context, ApiResource::erase::<Workload>(&()), Selection::default(), scope)
    });
    tokio::join!(join_all(workloads), config_maps(context), namespaces(context));
}

/// Keeps the objects of one kind in the inventory, and lists them again whenever they would now read differently.
async fn objects(
    context: &Context,
    resource: ApiResource,
    selection: Selection,
    scope: Option<&str>,
) {
    let mut tracker = Tracker::default();
    let (mut config, mut repairing) = (context.config.subscribe(), context.repairing.subscribe());
    let handle = |(key, object): Change<DynamicObject>| match object {
        Some(object) => context.update_inventory(|inventory, config| {
            inventory.put(&essentials(object, &resource), config)
        }),
        None => context.update_inventory(|inventory, config| {
            inventory.remove(&key.reference(&resource.kind), config)
        }),
    };
    loop {
        let api = Api::all_with(context.client.clone(), &resource);
        let events = context.watches.events_in(scope, &resource.plural, api, selection.clone());
        tokio::select! {
            () = tracker.follow(events, handle) => return,
            _ = config.changed() => {}
            _ = repairing.changed(), if resource.group == "apps" => {}
        }
    }
}

/// An object without the copies of itself that its metadata holds.
pub(crate) fn essentials(mut object: DynamicObject, resource: &ApiResource) -> Value {
    // The items of a list come without their type.
    object.types =
        Some(TypeMeta { api_version: resource.api_version.clone(), kind: resource.kind.clone() });
    object.metadata.managed_fields = None;
    object.annotations_mut().remove("kubectl.kubernetes.io/last-applied-configuration");
    json!(object)
}

async fn config_maps(context: &Context) {
    let api = Api::<DynamicObject>::all_with(
        context.client.clone(),
        &ApiResource::erase::<ConfigMap>(&()),
    );
    let handle = |(key, object): Change<DynamicObject>| {
        let json = object.map(|object| object.data);
        context.update_inventory(|inventory, config| {
            inventory.put_config_map(&key.reference("ConfigMap"), json.as_ref(), config)
        });
    };
    // A page is held whole, and a ConfigMap may have a mebibyte.
    let selection = Selection::default().page_size(50);
    context.watches.follow_in(&context.args.scopes(), "configmaps", api, selection, handle).await;
}

async fn namespaces(context: &Context) {
    let handle = |(key, namespace): Change<PartialObjectMeta<DynamicObject>>| {
        let asks = |label: &str| {
            let value = namespace.as_ref().and_then(|namespace| namespace.labels().get(label));
            context.args.gates(&key.name) && value.is_some_and(|value| value == "true")
        };
        let policy = NamespacePolicy { enforce: asks(ENFORCE_LABEL), repair: asks(REPAIR_LABEL) };
        context.inventory().set_policy(&key.name, policy);
        context.repairing.send_if_modified(|all| {
            if policy.repair { all.insert(key.name) } else { all.remove(&key.name) }
        });
    };
    let api = Api::all_with(context.client.clone(), &ApiResource::erase::<Namespace>(&()));
    context.watches.follow_in(&[None], "namespaces", api, Selection::default(), handle).await;
}
