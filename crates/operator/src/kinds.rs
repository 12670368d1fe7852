//! The kinds that the operator handles as plain JSON.

use k8s_openapi::api::{
    apps::v1::{DaemonSet, Deployment, StatefulSet},
    core::v1::{PersistentVolumeClaim, Pod, Secret, Service, ServiceAccount},
    networking::v1::Ingress,
    policy::v1::PodDisruptionBudget,
    rbac::v1::{ClusterRole, ClusterRoleBinding, Role, RoleBinding},
};
use kube::{
    Api, Client, Resource,
    api::{ApiResource, DynamicObject, GroupVersionKind},
};
use portwarden_model::ObjectRef;
use portwarden_victoriametrics::{
    API_GROUP, ParentKind,
    config::{Kind, UNSUPPORTED_KINDS},
};
use portwarden_workload::Workload;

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

/// The kinds that a `Workload` owns and that every cluster has.
pub(crate) fn built_in_children() -> Vec<ApiResource> {
    let others = [
        ApiResource::erase::<Service>(&()),
        ApiResource::erase::<Secret>(&()),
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

pub(crate) fn workload() -> ApiResource {
    ApiResource::erase::<Workload>(&())
}

/// One of the VictoriaMetrics operator's kinds.
pub(crate) fn victoriametrics(kind: &str) -> ApiResource {
    let plural = format!("{}s", kind.to_lowercase());
    ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(API_GROUP, "v1beta1", kind), &plural)
}

/// Those of them that run programs.
pub(crate) fn parents() -> impl Iterator<Item = ApiResource> {
    ParentKind::ALL.iter().map(|kind| victoriametrics(kind.as_str()))
}

/// A kind of scrape, rule or user.
pub(crate) fn selected(kind: Kind) -> ApiResource {
    let gvk = GroupVersionKind::gvk(kind.group(), kind.version(), kind.as_str());
    ApiResource::from_gvk_with_plural(&gvk, &kind.plural())
}

/// Upstream's kinds that nothing here runs or selects.
pub(crate) fn unsupported() -> [ApiResource; UNSUPPORTED_KINDS.len()] {
    UNSUPPORTED_KINDS.map(|(version, kind, plural)| {
        ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(API_GROUP, version, kind), plural)
    })
}

/// The namespaced kinds that stand around lowered `Workload`s, and that are deleted when no longer rendered.
pub(crate) fn surroundings() -> [ApiResource; 1] {
    [ApiResource::erase::<Ingress>(&())]
}

/// The cluster-scoped ones.
pub(crate) fn cluster_rights() -> [ApiResource; 2] {
    [ApiResource::erase::<ClusterRole>(&()), ApiResource::erase::<ClusterRoleBinding>(&())]
}

pub(crate) fn self_scrapes() -> [ApiResource; 2] {
    [Kind::VMServiceScrape, Kind::VMPodScrape].map(selected)
}

pub(crate) fn crd_name(resource: &ApiResource) -> String {
    format!("{}.{}", resource.plural, resource.group)
}

/// One of the kinds that a resource renders, or a pod.
pub(crate) fn child_resource(kind: &str) -> ApiResource {
    let claim = ApiResource::erase::<PersistentVolumeClaim>(&());
    (built_in_children().into_iter())
        .chain(surroundings())
        .chain([cluster_rights(), self_scrapes()].into_iter().flatten())
        .chain([claim, ApiResource::erase::<Pod>(&())])
        .find(|resource| resource.kind == kind)
        .unwrap_or_else(pod_monitor)
}

pub(crate) fn child_api(client: &Client, child: &ObjectRef) -> Api<DynamicObject> {
    api(client, &child_resource(&child.kind), child)
}

/// The API that holds `object`.
pub(crate) fn api(client: &Client, kind: &ApiResource, object: &ObjectRef) -> Api<DynamicObject> {
    match &object.namespace {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, kind),
        None => Api::all_with(client.clone(), kind),
    }
}

/// The API of `K` in a namespace, without parsing its objects as `K`.
pub(crate) fn plain_api<K: Resource<DynamicType = ()>>(
    client: &Client,
    namespace: &str,
) -> Api<DynamicObject> {
    Api::namespaced_with(client.clone(), namespace, &ApiResource::erase::<K>(&()))
}
