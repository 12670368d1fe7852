//! The kinds that the operator handles as plain JSON.

use std::sync::LazyLock;

use k8s_openapi::api::{
    apps::v1::{DaemonSet, Deployment, StatefulSet},
    core::v1::{
        ConfigMap, LimitRange, PersistentVolumeClaim, Pod, Secret, Service, ServiceAccount,
    },
    policy::v1::PodDisruptionBudget,
    rbac::v1::{self, RoleBinding},
};
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject},
};
use portwarden_engine::products;
use portwarden_model::ObjectRef;
use portwarden_product::{Kind, Role};

/// What any `Workload` may render. A product's table lists only what it renders besides.
pub(crate) static COMMON_CHILDREN: LazyLock<[Kind; 9]> = LazyLock::new(|| {
    [
        Kind::built_in::<Deployment>(Role::Child),
        Kind::built_in::<StatefulSet>(Role::Child),
        Kind::built_in::<DaemonSet>(Role::Child),
        Kind::built_in::<Service>(Role::Child),
        Kind::built_in::<Secret>(Role::Child),
        Kind::built_in::<ServiceAccount>(Role::Child),
        Kind::built_in::<v1::Role>(Role::Child),
        Kind::built_in::<RoleBinding>(Role::Child),
        Kind::built_in::<PodDisruptionBudget>(Role::Child),
    ]
});

/// What any plan may read or patch.
static OTHERS: LazyLock<[Kind; 4]> = LazyLock::new(|| {
    [
        Kind::built_in::<ConfigMap>(Role::Input),
        Kind::built_in::<LimitRange>(Role::Input),
        Kind::built_in::<PersistentVolumeClaim>(Role::Input),
        Kind::built_in::<Pod>(Role::Input),
    ]
});

/// The kinds that run a `Workload`'s pods.
pub(crate) fn controllers() -> Vec<ApiResource> {
    let all = COMMON_CHILDREN.iter().map(|kind| kind.api.clone());
    all.filter(|api| portwarden_plan::is_controller(&api.kind)).collect()
}

/// The operator never asks for a foreign kind, and its version may be a wildcard.
fn of_products() -> impl Iterator<Item = &'static Kind> {
    let all = products::parts().flat_map(|(table, _)| &table.kinds);
    all.filter(|kind| kind.role != Role::Foreign)
}

pub(crate) fn named(kind: &str) -> kube::Result<&'static ApiResource> {
    let mut all =
        COMMON_CHILDREN.iter().chain(&*OTHERS).chain(of_products()).map(|known| &known.api);
    let unknown = || format!("no product's table lists the kind {kind}");
    all.find(|known| known.kind == kind).ok_or_else(|| kube::Error::Service(unknown().into()))
}

/// The API that holds `object`.
pub(crate) fn api(client: &Client, object: &ObjectRef) -> kube::Result<Api<DynamicObject>> {
    let kind = named(&object.kind)?;
    Ok(match &object.namespace {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, kind),
        None => Api::all_with(client.clone(), kind),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_kind_is_an_error_that_names_it() {
        assert!(named("Gadget").unwrap_err().to_string().contains("Gadget"));
    }

    #[test]
    fn a_kinds_name_means_one_thing_in_all_tables() {
        for kind in of_products() {
            assert_eq!(*named(&kind.api.kind).unwrap(), kind.api);
        }
    }
}
