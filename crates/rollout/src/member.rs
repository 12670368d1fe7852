//! A set with its members.

use crate::{AsReplica, Pod, Seconds, Set, census::Census};

/// One set of a group, and the members that it owns.
#[derive(Clone, Debug, PartialEq)]
pub struct Member<M = Pod> {
    /// The StatefulSet.
    pub set: Set,
    /// Its pods, in any order.
    pub pods: Vec<M>,
}

impl<M: AsReplica> Member<M> {
    pub(crate) fn census(&self, now: Seconds) -> Census<'_> {
        let members = self.pods.iter().map(|member| member.as_replica(&self.set, now));
        Census::new(&self.set, members.collect(), now)
    }

    /// The next instant at which time alone may change a decision or a report.
    pub fn next_deadline(&self, now: Seconds) -> Option<Seconds> {
        self.census(now).next_deadline()
    }
}

impl Member<Pod> {
    /// The pods whose [`gate`](Pod::gate) the next decision may need, if the policy has one.
    pub fn awaiting_gate(&self) -> impl Iterator<Item = &Pod> {
        let set = &self.set;
        let is_rolling = !set.has_ended(self.pods.iter().map(|pod| pod.revision.as_str()));
        self.pods.iter().filter(move |pod| {
            is_rolling
                && set.ordinals.contains(&pod.ordinal)
                && pod.revision == set.update_revision
                && pod.ready_since.is_some()
        })
    }
}
