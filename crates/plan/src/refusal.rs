//! Why a plan stops short.

use std::time::Duration;

use heck::ToUpperCamelCase;
use portwarden_model::{ObjectRef, Rule};
use portwarden_workload::{Fault, FaultKind};
use serde_json::Value;

/// How soon to look again at a refusal whose end no watch would show.
const RECHECK: Duration = Duration::from_secs(15);

/// Why a spec is not applied.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The reason of the conditions and the Event.
    pub reason: String,
    /// Their message.
    pub message: String,
    /// How soon to try again, if no watch would tell.
    pub recheck: Option<Duration>,
    /// The Services that the spec asks for. Their node ports are still judged, so that one status lists every fault.
    pub services: Vec<Value>,
}

/// Why a plan has no result.
#[derive(Debug)]
pub enum Halt {
    /// It read something that has not been fetched yet.
    Pending,
    /// The spec cannot be applied.
    Refused(Refusal),
    /// The spec asks that its objects be left alone.
    Paused,
    /// Another resource goes first, or this one is being deleted.
    Postponed,
    /// A request failed for a reason that may pass.
    Failed(kube::Error),
}

impl From<Refusal> for Halt {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<kube::Error> for Halt {
    fn from(error: kube::Error) -> Self {
        Self::Failed(error)
    }
}

/// Sets a refusal, which goes into the status, apart from what ends the plan at once.
pub fn refusal_of<T>(outcome: Result<T, Halt>) -> Result<Result<T, Refusal>, Halt> {
    match outcome {
        Err(Halt::Refused(refusal)) => Ok(Err(refusal)),
        outcome => outcome.map(Ok),
    }
}

/// Collects results without stopping at the first error, so that all their requests are fetched in one round.
pub fn all<T>(results: impl IntoIterator<Item = Result<T, Halt>>) -> Result<Vec<T>, Halt> {
    let results: Vec<_> = results.into_iter().collect();
    if results.iter().any(|result| matches!(result, Err(Halt::Pending))) {
        return Err(Halt::Pending);
    }
    results.into_iter().collect()
}

/// Like [`all`], for results that each have any number of items.
pub fn all_flat<T: IntoIterator>(
    results: impl IntoIterator<Item = Result<T, Halt>>,
) -> Result<Vec<T::Item>, Halt> {
    Ok(all(results)?.into_iter().flatten().collect())
}

impl Refusal {
    /// One that only a change that is watched can lift.
    pub fn new(reason: &str, message: String) -> Self {
        Self { reason: reason.to_owned(), message, recheck: None, services: Vec::new() }
    }

    /// For a rule, whose `host-port-conflict` becomes the reason `HostPortConflict`.
    pub fn by_rule(rule: Rule, message: String) -> Self {
        Self::new(&rule.name().to_upper_camel_case(), message)
    }

    /// For a spec that cannot be rendered.
    pub fn of_faults(faults: &[Fault]) -> Self {
        let message = faults.iter().map(Fault::to_string).collect::<Vec<_>>().join("\n");
        match faults.iter().find(|fault| fault.kind != FaultKind::MissingInput) {
            Some(invalid) => Self::by_rule(invalid.kind.rule(), message),
            None => Self::new("MissingInput", message),
        }
    }

    /// For a resource of this `kind` that renders the names of others' objects.
    pub fn name_taken(objects: &[ObjectRef], kind: &str) -> Self {
        let names = objects.iter().map(ObjectRef::to_string).collect::<Vec<_>>().join(", ");
        let message = format!(
            "{names} already exists and does not belong to this {kind}; delete it or use another name"
        );
        Self { recheck: Some(RECHECK), ..Self::new("NameTaken", message) }
    }

    pub(crate) fn rejected(object: &ObjectRef, why: &str) -> Self {
        let message = format!("the API server refuses {object}: {why}");
        Self { recheck: Some(RECHECK), ..Self::new("Rejected", message) }
    }
}
