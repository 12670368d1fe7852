//! The `Redpanda` resource and its chart as a product.

mod certificates;
mod crd;
mod expand;
mod guards;
mod journal;
mod lower;
mod moving_ports;
mod observe;
mod properties;
mod report;
mod status;
mod steps;
mod users;

use std::sync::LazyLock;

use k8s_openapi::api::{
    core::v1::ConfigMap,
    networking::v1::Ingress,
    rbac::v1::{ClusterRole, ClusterRoleBinding},
};
use portwarden_plan::{Halt, Observed, Owner, Predecessor, Record};
use portwarden_product::{
    Chart, Documents, Expansion, Kind, Lowered, Outcome, Part, Product, Report, Role, Table,
};
use serde_json::{Value, json};

use crate::{
    chart::Version,
    import::import,
    lower::{cert_manager, node_rule},
    release::{GROUP, KIND, VALUES_TYPE, holds_values, secrets},
    running::image_of,
    version::tag_of,
};

const NAME: &str = "redpanda";
const VERSION: &str = "v1alpha2";
const EARLIER_VERSION: &str = "v1alpha1";

/// Its entry in the list of products.
pub static TABLE: LazyLock<Table> = LazyLock::new(|| Table {
    name: NAME,
    kinds: vec![
        // The webhook judges it in every version, whoever runs it.
        Kind::custom(GROUP, "*", KIND, Role::Foreign),
        Kind::custom("helm.toolkit.fluxcd.io", "*", "HelmRelease", Role::Foreign),
        Kind {
            earlier_versions: &[EARLIER_VERSION],
            is_validated: false,
            ..Kind::custom(GROUP, VERSION, KIND, Role::Resource)
        },
        Kind::built_in::<ConfigMap>(Role::Child),
        Kind::built_in::<Ingress>(Role::Child),
        Kind::custom(cert_manager::GROUP, "v1", "Certificate", Role::Child),
        Kind::custom(cert_manager::GROUP, "v1", "Issuer", Role::Child),
        Kind::custom("monitoring.coreos.com", "v1", "ServiceMonitor", Role::Child),
        Kind::built_in::<ClusterRole>(Role::Child).cluster_scoped(),
        Kind::built_in::<ClusterRoleBinding>(Role::Child).cluster_scoped(),
    ],
    rules: crate::rules::RULES,
    part: Some(Part {
        help: "Run the Redpanda resource, in the place of Redpanda's operator",
        controller: NAME,
        is_native: false,
        definitions: || vec![crd::definition()],
        grants: vec![node_rule()],
        predecessor: Some(&UPSTREAM),
        variable_prefix: None,
    }),
    chart: Some(Chart {
        values_type: VALUES_TYPE,
        holds_values,
        secrets,
        check_version: |text| text.parse::<Version>().map(drop),
        import,
    }),
    new: |_| Box::new(Redpanda),
});

static UPSTREAM: Predecessor = Predecessor {
    labels: &["app.kubernetes.io/name", "app.kubernetes.io/instance"],
    marks: &["/f:metadata/f:labels/f:helm.sh~1chart"],
    finalizer: "operator.redpanda.com/finalizer",
    pin_versions,
};

/// Without a tag, upstream would run its own default.
fn pin_versions(resource: &Value, controllers: &[Value]) -> Option<Value> {
    let stated =
        resource["spec"]["clusterSpec"]["image"]["tag"].as_str().filter(|tag| !tag.is_empty());
    let tag =
        controllers.iter().find_map(|set| tag_of(image_of(&set["spec"]["template"]["spec"])))?;
    stated.is_none().then(|| json!({"spec": {"clusterSpec": {"image": {"tag": tag}}}}))
}

struct Redpanda;

impl Product for Redpanda {
    fn expand(&self, documents: &Documents, expansion: &mut Expansion) {
        expand::all(documents, expansion);
    }

    fn lower(&self, owner: &Owner, record: &Record, observed: Observed) -> Result<Lowered, Halt> {
        lower::lower(owner, record, observed)
    }

    fn report(
        &mut self,
        owner: &Owner,
        outcome: &Outcome,
        observed: Observed,
    ) -> Result<Report, Halt> {
        report::report(owner, outcome, observed)
    }
}
