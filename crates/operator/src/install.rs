//! The manifests that run the operator in a cluster.

mod agent;
mod object;
mod options;
mod pods;
mod policies;
mod products;
mod rbac;
mod rules;
mod webhook;

use kube::CustomResourceExt;
use portwarden_agent::NodeSockets;
use portwarden_sockets::SocketReport;
use serde_json::{Value, json};

pub use self::{
    options::{Options, OptionsError},
    products::for_the_chart,
};
use crate::{
    Part,
    args::DEFAULT_NAMESPACE,
    names::{CERTIFICATE_SECRET, OPERATOR},
};

/// The CRDs of the chosen parts.
pub fn custom_resource_definitions(options: &Options) -> Vec<Value> {
    let native = options.products().filter(|(_, part)| part.is_native);
    let reports = options.has(Part::Agent).then(portwarden_agent::custom_resource_definition);
    let reports = reports.map(|definition| json!(definition));
    let sockets = options
        .has(Part::PodSockets)
        .then(|| [json!(NodeSockets::crd()), json!(SocketReport::crd())]);
    let native = native.flat_map(|(_, part)| (part.definitions)());
    let networks = options.has(Part::NodeNetwork).then(portwarden_network::crd::own);
    native.chain(reports).chain(sockets.into_iter().flatten()).chain(networks).collect()
}

/// Makes Portwarden's versions of another project's CRDs.
pub type Definitions = fn() -> Vec<Value>;

/// The parts that run another project's kinds, each with our CRDs for those.
pub fn foreign_definitions() -> impl Iterator<Item = (Part, Definitions)> {
    let foreign = portwarden_engine::products::parts().filter(|(_, part)| !part.is_native);
    let products = foreign.map(|(table, part)| (Part::Product(table.name), part.definitions));
    products.chain([(Part::NodeNetwork, portwarden_network::crd::foreign as Definitions)])
}

/// Everything, in the order in which to apply it.
pub fn manifests(options: &Options) -> Result<Vec<Value>, OptionsError> {
    Ok([
        custom_resource_definitions(options),
        namespace(options).into_iter().chain(agent::namespaces(options)).collect(),
        machinery(options)?,
    ]
    .concat())
}

/// What to delete to uninstall, webhooks first. The CRDs and the namespaces are not among it: users' objects would go with them.
pub fn removable(options: &Options) -> Result<Vec<Value>, OptionsError> {
    let made_at_run_time = [
        options.object("v1", "Secret", CERTIFICATE_SECRET, json!({})),
        options.object("coordination.k8s.io/v1", "Lease", OPERATOR, json!({})),
    ];
    let objects = machinery(options)?
        .into_iter()
        .rev()
        .chain(made_at_run_time)
        .chain(agent::made_at_run_time(options));
    Ok(objects.map(|object| json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": object["metadata"]})).collect())
}

fn machinery(options: &Options) -> Result<Vec<Value>, OptionsError> {
    options.validate()?;
    Ok([
        policies::for_claims(options),
        rbac::objects(options),
        agent::objects(options),
        pods::objects(options),
        webhook::objects(options),
    ]
    .concat())
}

fn namespace(options: &Options) -> Option<Value> {
    let name = options.namespace.as_str();
    let mut namespace =
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    // Another namespace may hold other people's pods, and its level is not ours to set.
    if name == DEFAULT_NAMESPACE {
        let level = if options.host_network { "privileged" } else { "restricted" };
        namespace["metadata"]["labels"] = json!({"pod-security.kubernetes.io/enforce": level});
    }
    (!options.existing_namespace && !matches!(name, "default" | "kube-system")).then_some(namespace)
}
