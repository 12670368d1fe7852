//! The waits that let a pod be replaced without a lost request.

use portwarden_workload::{Mode, Strategy};

use super::Component;
use crate::context::Context;

const KUBERNETES_GRACE_SECONDS: i64 = 30;
/// Time for clients to find a new pod, before the next one goes.
const MIN_READY_SECONDS: i32 = 10;

impl Component {
    pub(super) fn grace_seconds(&self) -> Option<i64> {
        self.common.pod.termination_grace_period_seconds.or(self.program.stopping.grace)
    }

    /// How long the program goes on serving after its pod is deleted.
    pub(super) fn pre_stop_seconds(&self, context: &mut Context) -> Option<u32> {
        let grace = self.grace_seconds().unwrap_or(KUBERNETES_GRACE_SECONDS);
        let Some(seconds) = self.common.pre_stop_sleep_seconds else {
            let usual = self.program.stopping;
            let is_off =
                context.observed.defaults.get("VM_ENABLE_DEFAULT_PRESTOP_HOOK") == Some("false");
            let fits = i64::from(usual.delay + usual.shutdown) <= grace;
            return (fits && !is_off).then_some(usual.delay);
        };
        if seconds > 0 && i64::from(seconds) >= grace {
            let message = format!("a sleep of {seconds} s uses up the grace period of {grace} s");
            let field = format!("{}/preStopSleepSeconds", self.field);
            context.invalid(field, message, "raise terminationGracePeriodSeconds");
        }
        (seconds > 0).then_some(seconds)
    }

    /// It has a default wherever pods stand in for each other during a rollout.
    pub(super) fn min_ready_seconds(&self) -> Option<i32> {
        let take_turns = self.mode != Mode::DaemonSet
            && self.rollout.strategy != Some(Strategy::Recreate)
            && (self.replicas() > 1 || self.autoscaler.is_some());
        self.common.min_ready_seconds.or(take_turns.then_some(MIN_READY_SECONDS))
    }
}
