//! Facts from Kubernetes objects.

use k8s_openapi::{
    api::{
        apps::v1::StatefulSet,
        core::v1::{self as core, ContainerStatus, PodCondition, PodStatus},
    },
    apimachinery::pkg::apis::meta::v1::Time,
};

use crate::{Pod, Policy, PolicyError, Report, Seconds, Set, Trouble};

const REVISION_LABEL: &str = "controller-revision-hash";

/// A program that crashes once or twice may only be waiting for another.
const RESTARTS_OF_A_CRASH_LOOP: i32 = 2;

impl From<&StatefulSet> for Set {
    fn from(object: &StatefulSet) -> Self {
        let spec = &object.spec;
        let status = object.status.clone().unwrap_or_default();
        let count = |value: Option<i32>| value.and_then(|value| u32::try_from(value).ok());
        let start = count(spec.ordinals.as_ref().and_then(|ordinals| ordinals.start)).unwrap_or(0);
        let update_revision = status.update_revision.unwrap_or_default();
        Self {
            name: object.metadata.name.clone().unwrap_or_default(),
            generation: object.metadata.generation.unwrap_or(0),
            ordinals: start..start.saturating_add(count(spec.replicas).unwrap_or(1)),
            min_ready_seconds: count(spec.min_ready_seconds).unwrap_or(0),
            ordered: spec.pod_management_policy.as_deref() != Some("Parallel"),
            observed_generation: status.observed_generation.unwrap_or(0),
            current_revision: status.current_revision.unwrap_or_default(),
            canary: Report::canary_of(object, &update_revision),
            update_revision,
            policy: policy(object),
            report: Report::of(object),
        }
    }
}

fn policy(object: &StatefulSet) -> Result<Policy, PolicyError> {
    let strategy =
        object.spec.update_strategy.as_ref().and_then(|strategy| strategy.type_.as_deref());
    match (strategy.unwrap_or("RollingUpdate"), &object.metadata.annotations) {
        ("OnDelete", Some(annotations)) => Policy::parse(annotations),
        ("OnDelete", None) => Ok(Policy::default()),
        (other, _) => Err(PolicyError::Strategy(other.to_owned())),
    }
}

impl Pod {
    /// The facts of a pod, if the StatefulSet with this UID controls it. Its zone and gate are left for the caller.
    pub fn owned_by(set_uid: &str, object: &core::Pod) -> Option<Self> {
        let metadata = &object.metadata;
        let mut owners = metadata.owner_references.iter().flatten();
        owners.find(|owner| owner.controller == Some(true) && owner.uid == set_uid)?;
        let name = metadata.name.clone()?;
        let no_status = PodStatus::default();
        let status = object.status.as_ref().unwrap_or(&no_status);
        let revision = metadata.labels.as_ref().and_then(|labels| labels.get(REVISION_LABEL));
        let created = metadata.creation_timestamp.as_ref().map_or(0, seconds);
        let changed = ready_condition(status).and_then(|ready| ready.last_transition_time.as_ref());
        let restarted = containers(status).filter(|container| container.restart_count > 0);
        Some(Self {
            ordinal: name.rsplit_once('-')?.1.parse().ok()?,
            name,
            uid: metadata.uid.clone()?,
            resource_version: metadata.resource_version.clone()?,
            revision: revision.cloned().unwrap_or_default(),
            created,
            terminates_at: metadata.deletion_timestamp.as_ref().map(seconds),
            ready_since: ready_since(status),
            unready_since: changed.map_or(created, seconds),
            was_ready: was_ready(status),
            running_since: running_since(status),
            restarted_at: restarted.filter_map(started_at).max(),
            trouble: trouble(status),
            node: object.spec.as_ref().and_then(|spec| spec.node_name.clone()),
            ..Self::default()
        })
    }
}

fn seconds(time: &Time) -> Seconds {
    time.0.as_second()
}

fn containers(status: &PodStatus) -> impl Iterator<Item = &ContainerStatus> {
    status.init_container_statuses.iter().chain(&status.container_statuses).flatten()
}

fn ready_condition(status: &PodStatus) -> Option<&PodCondition> {
    status.conditions.iter().flatten().find(|condition| condition.type_ == "Ready")
}

fn ready_since(status: &PodStatus) -> Option<Seconds> {
    let ready = ready_condition(status).filter(|ready| ready.status == "True")?;
    (status.phase.as_deref() == Some("Running"))
        .then(|| ready.last_transition_time.as_ref().map_or(0, seconds))
}

/// The kubelet's first status sets the start time and a false Ready condition, so a later transition was one from true.
fn was_ready(status: &PodStatus) -> bool {
    let Some((ready, started)) = ready_condition(status).zip(status.start_time.as_ref()) else {
        return false;
    };
    let changed = ready.last_transition_time.as_ref().map(seconds);
    // The two times are taken moments apart, and rounded down.
    ready.status == "True" || changed > Some(seconds(started) + 1)
}

