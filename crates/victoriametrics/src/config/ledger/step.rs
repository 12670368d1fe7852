//! The search: which of the untried parts to offer, and what follows from the answer.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Digest, Part, reports::Answer};

/// What the published config is meant to show.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Step {
    /// Nothing is suspected, so everything is offered.
    #[default]
    Everything,
    /// One of these children is likely at fault, so half of them are offered; with none left, everything is.
    Halve(BTreeSet<String>),
    /// This was the only change in a rejected config. It is at fault if the config is accepted without it.
    Confirm { version: Digest, reason: String },
    /// The program does not start. These changes wait until it runs and can judge them.
    Recover(BTreeSet<String>),
    /// It does not start on what it once accepted either, as a new release may not. No child is offered.
    Bare,
    /// No child is the cause. Everything is offered, and there is no search until something changes.
    Blameless,
}

impl Step {
    /// The versions to offer.
    pub fn pick(&self, mut untried: Vec<&Part>) -> BTreeSet<Digest> {
        match self {
            Self::Halve(suspects) if untried.iter().any(|part| suspects.contains(&part.child)) => {
                untried.retain(|part| suspects.contains(&part.child));
                untried.truncate(untried.len().div_ceil(2));
            }
            Self::Everything | Self::Halve(_) | Self::Blameless => {}
            Self::Confirm { .. } | Self::Recover(_) | Self::Bare => untried.clear(),
        }
        untried.iter().map(|part| part.version).collect()
    }

    /// The step after this answer to a config with `changes`, which are by child.
    /// `may_strip` says whether there are accepted parts, and no pod that runs them.
    pub fn next(self, answer: Answer, changes: BTreeMap<String, Digest>, may_strip: bool) -> Self {
        match (self, answer) {
            (Self::Recover(suspects), Answer::Accepted) => Self::Halve(suspects),
            (Self::Halve(mut suspects), Answer::Accepted)
                if changes.keys().any(|child| suspects.contains(child)) =>
            {
                suspects.retain(|child| !changes.contains_key(child));
                Self::Halve(suspects)
            }
            (_, Answer::Accepted) => Self::Everything,
            (Self::Blameless | Self::Bare, _) => Self::Blameless,
            (_, Answer::Crashed(_)) if changes.is_empty() && may_strip => Self::Bare,
            // A crash has many other causes, and each further one would cost a longer back-off.
            (Self::Everything, Answer::Crashed(_)) if !changes.is_empty() => {
                Self::Recover(changes.into_keys().collect())
            }
            (_, Answer::Rejected(reason) | Answer::Crashed(reason)) => {
                match changes.first_key_value() {
                    None => Self::Blameless,
                    Some((_, &version)) if changes.len() == 1 => Self::Confirm { version, reason },
                    Some(_) => Self::Halve(changes.into_keys().collect()),
                }
            }
        }
    }
}
