//! The kinds that the operator handles as plain JSON.

use k8s_openapi::api::{
    apps::v1::{DaemonSet, Deployment, StatefulSet},
    core::v1::{Service, ServiceAccount},
    policy::v1::PodDisruptionBudget,
    rbac::v1::{Role, RoleBinding},
};
use kube::{
    Api, Client, Resource,
    api::{ApiResource, DynamicObject, GroupVersionKind},
};
use portwarden_model::ObjectRef;

/// The kinds that run a `Workload`'s pods.
pub(crate) fn controllers() -> [ApiResource; 3] {
    [
        ApiResource::erase::<Deployment>(&()),
        ApiResource::erase::<StatefulSet>(&()),
        ApiResource::erase::<DaemonSet>(&()),
    ]
}

pub(crate) fn is_controller(kind: &str) -> bool {
    controllers().iter().any(|resource| resource.kind == kind)
}

/// The kinds that a `Workload` renders and that every cluster has.
pub(crate) fn built_in_children() -> Vec<ApiResource> {
    let others = [
        ApiResource::erase::<Service>(&()),
        ApiResource::erase::<ServiceAccount>(&()),
        ApiResource::erase::<Role>(&()),
        ApiResource::erase::<RoleBinding>(&()),
        ApiResource::erase::<PodDisruptionBudget>(&()),
    ];
    controllers().into_iter().chain(others).collect()
}

pub(crate) fn pod_monitor() -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk("monitoring.coreos.com", "v1", "PodMonitor"))
}

/// One of the kinds that a `Workload` renders.
pub(crate) fn child_resource(kind: &str) -> ApiResource {
    built_in_children()
        .into_iter()
        .find(|resource| resource.kind == kind)
        .unwrap_or_else(pod_monitor)
}

pub(crate) fn child_api(client: &Client, child: &ObjectRef) -> Api<DynamicObject> {
    Api::namespaced_with(
        client.clone(),
        child.namespace.as_deref().unwrap_or_default(),
        &child_resource(&child.kind),
    )
}

/// The API of `K` in a namespace, without parsing its objects as `K`.
pub(crate) fn plain_api<K: Resource<DynamicType = ()>>(
    client: &Client,
    namespace: &str,
) -> Api<DynamicObject> {
    Api::namespaced_with(client.clone(), namespace, &ApiResource::erase::<K>(&()))
}
