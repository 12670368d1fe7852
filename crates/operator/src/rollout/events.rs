//! The Events of a rollout, on its StatefulSet.

use portwarden_model::ObjectRef;
use portwarden_rollout::{Report, State, Target};

use super::tracked::Tracked;
use crate::context::Context;
use crate::events::{Level, regarding};

#[derive(Clone, Copy, Debug)]
pub enum Takedown {
    Evict,
    Delete,
}

impl Takedown {
    pub fn word(self) -> &'static str {
        match self {
            Self::Evict => "evict",
            Self::Delete => "delete",
        }
    }
}

pub async fn takedown(context: &Context, set: &Tracked, how: Takedown, pod: &Target) {
    let (reason, did) = match how {
        Takedown::Evict => ("PodEvicted", "evicted pod"),
        Takedown::Delete => ("BrokenPodDeleted", "deleted broken pod"),
    };
    let note = format!("{did} {} to give it revision {}", pod.name, set.set.update_revision);
    publish(context, set, Level::Normal, reason, &note).await;
}

pub async fn report(context: &Context, set: &Tracked, report: &Report) {
    let level = match (report.state, report.reason.as_str()) {
        (State::Stalled, _) | (_, "UnwantedRevision" | "PodRestarted" | "TakedownRefused") => {
            Level::Warning
        }
        // Every rollout goes through these.
        (_, "PodUnavailable" | "StaleStatus" | "Starting") => return,
        _ => Level::Normal,
    };
    publish(context, set, level, &report.reason, &report.message).await;
}

async fn publish(context: &Context, set: &Tracked, level: Level, reason: &str, message: &str) {
    let name = ObjectRef::new("StatefulSet", Some(&set.group.namespace), &set.set.name);
    let regarding = regarding("apps/v1", &name, Some(set.uid.clone()));
    context.publish(regarding, level, reason, message).await;
}
