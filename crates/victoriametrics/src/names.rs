//! Names that users and other programs rely on.

use std::collections::BTreeMap;

/// The API group of the kinds.
pub const API_GROUP: &str = "operator.victoriametrics.com";
/// Their `apiVersion`.
pub const API_VERSION: &str = "operator.victoriametrics.com/v1beta1";
/// On a VMStaticScrape: the labels of the nodes on which an agent in `daemonSetMode` runs it.
pub const NODE_SELECTOR_ANNOTATION: &str = "portwarden.dev/node-selector";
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
