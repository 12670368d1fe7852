//! Names that users and other programs rely on.

use std::collections::BTreeMap;

use portwarden_workload::text_of;
use serde_json::Value;

/// The API group of the kinds.
pub const API_GROUP: &str = "operator.victoriametrics.com";
/// The `apiVersion` of the kinds for metrics. Those for logs and traces have `v1`.
pub const API_VERSION: &str = "operator.victoriametrics.com/v1beta1";
/// On a VMStaticScrape: the labels of the nodes on which an agent in `daemonSetMode` runs it.
pub const NODE_SELECTOR_ANNOTATION: &str = "portwarden.dev/node-selector";
/// On a Service that leads to a cluster's load balancer: the part behind that.
pub const BALANCED_LABEL: &str = "operator.victoriametrics.com/vmauthlb-proxy-name";
/// Where vmauth has its config and its users' certificates.
pub const AUTH_DIRECTORY: &str = "/opt/vmauth";
/// What a note starts with when it is a warning.
pub const WARNING: &str = "warning: ";

/// In a scrape's parameter `authKey`, this followed by `NAME/KEY` stands for that key of a Secret.
pub const SECRET_REFERENCE: &str = "portwarden-secret:";

/// The labels that upstream's operator gives the objects of the resource `instance`.
pub fn upstream_labels(app: &str, instance: &str) -> BTreeMap<String, String> {
    let labels = [
        ("app.kubernetes.io/name", app),
        ("app.kubernetes.io/instance", instance),
        ("app.kubernetes.io/component", "monitoring"),
        ("managed-by", "vm-operator"),
    ];
    labels.map(|(key, value)| (key.to_owned(), value.to_owned())).into()
}

/// The name of the objects of a resource's program. With `useLegacyNaming` it is the resource's own.
pub fn object_name(app: &str, resource: &Value) -> String {
    let name = text_of(&resource["metadata"]["name"]);
    if resource["spec"]["useLegacyNaming"] == true {
        name.to_owned()
    } else {
        format!("{app}-{name}")
    }
}
