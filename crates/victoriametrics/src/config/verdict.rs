//! What became of each child that a parent selects.

use portwarden_workload::Fault;

use super::ChildId;

/// What became of one child.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    /// Which child.
    pub child: ChildId,
    /// The generation that was judged.
    pub generation: Option<i64>,
    /// The outcome.
    pub outcome: Outcome,
}

/// The outcomes of a [`Verdict`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It is in the config.
    Applied,
    /// It is skipped for these faults of its own.
    Refused(Vec<Fault>),
    /// The program rejects it.
    Rejected {
        /// What a pod said.
        reason: String,
        /// Whether its last accepted version stays in the config.
        keeps_last: bool,
    },
    /// It is held back while the child that the program rejects is being found.
    Waiting,
    /// This parent does not run such children, for the reason given.
    LeftOut(String),
    /// It is skipped since it depends on something that was not looked up.
    Unknown,
}

impl Outcome {
    /// Why the child's current version will not be in the config, if it will not.
    pub fn obstacle(&self) -> Option<String> {
        match self {
            Self::Applied | Self::Waiting => None,
            Self::Rejected { reason, keeps_last: false } | Self::LeftOut(reason) => {
                Some(reason.clone())
            }
            Self::Rejected { reason, keeps_last: true } => {
                Some(format!("{reason}; its last accepted version stays in use"))
            }
            Self::Refused(faults) => {
                Some(faults.iter().map(Fault::to_string).collect::<Vec<_>>().join("; "))
            }
            Self::Unknown => Some("something that it refers to could not be looked up".to_owned()),
        }
    }
}
