//! Which members count against the budget.

use crate::{Down, Policy, Replica, Seconds, Set, Wait, time::end_of};

/// How long a member that came back with an unwanted revision holds its set, so that it is not replaced in a tight loop.
pub(crate) const UNWANTED_HOLD_SECONDS: u32 = 10;

/// A set's members at one instant.
pub(crate) struct Census<'a> {
    pub set: &'a Set,
    pub policy: &'a Policy,
    pub now: Seconds,
    pub has_ended: bool,
    members: Vec<Replica<'a>>,
}

impl<'a> Census<'a> {
    pub fn new(set: &'a Set, members: Vec<Replica<'a>>, now: Seconds) -> Self {
        let has_ended = set.has_ended(members.iter().map(|member| member.revision));
        Self { set, policy: set.policy_or_default(), now, has_ended, members }
    }

    /// The members that the spec asks for.
    pub fn replicas(&self) -> impl Iterator<Item = &Replica<'a>> {
        self.members.iter().filter(|member| self.is_wanted(member))
    }

    /// The members that are left over from scaling down.
    pub fn surplus(&self) -> impl Iterator<Item = &Replica<'a>> {
        self.members.iter().filter(|member| !self.is_wanted(member))
    }

    /// The members that have to be replaced, and are not already terminating.
    pub fn outdated(&self) -> impl Iterator<Item = &Replica<'a>> {
        self.members
            .iter()
            .filter(|member| !self.is_updated(member) && member.termination.is_none())
    }

    /// The replicas that have the new revision.
    pub fn updated(&self) -> impl Iterator<Item = &Replica<'a>> {
        self.replicas().filter(|replica| self.is_updated(replica))
    }

    pub fn updated_and_up(&self) -> impl Iterator<Item = &Replica<'a>> {
        self.updated().filter(|replica| self.why_down(replica).is_none())
    }

    /// The replicas that exist and use a share of the budget.
    pub fn down(&self) -> impl Iterator<Item = &Replica<'a>> {
        self.replicas().filter(|replica| self.why_down(replica).is_some())
    }

    /// How many replicas do not exist.
    pub fn missing(&self) -> usize {
        self.set.ordinals.len().saturating_sub(self.replicas().count())
    }

    /// How many replicas may be down.
    pub fn budget(&self) -> usize {
        self.policy.max_unavailable.of(self.set.replicas()) as usize
    }

    pub fn is_wanted(&self, member: &Replica) -> bool {
        self.set.ordinals.contains(&member.ordinal)
    }

    pub fn is_updated(&self, member: &Replica) -> bool {
        member.revision == self.set.update_revision
    }

    pub fn why_down<'r>(&self, replica: &'r Replica) -> Option<&'r Down> {
        let must_recover = !self.has_ended && self.is_updated(replica);
        let recovering = replica.has_recovered.as_ref().err().filter(|_| must_recover);
        replica.availability.as_ref().err().or(recovering)
    }

    /// Whether its outage began before this generation was first seen.
    pub fn failed_before_the_change(&self, member: &Replica) -> bool {
        member.outage.is_some_and(|outage| self.set.is_before_the_change(outage.since, self.now))
    }

    /// Waits for the one of `replicas` that is down for the most telling reason, if any is down.
    pub fn none_is_down<'r>(
        &self,
        replicas: impl Iterator<Item = &'r Replica<'r>>,
    ) -> Result<(), Wait> {
        let down = replicas.filter_map(|replica| Some((self.why_down(replica)?, replica)));
        match down.min_by_key(|(why, replica)| (*why, replica.ordinal)) {
            Some((why, replica)) => Err(Wait::PodDown { pod: replica.name(), why: why.clone() }),
            None => Ok(()),
        }
    }

    /// Waits for the lowest replica that does not exist.
    pub fn none_is_missing(&self) -> Result<(), Wait> {
        if self.missing() == 0 {
            return Ok(());
        }
        let is_missing =
            |ordinal: &u32| self.members.iter().all(|member| member.ordinal != *ordinal);
        let Some(ordinal) = self.set.ordinals.clone().find(is_missing) else { return Ok(()) };
        Err(Wait::PodDown { pod: format!("{}-{ordinal}", self.set.name), why: Down::Missing })
    }

    pub fn all_are_up(&self) -> Result<(), Wait> {
        self.none_is_down(self.replicas())?;
        self.none_is_missing()
    }

    pub fn next_deadline(&self) -> Option<Seconds> {
        let policy = self.set.policy.as_ref().ok()?;
        let report = self.set.report.as_ref();
        let stall = report.map(|report| report.stalls_at(policy, self.set.min_ready_seconds));
        let of_member = |member: &Replica| {
            [member.changes_at, Some(end_of(member.created, UNWANTED_HOLD_SECONDS))]
        };
        let deadlines = self.members.iter().flat_map(of_member).chain([stall]);
        deadlines.flatten().filter(|instant| *instant > self.now).min()
    }
}
