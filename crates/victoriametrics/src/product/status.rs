//! A resource's status, in only those fields that upstream's CRDs keep.

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Condition, jiff::Timestamp};
use kube::core::Selector;
use portwarden_plan::{
    Action, ConfigSpread, Owner, Progress, Record, Refusal, Wait, Write,
    conditions::{self, READY, Succession},
};
use serde_json::{Value, json};

use crate::{ParentKind, WARNING, names::upstream_labels};

/// The reasons to wait that are unlikely to pass without help.
const FAILURES: [&str; 5] =
    ["ConfigRejected", "FailedCreate", "PodFailing", "ProgressDeadlineExceeded", "ReloadFailing"];

#[derive(Clone, Copy)]
pub(super) enum Standing<'a> {
    Paused,
    Refused(&'a Refusal),
    Running(&'a Running),
}

pub(super) struct Running {
    pub progress: Progress,
    pub config: Option<ConfigSpread>,
    pub remarks: Vec<String>,
    /// The number of its `Workload`s.
    pub parts: usize,
}

impl Running {
    /// Whether every pod runs the current config. One that is not made yet, or that upstream made, has no report.
    pub fn is_loaded(&self) -> bool {
        let pods = self.progress.desired.max(self.progress.replicas);
        let is_counted = pods > 0 || self.progress.is_complete();
        is_counted
            && self
                .config
                .as_ref()
                .is_none_or(|config| config.wait.is_none() && config.counts.pods >= pods)
    }
}

/// Nothing, unless the status has changed.
pub(super) fn writes(
    owner: &Owner,
    standing: Standing,
    record: &Record,
    now: Timestamp,
) -> Vec<Write> {
    let last = conditions::in_status(&owner.json["status"]);
    let succession = Succession { last: &last, generation: owner.generation(), now };
    let mut next = next(owner, standing, &succession);
    if let Some(conditions) = next["conditions"].as_array_mut() {
        conditions.extend(record.condition(&succession).iter().map(for_upstream));
    }
    if says(&owner.json["status"], &next) {
        return Vec::new();
    }
    let events = conditions::events(owner, &last, &conditions::in_status(&next));
    [owner.write(Action::MergeStatus(json!({"status": next})))].into_iter().chain(events).collect()
}

/// A merge patch for the status.
fn next(owner: &Owner, standing: Standing, succession: &Succession) -> Value {
    let conditions = match standing {
        Standing::Paused => {
            let wait = Wait::new("Paused", "it is paused, so its objects are left as they are");
            vec![succession.condition(READY, false, wait)]
        }
        Standing::Refused(refusal) => {
            succession.standard(Some(refusal), &Progress::default(), None)
        }
        Standing::Running(Running { progress, config, remarks, .. }) => {
            let mut conditions = succession.standard(None, progress, config.as_ref());
            if !remarks.is_empty() {
                let warns = remarks.iter().any(|remark| remark.starts_with(WARNING));
                let content = Wait::new(if warns { "Warning" } else { "Note" }, remarks.join("\n"));
                conditions.push(succession.condition("Remarks", true, content));
            }
            conditions
        }
    };
    let wait = conditions::find(&conditions, READY).filter(|ready| ready.status != "True");
    let word = match (standing, wait) {
        (Standing::Paused, _) => "paused",
        (Standing::Refused(_), _) => "failed",
        (_, Some(wait)) if FAILURES.contains(&wait.reason.as_str()) => "failed",
        (_, Some(_)) => "expanding",
        (_, None) => "operational",
    };
    let reason = wait.map(|wait| wait.message.as_str());
    let mut status = in_upstreams_form(word, reason, owner.generation(), &conditions);
    if let Standing::Running(Running { progress, parts, .. }) = standing
        && owner.id.kind == ParentKind::VMAgent.as_str()
    {
        let shards = i32::try_from(*parts).unwrap_or(1).max(1);
        let labels = upstream_labels("vmagent", &owner.id.name);
        status["selector"] = json!(Selector::from_iter(labels).to_string());
        status["shards"] = json!(shards);
        status["replicas"] = json!(progress.desired / shards);
    }
    status
}

pub(super) fn in_upstreams_form(
    word: &str,
    reason: Option<&str>,
    generation: Option<i64>,
    conditions: &[Condition],
) -> Value {
    let conditions = conditions.iter().map(for_upstream);
    json!({"updateStatus": word, "reason": reason, "observedGeneration": generation, "conditions": conditions.collect::<Vec<_>>()})
}

/// With the further field that upstream's schema requires.
fn for_upstream(condition: &Condition) -> Value {
    let mut json = json!(condition);
    json["lastUpdateTime"] = json["lastTransitionTime"].clone();
    json
}

/// Whether `patch` would leave `status` as it is.
pub(super) fn says(status: &Value, patch: &Value) -> bool {
    patch.as_object().into_iter().flatten().all(|(field, value)| status[field] == *value)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn next_at(json: &Value, standing: Standing, now: Timestamp) -> Value {
        let last = conditions::in_status(&json["status"]);
        next(
            &Owner::new(json, None),
            standing,
            &Succession { last: &last, generation: Some(1), now },
        )
    }

    #[test]
    fn upstreams_word_follows_the_ready_condition_and_time_alone_changes_nothing() {
        let running = |reason: Option<&str>| {
            let progress = Progress {
                wait: reason.map(|reason| Wait::new(reason, "why")),
                ..Progress::default()
            };
            Running { progress, config: None, remarks: vec!["a note".into()], parts: 1 }
        };
        let refusal = Refusal::new("InvalidWorkload", "why".into());
        for (standing, word) in [
            (Standing::Paused, "paused"),
            (Standing::Refused(&refusal), "failed"),
            (Standing::Running(&running(Some("Progressing"))), "expanding"),
            (Standing::Running(&running(Some("ProgressDeadlineExceeded"))), "failed"),
            (Standing::Running(&running(None)), "operational"),
        ] {
            let mut json = json!({"kind": "VMAgent", "metadata": {"generation": 1}});
            json["status"] = next_at(&json, standing, Timestamp::UNIX_EPOCH);
            assert_eq!(json["status"]["updateStatus"], word);
            assert_eq!(json["status"]["reason"].is_null(), word == "operational");
            assert!(says(&json["status"], &next_at(&json, standing, Timestamp::now())));
        }
    }
}