fn running_since(status: &PodStatus) -> Option<Seconds> {
    let since = |container| started_at(container).filter(|_| container.started == Some(true));
    let times: Option<Vec<_>> = status.container_statuses.iter().flatten().map(since).collect();
    times?.into_iter().max()
}

fn started_at(container: &ContainerStatus) -> Option<Seconds> {
    container.state.as_ref()?.running.as_ref()?.started_at.as_ref().map(seconds)
}

fn trouble(status: &PodStatus) -> Option<Trouble> {
    let mut reasons = status.conditions.iter().flatten().map(|condition| &condition.reason);
    let unschedulable = reasons.any(|reason| reason.as_deref() == Some("Unschedulable"));
    containers(status).find_map(failure).or(unschedulable.then_some(Trouble::Unschedulable))
}

fn failure(container: &ContainerStatus) -> Option<Trouble> {
    let state = container.state.as_ref()?;
    let looping =
        (container.restart_count >= RESTARTS_OF_A_CRASH_LOOP).then_some(Trouble::CrashLoop);
    // Between two attempts the kubelet shows either the exit or the back-off, and likewise for a pull.
    if state.terminated.is_some() && !container.ready {
        return looping;
    }
    match state.waiting.as_ref()?.reason.as_deref()? {
        "ContainerCreating" | "PodInitializing" => None,
        "CrashLoopBackOff" => looping,
        "ErrImagePull" => Some(Trouble::CannotStart("ImagePullBackOff".to_owned())),
        reason => Some(Trouble::CannotStart(reason.to_owned())),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn pod(owner: &str, container: &Value) -> Option<Pod> {
        let mut status =
            json!({"name": "main", "image": "", "imageID": "", "ready": false, "restartCount": 0});
        status.as_object_mut().unwrap().extend(container.as_object().unwrap().clone());
        let object = json!({
            "metadata": {"name": "my-db-12", "uid": "u", "resourceVersion": "7", "labels": {REVISION_LABEL: "new"},
                "ownerReferences": [{"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "my-db", "uid": owner, "controller": true}]},
            "status": {"phase": "Running", "containerStatuses": [status],
                "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": "1970-01-01T00:01:00Z"}]},
        });
        Pod::owned_by("set", &from_value(object).unwrap())
    }

    #[test]
    fn a_restart_shows_even_if_ready_never_changed() {
        let running =
            json!({"restartCount": 1, "state": {"running": {"startedAt": "1970-01-01T00:02:00Z"}}});
        let pod = pod("set", &running).unwrap();
        assert_eq!(
            (pod.ordinal, &*pod.revision, pod.ready_since, pod.restarted_at),
            (12, "new", Some(60), Some(120))
        );
    }

    #[test]
    fn an_unready_pod_was_ready_if_the_condition_changed_after_its_start() {
        let unready_since = |time: &str| {
            let condition = json!({"type": "Ready", "status": "False", "lastTransitionTime": time});
            let status = json!({"startTime": "1970-01-01T00:01:00Z", "conditions": [condition]});
            was_ready(&from_value(status).unwrap())
        };
        assert!(!unready_since("1970-01-01T00:01:01Z"));
        assert!(unready_since("1970-01-01T00:01:02Z"));
        assert!(!was_ready(&PodStatus::default()));
    }

    #[test]
    fn a_pod_runs_only_once_its_startup_probe_has_passed() {
        let running = |started| {
            let state = json!({"running": {"startedAt": "1970-01-01T00:02:00Z"}});
            pod("set", &json!({"started": started, "state": state})).unwrap().running_since
        };
        assert_eq!([running(false), running(true)], [None, Some(120)]);
    }

    #[test]
    fn a_pod_of_another_owner_is_not_counted() {
        assert_eq!(pod("other", &json!({})), None);
    }

    #[test]
    fn only_lasting_failures_are_trouble() {
        let trouble = |restarts, state| {
            pod("set", &json!({"restartCount": restarts, "state": state})).unwrap().trouble
        };
        let waiting = |reason| json!({"waiting": {"reason": reason}});
        let failing = |reason: &str| Some(Trouble::CannotStart(reason.into()));
        assert_eq!(trouble(0, waiting("ContainerCreating")), None);
        assert_eq!(trouble(1, waiting("CrashLoopBackOff")), None);
        assert_eq!(trouble(2, json!({"terminated": {"exitCode": 1}})), Some(Trouble::CrashLoop));
        assert_eq!(trouble(0, waiting("ErrImagePull")), failing("ImagePullBackOff"));
    }

    #[test]
    fn a_set_needs_on_delete_and_may_start_anywhere() {
        let object = json!({"spec": {"replicas": 3, "ordinals": {"start": 5}, "selector": {}, "template": {}}});
        let set = Set::from(&from_value::<StatefulSet>(object).unwrap());
        assert_eq!((set.ordinals, set.ordered), (5..8, true));
        assert_eq!(set.policy, Err(PolicyError::Strategy("RollingUpdate".into())));
    }
}
