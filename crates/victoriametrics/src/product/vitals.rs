//! Whether a pod's program is up, as the kubelet sees it.

use k8s_openapi::api::core::v1::{ContainerStatus, PodStatus};
use portwarden_model::ObjectRef;
use portwarden_workload::decode;
use serde_json::Value;

use crate::ParentKind;

/// A program that ran for longer had read its config.
const START_SECONDS: i64 = 30;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Vitals {
    /// The hash of the template that the pod was made from.
    pub revision: Option<String>,
    pub is_ready: bool,
    /// Whether its first container is ready, whatever the others do.
    pub is_serving: bool,
    /// If that container is down after it exited with an error right at its start: the Unix time of that start.
    pub crashed_at: Option<i64>,
}

impl Vitals {
    pub fn of(pod: &Value) -> Self {
        let label = |name: &str| pod["metadata"]["labels"][name].as_str().map(str::to_owned);
        let status: PodStatus = decode(&pod["status"]).unwrap_or_default();
        let mut containers = status.container_statuses.iter().flatten();
        let program =
            containers.find(|container| pod["spec"]["containers"][0]["name"] == container.name);
        let mut conditions = status.conditions.iter().flatten();
        Self {
            revision: label("pod-template-hash").or_else(|| label("controller-revision-hash")),
            is_ready: conditions
                .any(|condition| condition.type_ == "Ready" && condition.status == "True"),
            is_serving: program.is_some_and(|program| program.ready),
            crashed_at: program.and_then(crashed_at),
        }
    }
}

/// The resource that a pod's labels name. The pods of a VMCluster, which has no config, name none.
pub(super) fn parent_of(pod: &Value) -> Option<ObjectRef> {
    let label = |name: &str| pod["metadata"]["labels"][name].as_str();
    let (app, name) = (label("app.kubernetes.io/name")?, label("app.kubernetes.io/instance")?);
    let kind = ParentKind::ALL.iter().find(|kind| kind.as_str().eq_ignore_ascii_case(app))?;
    Some(ObjectRef::new(kind.as_str(), pod["metadata"]["namespace"].as_str(), name))
}

fn crashed_at(container: &ContainerStatus) -> Option<i64> {
    let state = container.state.as_ref().filter(|state| state.running.is_none())?;
    let earlier = container.last_state.as_ref().and_then(|state| state.terminated.as_ref());
    let run = state.terminated.as_ref().or(earlier)?;
    let (start, end) = (run.started_at.as_ref()?.0, run.finished_at.as_ref()?.0);
    // The codes between are those of signals, and of a container that could not be started.
    let is_error = matches!(run.exit_code, 1..=125 | 255);
    (is_error && end.as_second() - start.as_second() <= START_SECONDS).then(|| start.as_second())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn only_the_programs_own_early_exit_is_a_crash() {
        let crashed_at = |name: &str, state: Value, code: i32, end: &str| {
            let run = json!({"exitCode": code, "startedAt": "1970-01-01T00:00:07Z", "finishedAt": format!("1970-01-01T00:{end}Z")});
            let status = json!({"name": name, "state": state, "lastState": {"terminated": run}});
            let pod = json!({"spec": {"containers": [{"name": "program"}, {"name": "other"}]}, "status": {"containerStatuses": [status]}});
            Vitals::of(&serde_json::from_value(pod).unwrap()).crashed_at
        };
        let waiting = || json!({"waiting": {}});
        assert_eq!(crashed_at("program", waiting(), 255, "00:08"), Some(7));
        assert_eq!(crashed_at("other", waiting(), 255, "00:08"), None);
        assert_eq!(crashed_at("program", json!({"running": {}}), 255, "00:08"), None);
        assert_eq!(crashed_at("program", waiting(), 137, "00:08"), None);
        assert_eq!(crashed_at("program", waiting(), 255, "10:00"), None);
    }
}
