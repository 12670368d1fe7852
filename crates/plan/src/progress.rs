//! How far a `Workload`'s pods have come, read from their controller and from the pods themselves.

use k8s_openapi::api::apps::v1::StatefulSet;
use kube::api::DynamicObject;
use portwarden_reloader::report::Standing;
use portwarden_rollout::State;
use portwarden_workload::{ConfigStatus, Mode, items_of, text_of};
use serde_json::Value;

/// What a condition says when it is not true.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wait {
    /// In upper camel case.
    pub reason: String,
    /// In words.
    pub message: String,
}

impl Wait {
    /// From its parts.
    pub fn new(reason: &str, message: impl Into<String>) -> Self {
        Self { reason: reason.to_owned(), message: message.into() }
    }
}

/// The controller's own counts, in the same terms for every mode.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    /// The pods that it wants.
    pub desired: i32,
    /// Those that exist.
    pub replicas: i32,
    /// Those that have the current template.
    pub updated: i32,
    /// Those that are ready.
    pub ready: i32,
    /// Those that have been ready for long enough.
    pub available: i32,
    /// Whether pods are still to be made or replaced, rather than merely down.
    pub is_rolling: bool,
    /// `None` when every pod is up to date and available.
    pub wait: Option<Wait>,
}

impl Progress {
    /// `trouble` is what is wrong with one of the pods, if anything.
    pub(crate) fn of(
        mode: Mode,
        controller: Option<&DynamicObject>,
        trouble: Option<&str>,
    ) -> Self {
        let kind = mode.kind();
        let Some(controller) = controller else {
            return Self {
                wait: Some(Wait::new("Progressing", format!("the {kind} does not exist yet"))),
                is_rolling: true,
                ..Self::default()
            };
        };
        let count = |pointer| controller.data.pointer(pointer)?.as_i64()?.try_into().ok();
        let [desired, replicas, updated, ready, available] =
            count_fields(mode).map(|pointer| count(pointer).unwrap_or(0));
        let mut progress = Self { desired, replicas, updated, ready, available, ..Self::default() };
        let (metadata, status) = (&controller.metadata, &controller.data["status"]);
        progress.wait = if metadata.deletion_timestamp.is_some() {
            Some(Wait::new("Recreating", format!("waiting for the old {kind} to go")))
        } else if status["observedGeneration"].as_i64() < metadata.generation {
            let message = format!("waiting for Kubernetes to take up the changed {kind}");
            Some(Wait::new("Progressing", message))
        } else {
            rollout_wait(mode, controller)
        };
        progress.is_rolling = progress.wait.is_some()
            || updated < desired
            || replicas > desired
            || available < desired && status["currentRevision"] != status["updateRevision"];
        progress.wait = progress.wait.take().or_else(|| progress.shortfall(&controller.data));
        if let (Some(wait), Some(trouble)) = (&mut progress.wait, trouble) {
            wait.message.extend(["; ", trouble]);
        }
        progress
    }

    /// That of several controllers, each with its name. The first that waits speaks for all.
    pub fn together(parts: impl IntoIterator<Item = (String, Self)>) -> Self {
        parts.into_iter().fold(Self::default(), |sum, (name, part)| Self {
            desired: sum.desired.saturating_add(part.desired),
            replicas: sum.replicas.saturating_add(part.replicas),
            updated: sum.updated.saturating_add(part.updated),
            ready: sum.ready.saturating_add(part.ready),
            available: sum.available.saturating_add(part.available),
            is_rolling: sum.is_rolling || part.is_rolling,
            wait: sum.wait.or(part
                .wait
                .map(|wait| Wait { message: format!("{name}: {}", wait.message), ..wait })),
        })
    }

    /// Whether there is nothing to wait for.
    pub fn is_complete(&self) -> bool {
        self.wait.is_none()
    }

    fn shortfall(&self, controller: &Value) -> Option<Wait> {
        let Self { desired, replicas, updated, available, .. } = *self;
        let counts = if updated < desired {
            format!("{updated} of {desired} pods are up to date")
        } else if available < desired {
            format!("{available} of {desired} pods are available")
        } else if replicas > desired {
            format!("{} old pods are still running", replicas - desired)
        } else {
            return None;
        };
        let failure = items_of(&controller["status"]["conditions"]).find(|condition| {
            let holds = (text_of(&condition["type"]), text_of(&condition["status"]));
            matches!(holds, ("ReplicaFailure", "True") | ("Progressing", "False"))
        });
        let why =
            failure.and_then(|failure| failure["reason"].as_str().zip(failure["message"].as_str()));
        Some(match why {
            _ if controller["spec"]["paused"] == true => Wait::new("Paused", counts),
            Some((reason, message)) => Wait::new(reason, format!("{counts}: {message}")),
            None => Wait::new("Progressing", counts),
        })
    }
}

