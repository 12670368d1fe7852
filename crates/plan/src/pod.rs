//! What is kept of a pod that a resource runs.

use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use kube::ResourceExt;
use portwarden_model::names::CONFIG_REPORT_ANNOTATION;
use portwarden_reloader::report::Report;
use portwarden_workload::Replica;

use crate::owner::controller_of;

/// A pod that is not terminating.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodState {
    /// Its UID.
    pub uid: String,
    /// The last report of its reloader.
    pub report: Option<Report>,
    /// When it was created.
    pub created: Option<Timestamp>,
    /// What keeps it from running.
    pub trouble: Option<String>,
    /// Its node and addresses.
    pub replica: Replica,
    /// The UID of its controller.
    pub controller_uid: Option<String>,
}

impl PodState {
    /// Reads a pod.
    pub fn of(pod: &Pod) -> Self {
        let report = pod.annotations().get(CONFIG_REPORT_ANNOTATION);
        Self {
            uid: pod.uid().unwrap_or_default(),
            report: report.and_then(|text| Report::decode(text)),
            created: pod.creation_timestamp().map(|time| time.0),
            trouble: trouble_of(pod),
            replica: Replica::of(pod),
            controller_uid: controller_of(&pod.metadata).map(|owner| owner.uid.clone()),
        }
    }
}

/// What keeps a pod from running, unless it is only starting. A container's own last words are left out: they may quote a Secret.
fn trouble_of(pod: &Pod) -> Option<String> {
    let (name, status) = (pod.metadata.name.as_ref()?, pod.status.as_ref()?);
    let mut conditions = status.conditions.iter().flatten();
    if let Some(unscheduled) = conditions
        .find(|condition| condition.type_ == "PodScheduled" && condition.status == "False")
    {
        return Some(format!("pod {name} is not scheduled: {}", unscheduled.message.as_ref()?));
    }
    let mut containers =
        status.init_container_statuses.iter().chain(&status.container_statuses).flatten();
    containers.find_map(|container| {
        let reason = container.state.as_ref()?.waiting.as_ref()?.reason.as_deref()?;
        let is_starting = matches!(reason, "ContainerCreating" | "PodInitializing");
        (!is_starting).then(|| format!("container {} of pod {name} is in {reason}", container.name))
    })
}
