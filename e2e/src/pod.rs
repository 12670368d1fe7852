use serde_json::Value;

use crate::{find, items, text};

/// What tests ask about a pod. Two equal values mean that it was neither replaced nor restarted in between.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pod {
    /// Its name.
    pub name: String,
    /// Distinguishes it from a replacement of the same name.
    pub uid: String,
    /// Empty until it is scheduled.
    pub node: String,
    /// Empty until it has one.
    pub ip: String,
    /// Whether it is Ready and not being deleted.
    pub ready: bool,
    /// Summed over its containers.
    pub restarts: u64,
}

impl From<&Value> for Pod {
    fn from(pod: &Value) -> Self {
        let (metadata, status) = (&pod["metadata"], &pod["status"]);
        let containers = items(&status["initContainerStatuses"])
            .iter()
            .chain(items(&status["containerStatuses"]));
        Self {
            name: text(&metadata["name"]).into(),
            uid: text(&metadata["uid"]).into(),
            node: text(&pod["spec"]["nodeName"]).into(),
            ip: text(&status["podIP"]).into(),
            ready: find(&status["conditions"], "type", "Ready")["status"] == "True"
                && metadata["deletionTimestamp"].is_null(),
            restarts: containers.filter_map(|container| container["restartCount"].as_u64()).sum(),
        }
    }
}
