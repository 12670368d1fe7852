//! The conditions that every resource has. The same facts always give the same conditions.

use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{Condition, Time},
    jiff::Timestamp,
};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    owner::Owner,
    progress::{ConfigSpread, Progress, Wait},
    refusal::Refusal,
    write::{Action, Level, Write},
};

/// Whether the current spec is applied.
pub const ACCEPTED: &str = "Accepted";
const CONFIG_CURRENT: &str = "ConfigCurrent";
/// Whether all pods are up to date, available, and run the current config.
pub const READY: &str = "Ready";
const MAX_MESSAGE_BYTES: usize = 8192;

/// Makes the conditions that follow `last`.
pub struct Succession<'a> {
    /// The conditions that the status has.
    pub last: &'a [Condition],
    /// The generation that the new ones are about.
    pub generation: Option<i64>,
    /// The time of any transition.
    pub now: Timestamp,
}

impl Succession<'_> {
    /// One condition. Its transition time stays while its status does.
    pub fn condition(
        &self,
        type_: &str,
        holds: bool,
        Wait { reason, mut message }: Wait,
    ) -> Condition {
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        let status = if holds { "True" } else { "False" };
        let unchanged = find(self.last, type_).filter(|last| last.status == status);
        Condition {
            type_: type_.to_owned(),
            status: status.to_owned(),
            reason,
            message,
            observed_generation: self.generation,
            last_transition_time: unchanged
                .map_or(Time(self.now), |last| last.last_transition_time.clone()),
        }
    }

    /// `Accepted`, `ConfigCurrent` where there is a config, and `Ready`.
    pub fn standard(
        &self,
        refusal: Option<&Refusal>,
        progress: &Progress,
        config: Option<&ConfigSpread>,
    ) -> Vec<Condition> {
        let condition = |type_, wait: Option<&Wait>, reason, message: &str| match wait {
            Some(wait) => self.condition(type_, false, wait.clone()),
            None => self.condition(type_, true, Wait::new(reason, message)),
        };
        let refusal = refusal.map(|refusal| Wait::new(&refusal.reason, &refusal.message));
        let mut conditions =
            vec![condition(ACCEPTED, refusal.as_ref(), "Applied", "the spec is applied")];
        if let Some(ConfigSpread { counts, wait }) = config {
            let message = format!(
                "all pods current: {} of {} run the current config",
                counts.current_pods, counts.pods
            );
            conditions.push(condition(CONFIG_CURRENT, wait.as_ref(), "AllPodsCurrent", &message));
        }
        let wait = refusal
            .as_ref()
            .or(progress.wait.as_ref())
            .or(config.and_then(|config| config.wait.as_ref()));
        let message = format!(
            "{} of {} pods are up to date and available",
            progress.available, progress.desired
        );
        conditions.push(condition(READY, wait, "Available", &message));
        conditions
    }
}

/// The Events for the conditions whose change deserves one.
pub fn events(owner: &Owner, last: &[Condition], next: &[Condition]) -> Vec<Write> {
    let level = |condition: &Condition| {
        let before = find(last, &condition.type_);
        let new_reason = before.is_none_or(|before| before.reason != condition.reason);
        let new_message = before.is_none_or(|before| before.message != condition.message);
        match (condition.type_.as_str(), condition.status == "True") {
            (ACCEPTED, false) => new_message.then_some(Level::Warning),
            (CONFIG_CURRENT, false) => {
                (new_reason && condition.reason != "Reloading").then_some(Level::Warning)
            }
            (READY, true) => new_reason.then_some(Level::Normal),
            _ => None,
        }
    };
    let event = |condition: &Condition| {
        let Condition { reason, message, .. } = condition.clone();
        Some(owner.write(Action::Event(level(condition)?, reason, message)))
    };
    next.iter().filter_map(event).collect()
}

/// The conditions in a status.
pub fn in_status(status: &Value) -> Vec<Condition> {
    Vec::deserialize(&status["conditions"]).unwrap_or_default()
}

/// The condition of this type.
pub fn find<'a>(conditions: &'a [Condition], type_: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.type_ == type_)
}
