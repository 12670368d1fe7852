//! The table of kinds, and how to know the objects of upstream's operator.

use k8s_openapi::api::{
    autoscaling::v2::HorizontalPodAutoscaler,
    core::v1::{Namespace, PersistentVolumeClaim, Pod},
    networking::v1::{Ingress, NetworkPolicy},
    rbac::v1::{ClusterRole, ClusterRoleBinding},
};
use portwarden_plan::Predecessor;
use portwarden_product::{Kind, Role};

use super::pins;
use crate::{
    API_GROUP,
    config::{self, UNSUPPORTED_KINDS},
    kinds::ParentKind,
};

pub(super) static UPSTREAM: Predecessor = Predecessor {
    labels: &["managed-by", "app.kubernetes.io/name", "app.kubernetes.io/instance"],
    marks: &[
        "/f:metadata/f:labels/f:managed-by",
        // After a switch back and forth, the label is still ours.
        r#"/f:spec/f:template/f:spec/f:containers/k:{"name":"config-reloader"}"#,
    ],
    finalizer: "apps.victoriametrics.com/finalizer",
    pin_versions: pins::versions,
};

pub(super) fn all() -> Vec<Kind> {
    let own = |kind, role| Kind::custom(API_GROUP, "v1beta1", kind, role);
    let parents = (ParentKind::ALL.iter())
        .map(|kind| Kind::custom(API_GROUP, kind.version(), kind.as_str(), Role::Resource));
    let others = [
        own("VMPodScrape", Role::Child),
        own("VMServiceScrape", Role::Child),
        Kind::custom("autoscaling.k8s.io", "v1", "VerticalPodAutoscaler", Role::Child),
        Kind::custom("gateway.networking.k8s.io", "v1", "HTTPRoute", Role::Child),
        Kind::built_in::<HorizontalPodAutoscaler>(Role::Child),
        Kind::built_in::<Ingress>(Role::Child),
        Kind::built_in::<NetworkPolicy>(Role::Child),
        Kind::built_in::<ClusterRole>(Role::Child).cluster_scoped(),
        Kind::built_in::<ClusterRoleBinding>(Role::Child).cluster_scoped(),
        Kind::built_in::<PersistentVolumeClaim>(Role::Storage),
        Kind::built_in::<Namespace>(Role::Input).cluster_scoped(),
        // Upstream's pods have this label too.
        Kind { labels: Some("managed-by=vm-operator"), ..Kind::built_in::<Pod>(Role::Input) },
    ];
    parents
        .chain(config::Kind::ALL.iter().copied().map(selected))
        .chain(UNSUPPORTED_KINDS.map(unsupported))
        .chain(others)
        .collect()
}

fn selected(kind: config::Kind) -> Kind {
    let role = if kind.group() == API_GROUP { Role::InputWithStatus } else { Role::Input };
    Kind {
        is_validated: kind.has_own_definition(),
        ..Kind::custom(kind.group(), kind.version(), kind.as_str(), role)
    }
}

/// Their status says that they are not run.
fn unsupported((version, kind, plural): (&str, &str, &str)) -> Kind {
    let mut kind = Kind::custom(API_GROUP, version, kind, Role::InputWithStatus);
    plural.clone_into(&mut kind.api.plural);
    kind
}
