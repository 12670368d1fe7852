//! The conditions that every resource has. The same facts always give the same conditions.

use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{Condition, Time},
    jiff::Timestamp,
};

use super::{
    owner::Owner,
    progress::{ConfigSpread, Progress, Wait},
    refusal::Refusal,
};
use crate::events::{Events, Level};

pub(super) const ACCEPTED: &str = "Accepted";
const CONFIG_CURRENT: &str = "ConfigCurrent";
pub(super) const READY: &str = "Ready";
const MAX_MESSAGE_BYTES: usize = 8192;

/// Makes the conditions that follow `last`.
pub(super) struct Succession<'a> {
    pub last: &'a [Condition],
    pub generation: Option<i64>,
    pub now: Timestamp,
}

impl Succession<'_> {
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
        let condition = |type_, wait: Option<&Wait>, reason, message: String| {
            self.condition(
                type_,
                wait.is_none(),
                wait.cloned().unwrap_or_else(|| Wait::new(reason, message)),
            )
        };
        let refusal = refusal.map(|refusal| Wait::new(&refusal.reason, &refusal.message));
        let mut conditions = vec![condition(
            ACCEPTED,
            refusal.as_ref(),
            "Applied",
            "the spec is applied".to_owned(),
        )];
        if let Some(ConfigSpread { counts, wait }) = config {
            let message = format!(
                "all pods current: {} of {} run the current config",
                counts.current_pods, counts.pods
            );
            conditions.push(condition(CONFIG_CURRENT, wait.as_ref(), "AllPodsCurrent", message));
        }
        let wait = refusal
            .as_ref()
            .or(progress.wait.as_ref())
            .or(config.and_then(|config| config.wait.as_ref()));
        let message = format!(
            "{} of {} pods are up to date and available",
            progress.available, progress.desired
        );
        conditions.push(condition(READY, wait, "Available", message));
        conditions
    }
}

/// The conditions whose change deserves an Event.
pub(super) fn news<'a>(last: &[Condition], next: &'a [Condition]) -> Vec<(Level, &'a Condition)> {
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
    next.iter().filter_map(|condition| Some((level(condition)?, condition))).collect()
}

pub(super) async fn announce(
    events: &Events,
    owner: &Owner<'_>,
    last: &[Condition],
    next: &[Condition],
) {
    for (level, condition) in news(last, next) {
        events.publish(owner.regarding(), level, &condition.reason, &condition.message).await;
    }
}

pub(super) fn is_true(conditions: &[Condition], type_: &str) -> bool {
    find(conditions, type_).is_some_and(|condition| condition.status == "True")
}

pub(super) fn find<'a>(conditions: &'a [Condition], type_: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.type_ == type_)
}