/// Where a controller keeps its desired, existing, updated, ready and available counts.
fn count_fields(mode: Mode) -> [&'static str; 5] {
    match mode {
        Mode::DaemonSet => [
            "/status/desiredNumberScheduled",
            "/status/currentNumberScheduled",
            "/status/updatedNumberScheduled",
            "/status/numberReady",
            "/status/numberAvailable",
        ],
        Mode::Deployment | Mode::StatefulSet => [
            "/spec/replicas",
            "/status/replicas",
            "/status/updatedReplicas",
            "/status/readyReplicas",
            "/status/availableReplicas",
        ],
    }
}

fn rollout_wait(mode: Mode, controller: &DynamicObject) -> Option<Wait> {
    let set = (mode == Mode::StatefulSet)
        .then(|| StatefulSet { metadata: controller.metadata.clone(), ..StatefulSet::default() })?;
    let report =
        portwarden_rollout::Report::of(&set).filter(|report| report.state != State::Complete)?;
    Some(Wait { reason: report.reason, message: report.message })
}

/// How far the current config has spread.
#[derive(Clone, Debug)]
pub struct ConfigSpread {
    /// How many pods run it.
    pub counts: ConfigStatus,
    /// `None` when every pod runs it.
    pub wait: Option<Wait>,
}

impl ConfigSpread {
    /// From each pod's name and where it stands.
    pub(crate) fn of<'a>(pods: impl Iterator<Item = (&'a str, Standing<'a>)>) -> Self {
        let (mut total, mut current) = (0, 0);
        let (mut rejected, mut failing, mut behind) = (None, None, None);
        for (pod, standing) in pods {
            total += 1;
            match standing {
                Standing::Current => current += 1,
                Standing::Rejected(why) => rejected = rejected.or(Some((pod, why))),
                Standing::Failing(why) => failing = failing.or(Some((pod, why))),
                Standing::Behind => behind = behind.or(Some(pod)),
            }
        }
        let worst = match (rejected, failing) {
            (Some((pod, why)), _) => {
                Some(("ConfigRejected", format!("pod {pod} rejected it: {why}")))
            }
            (_, Some((pod, why))) => {
                Some(("ReloadFailing", format!("pod {pod} cannot load it: {why}")))
            }
            _ => behind.map(|pod| ("Reloading", format!("waiting for pod {pod}"))),
        };
        let wait = worst.map(|(reason, detail)| {
            Wait::new(reason, format!("{current} of {total} pods run the current config; {detail}"))
        });
        Self { counts: ConfigStatus { pods: total, current_pods: current }, wait }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn wait(mode: Mode, spec: &Value, status: &Value) -> Option<String> {
        let controller = serde_json::from_value(
            json!({"metadata": {"generation": 2}, "spec": spec, "status": status}),
        );
        Progress::of(mode, Some(&controller.unwrap()), None)
            .wait
            .map(|wait| format!("{}: {}", wait.reason, wait.message))
    }

    #[test]
    fn a_deployment_is_complete_only_when_every_count_agrees() {
        let case = |generation: i32, [replicas, updated, available]: [i32; 3]| {
            let status = json!({
                "observedGeneration": generation, "replicas": replicas, "updatedReplicas": updated, "availableReplicas": available,
            });
            wait(Mode::Deployment, &json!({"replicas": 2}), &status).unwrap_or_default()
        };
        assert_eq!(case(2, [2, 2, 2]), "");
        assert_eq!(
            case(1, [2, 2, 2]),
            "Progressing: waiting for Kubernetes to take up the changed Deployment"
        );
        assert_eq!(case(2, [3, 1, 2]), "Progressing: 1 of 2 pods are up to date");
        assert_eq!(case(2, [2, 2, 1]), "Progressing: 1 of 2 pods are available");
        assert_eq!(case(2, [3, 2, 2]), "Progressing: 1 old pods are still running");
    }

    #[test]
    fn a_refusal_to_create_pods_is_passed_on() {
        let failure = json!({"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": "exceeded quota"});
        let status = json!({"observedGeneration": 2, "conditions": [failure]});
        let expected = "FailedCreate: 0 of 1 pods are up to date: exceeded quota";
        assert_eq!(wait(Mode::Deployment, &json!({"replicas": 1}), &status).unwrap(), expected);
    }

    #[test]
    fn a_rejection_is_named_before_a_pod_that_is_merely_behind() {
        let pods = [
            ("a", Standing::Behind),
            ("b", Standing::Current),
            ("c", Standing::Rejected("bad syntax")),
        ];
        let spread = ConfigSpread::of(pods.into_iter());
        let expected = Wait::new(
            "ConfigRejected",
            "1 of 3 pods run the current config; pod c rejected it: bad syntax",
        );
        assert_eq!(spread.wait, Some(expected));
    }
}
