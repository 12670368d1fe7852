//! The kinds that are listed. ConfigMaps and Secrets are not: they are read by name.

use kube::api::{ApiResource, GroupVersionKind, ListParams};
use portwarden_engine::{Assumptions, REVISION_LABELS, products};
use portwarden_manifest::Object;
use portwarden_product::Role;

use super::pods::{has_revision, may_hold_a_host_port};

const UNFINISHED: &str = "status.phase!=Succeeded,status.phase!=Failed";

const READ_BY_RULES: &[(&str, &[&str])] = &[
    ("v1", &["Node", "Service", "ReplicationController"]),
    ("apps/v1", &["DaemonSet", "Deployment", "StatefulSet"]),
    ("batch/v1", &["CronJob", "Job"]),
    ("networking.k8s.io/v1", &["Ingress", "NetworkPolicy"]),
    (
        "admissionregistration.k8s.io/v1",
        &["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"],
    ),
    ("apiregistration.k8s.io/v1", &["APIService"]),
    ("gateway.networking.k8s.io/v1", &["GRPCRoute", "Gateway", "GatewayClass", "HTTPRoute"]),
    ("route.openshift.io/v1", &["Route"]),
    ("traefik.io/v1alpha1", &["IngressRoute", "IngressRouteTCP"]),
    ("networking.istio.io/v1", &["Gateway", "VirtualService"]),
    ("security.istio.io/v1", &["AuthorizationPolicy"]),
    // Any of these may allow what a NetworkPolicy does not.
    ("cilium.io/v2", &["CiliumClusterwideNetworkPolicy", "CiliumNetworkPolicy"]),
    ("crd.projectcalico.org/v1", &["GlobalNetworkPolicy", "NetworkPolicy"]),
    ("policy.networking.k8s.io/v1alpha1", &["AdminNetworkPolicy"]),
    ("apps.kruise.io/v1alpha1", &["CloneSet"]),
    ("monitoring.coreos.com/v1", &["PodMonitor", "ServiceMonitor"]),
    ("argoproj.io/v1alpha1", &["Rollout"]),
    ("apps.openshift.io/v1", &["DeploymentConfig"]),
    ("portwarden.dev/v1alpha1", &["NodeReport", "SocketReport"]),
];

/// A kind, and which of its objects are wanted.
pub struct Kind {
    pub(super) resource: ApiResource,
    pub(super) selection: ListParams,
    /// The part of the choice that the API server cannot make.
    pub(super) is_wanted: fn(&Object) -> bool,
}

impl Kind {
    pub fn new(api_version: &str, kind: &str) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        Self::of(ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind)))
    }

    pub fn of(resource: ApiResource) -> Self {
        Self { resource, selection: ListParams::default(), is_wanted: |_| true }
    }

    /// The pods that hold a port of their node, or are about to.
    pub fn host_port_holders(node: Option<&str>) -> Self {
        let on_node = node.map(|node| format!(",spec.nodeName={node}")).unwrap_or_default();
        let pods = Self::new("v1", "Pod").with_fields(&format!("{UNFINISHED}{on_node}"));
        Self { is_wanted: may_hold_a_host_port, ..pods }
    }

    pub fn with_fields(self, selector: &str) -> Self {
        Self { selection: self.selection.fields(selector), ..self }
    }

    /// The ReplicaSets and pods of which their owners' templates may not say all.
    fn made() -> [Self; 2] {
        let standalone = REVISION_LABELS.map(|label| format!("!{label}")).join(",");
        let sets = Self::new("apps/v1", "ReplicaSet");
        let is_wanted = |pod: &Object| may_hold_a_host_port(pod) || !has_revision(pod);
        [
            Self { selection: sets.selection.labels(&standalone), ..sets },
            Self { is_wanted, ..Self::host_port_holders(None) },
        ]
    }

    /// Those that the rules read, the products' resources, and what those select if they are to be rendered.
    pub fn all(assumptions: &Assumptions) -> Vec<Self> {
        let mut all: Vec<_> = READ_BY_RULES
            .iter()
            .flat_map(|(api_version, kinds)| kinds.iter().map(|kind| Self::new(api_version, kind)))
            .chain(Self::made())
            .collect();
        for table in products::all() {
            let has_resources_in = |group: &str| {
                table
                    .kinds
                    .iter()
                    .any(|kind| kind.role == Role::Resource && kind.api.group == group)
            };
            for kind in &table.kinds {
                // A child of another project's kind matters only once we make it.
                let is_own = kind.role == Role::Resource
                    || kind.role == Role::Child && has_resources_in(&kind.api.group);
                let is_needed = is_own
                    || (kind.role == Role::Child || kind.is_selected())
                        && table.is_run(assumptions);
                let is_listed = all.iter().any(|known| known.resource == kind.api);
                if kind.is_custom && is_needed && !is_listed {
                    all.push(Self::of(kind.api.clone()));
                }
            }
        }
        // They bound the containers that we add.
        all.extend((!assumptions.taken_over.is_empty()).then(|| Self::new("v1", "LimitRange")));
        all
    }

    pub fn resource(&self) -> &ApiResource {
        &self.resource
    }

    /// Whether every API server has it, so that no webhook or other server can be in the way.
    pub(super) fn is_built_in(&self) -> bool {
        !self.resource.group.contains('.')
    }
}

/// Right for every kind that a rule or a renderer reads.
pub fn is_namespaced(kind: &str) -> bool {
    !(matches!(
        kind,
        "APIService"
            | "AdminNetworkPolicy"
            | "CiliumClusterwideNetworkPolicy"
            | "GatewayClass"
            | "GlobalNetworkPolicy"
            | "CustomResourceDefinition"
            | "Namespace"
            | "Node"
            | "NodeNetwork"
            | "NodeReport"
    ) || kind.starts_with("ClusterRole")
        || kind.ends_with("WebhookConfiguration"))
}
