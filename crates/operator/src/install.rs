//! The manifests that run the operator in a cluster.

mod agent;
mod claim_policy;
mod options;
mod pods;
mod rbac;
mod webhook;

use serde_json::{Value, json};

pub use self::options::{Options, OptionsError};
use crate::{
    Part,
    args::DEFAULT_NAMESPACE,
    names::{CERTIFICATE_SECRET, OPERATOR},
};

const MEMORY_REQUEST: &str = "64Mi";

/// The CRDs of the chosen parts.
pub fn custom_resource_definitions(options: &Options) -> Vec<Value> {
    let workloads =
        options.has(Part::Workloads).then(portwarden_workload::custom_resource_definition);
    let reports = options.has(Part::Agent).then(portwarden_agent::custom_resource_definition);
    workloads.into_iter().chain(reports).map(|definition| json!(definition)).collect()
}

/// The CRDs of the VictoriaMetrics kinds. They have the names of upstream's, so they are never among the rest.
pub fn victoriametrics_definitions() -> Vec<Value> {
    portwarden_victoriametrics::custom_resource_definitions()
}

/// Everything, in the order in which to apply it.
pub fn manifests(options: &Options) -> Result<Vec<Value>, OptionsError> {
    Ok([
        custom_resource_definitions(options),
        namespace(options).into_iter().chain(agent::namespace(options)).collect(),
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
        .chain(agent::daemon_set(options));
    Ok(objects.map(|object| json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": object["metadata"]})).collect())
}

fn machinery(options: &Options) -> Result<Vec<Value>, OptionsError> {
    options.validate()?;
    Ok([
        claim_policy::objects(options),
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

fn labels() -> Value {
    json!({"app.kubernetes.io/name": OPERATOR, "app.kubernetes.io/component": "operator"})
}

/// `fields`, with a type, a name and our labels.
fn cluster_object(api_version: &str, kind: &str, name: &str, mut fields: Value) -> Value {
    fields["apiVersion"] = json!(api_version);
    fields["kind"] = json!(kind);
    fields["metadata"] = json!({"name": name, "labels": labels()});
    fields
}

impl Options {
    /// The same, in the operator's namespace.
    fn object(&self, api_version: &str, kind: &str, name: &str, fields: Value) -> Value {
        let mut object = cluster_object(api_version, kind, name, fields);
        object["metadata"]["namespace"] = json!(self.namespace);
        object
    }
}
