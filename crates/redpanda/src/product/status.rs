//! The resource's conditions. Upstream's CRD has room for nothing else of ours.

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Condition, jiff::Timestamp};
use portwarden_plan::{
    Action, Owner, Progress, Wait, Write,
    conditions::{self, Succession},
};
use portwarden_product::Outcome;
use serde_json::json;

const HEALTHY: &str = "Healthy";
const CONFIGURATION_APPLIED: &str = "ConfigurationApplied";
const CONSOLE_READY: &str = "ConsoleReady";
const REMARKS: &str = "Remarks";

/// How a cluster stands. `None` is what could not be looked at.
#[derive(Default)]
pub(super) struct Standing {
    pub progress: Progress,
    pub health: Option<Result<(), Wait>>,
    pub configuration: Option<Result<(), Wait>>,
    /// The cluster is Ready without it.
    pub console: Option<Progress>,
    pub notes: Option<Vec<String>>,
}

impl Standing {
    /// Why it is not Ready.
    pub fn wait(&self) -> Option<Wait> {
        let of = |verdict: &Option<Result<(), Wait>>| verdict.clone()?.err();
        self.progress.wait.clone().or(of(&self.health)).or(of(&self.configuration))
    }
}

/// Nothing, unless the status has changed.
pub(super) fn writes(
    owner: &Owner,
    outcome: &Outcome,
    standing: &Standing,
    now: Timestamp,
) -> Vec<Write> {
    let (status, generation) = (&owner.json["status"], owner.generation());
    let last = conditions::in_status(status);
    let next = next(&Succession { last: &last, generation, now }, outcome, standing);
    if last == next && status["observedGeneration"].as_i64() == generation {
        return Vec::new();
    }
    // A merge replaces the list, and with it the conditions that upstream left.
    let patch = json!({"status": {"observedGeneration": generation, "conditions": next}});
    [owner.write(Action::MergeStatus(patch))]
        .into_iter()
        .chain(conditions::events(owner, &last, &next))
        .collect()
}

fn next(succession: &Succession, outcome: &Outcome, standing: &Standing) -> Vec<Condition> {
    let paused = Wait::new("Paused", "annotation cluster.redpanda.com/managed is false");
    let is_paused = outcome.applied.is_none() && outcome.refusal.is_none();
    let wait = if is_paused {
        Some(paused.clone())
    } else {
        outcome.deferred.cloned().or(standing.wait())
    };
    let mut all =
        succession.standard(outcome.refusal, &Progress { wait, ..standing.progress.clone() }, None);
    if is_paused {
        all.retain(|condition| condition.type_ != conditions::ACCEPTED);
        all.insert(0, succession.condition(conditions::ACCEPTED, false, paused));
    }
    let unknown = Err(Wait::new("Unknown", "the cluster could not be asked"));
    for (type_, verdict, reason, message) in [
        (
            HEALTHY,
            &standing.health,
            "Healthy",
            "every broker is at work, and every partition is whole",
        ),
        (
            CONFIGURATION_APPLIED,
            &standing.configuration,
            "Applied",
            "the users and cluster properties are applied",
        ),
    ] {
        all.push(match verdict.clone().unwrap_or(unknown.clone()) {
            Ok(()) => succession.condition(type_, true, Wait::new(reason, message)),
            Err(wait) => succession.condition(type_, false, wait),
        });
    }
    all.extend(standing.console.as_ref().map(|console| match console.wait.clone() {
        None => succession.condition(
            CONSOLE_READY,
            true,
            Wait::new("Available", "its pods are up to date and available"),
        ),
        Some(wait) => succession.condition(CONSOLE_READY, false, wait),
    }));
    match &standing.notes {
        // They are about what runs, which stays as it was.
        None => all.extend(conditions::find(succession.last, REMARKS).cloned()),
        Some(notes) if notes.is_empty() => {}
        Some(notes) => {
            all.push(succession.condition(REMARKS, true, Wait::new("Note", notes.join("\n"))));
        }
    }
    all.extend(outcome.record.condition(succession));
    all
}
