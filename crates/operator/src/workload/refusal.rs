use std::time::Duration;

use portwarden_model::{Finding, ObjectRef};
use portwarden_workload::{Fault, FaultKind};

use crate::inventory::describe;

/// How soon to look again at a refusal whose end no watch would show.
const RECHECK: Duration = Duration::from_secs(15);

/// Why a spec is not applied.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Refusal {
    /// The reason of the conditions and the Event.
    pub reason: String,
    pub message: String,
    pub recheck: Option<Duration>,
}

/// Why a reconcile ends before all is applied.
#[derive(Debug)]
pub(super) enum Halt {
    Refused(Refusal),
    /// An older resource is judged first, or this one or something that it has read has just changed or gone.
    NotItsTurn,
    Failed(kube::Error),
    /// The API server answered 500, as it does both when it falters and to some objects that it will never take.
    Doubtful(Refusal, Box<kube::Error>),
}

impl Halt {
    /// Sets a refusal, which goes into the status, apart from what ends the reconcile at once.
    ///
    /// A doubtful one counts only for a resource that `keeps_failing`.
    pub fn sift<T>(
        outcome: Result<T, Self>,
        keeps_failing: bool,
    ) -> Result<Result<T, Refusal>, Self> {
        match outcome {
            Err(Self::Doubtful(refusal, _)) if keeps_failing => Ok(Err(refusal)),
            Err(Self::Refused(refusal)) => Ok(Err(refusal)),
            outcome => outcome.map(Ok),
        }
    }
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

impl Refusal {
    pub fn new(reason: &str, message: String) -> Self {
        Self { reason: reason.to_owned(), message, recheck: None }
    }

    pub fn of_faults(faults: &[Fault]) -> Self {
        let invalid = faults.iter().find(|fault| fault.kind != FaultKind::MissingInput);
        let reason = invalid.map_or_else(
            || "MissingInput".to_owned(),
            |fault| camel_case(fault.kind.rule().name()),
        );
        Self::new(&reason, faults.iter().map(Fault::to_string).collect::<Vec<_>>().join("\n"))
    }

    /// `None` if there are no findings.
    pub fn of_findings(findings: &[Finding], audience: Option<&str>) -> Option<Self> {
        Some(Self::new(
            &camel_case(findings.first()?.rule.name()),
            findings
                .iter()
                .map(|finding| describe(finding, audience))
                .collect::<Vec<_>>()
                .join("\n"),
        ))
    }

    pub fn name_taken(objects: &[ObjectRef], kind: &str) -> Self {
        let names = objects.iter().map(ObjectRef::to_string).collect::<Vec<_>>().join(", ");
        let message = format!(
            "{names} already exists and does not belong to this {kind}; delete it or use another name"
        );
        Self { recheck: Some(RECHECK), ..Self::new("NameTaken", message) }
    }

    /// The API server's verdict on a write, or the error itself if it says nothing about the object.
    pub fn by_api_server(object: &ObjectRef, error: kube::Error) -> Halt {
        match &error {
            kube::Error::Api(status)
                if !matches!(status.code, 401 | 409 | 410 | 429 | 502..=504) =>
            {
                let message = format!("the API server refuses {object}: {}", status.message);
                let refusal = Self { recheck: Some(RECHECK), ..Self::new("Rejected", message) };
                if status.code == 500 {
                    Halt::Doubtful(refusal, Box::new(error))
                } else {
                    refusal.into()
                }
            }
            _ => error.into(),
        }
    }
}

/// `host-port-conflict` becomes `HostPortConflict`.
fn camel_case(rule: &str) -> String {
    let capitalised = rule.split('-').flat_map(|word| {
        word.chars()
            .enumerate()
            .map(|(index, letter)| if index == 0 { letter.to_ascii_uppercase() } else { letter })
    });
    capitalised.collect()
}

#[cfg(test)]
mod tests {
    use kube::core::Status;

    use super::*;

    #[test]
    fn an_internal_error_is_a_verdict_only_once_it_persists() {
        let is_verdict = |code, keeps_failing| {
            let error = kube::Error::Api(Box::new(Status { code, ..Status::default() }));
            let halt = Refusal::by_api_server(&ObjectRef::new("Service", None, "web"), error);
            Halt::sift(Err::<(), _>(halt), keeps_failing).is_ok()
        };
        for (code, expected) in [(422, [true, true]), (500, [false, true]), (429, [false, false])] {
            assert_eq!([false, true].map(|again| is_verdict(code, again)), expected, "{code}");
        }
    }
}
