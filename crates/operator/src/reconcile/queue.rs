//! Whose turn it is to claim host ports: between two new claims the older resource wins, then the name.
//!
//! A new claim waits until every older resource has been judged as it now stands, and after a restart until every
//! accepted resource holds its ports again.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use k8s_openapi::jiff::Timestamp;
use portwarden_engine::{Claims, Dependencies, Touched};
use portwarden_model::ObjectRef;

/// After so many failures in a row, a resource no longer holds up younger ones.
const PATIENCE: u32 = 3;

type Rank = (Timestamp, String, ObjectRef);

#[derive(Default)]
pub(super) struct Queue {
    entries: HashMap<ObjectRef, Entry>,
    /// Those whose current spec has not been judged against the current holders.
    unjudged: BTreeSet<Rank>,
    /// Those that gave way to an older one.
    waiting: BTreeSet<Rank>,
    /// Those that were refused for something that others may change.
    losers: BTreeMap<Rank, Vec<Dependencies>>,
    /// Those whose record holds ports, and has not been read yet.
    unrestored: HashSet<ObjectRef>,
    /// The ports that each was granted. Asking for the same again is no new claim.
    granted: HashMap<ObjectRef, Claims>,
    /// The names of the objects that each running reconcile may write, and who waits for them.
    reserved: HashMap<ObjectRef, (HashSet<ObjectRef>, Vec<ObjectRef>)>,
}

struct Entry {
    rank: Rank,
    generation: i64,
    failures: u32,
}

fn key_of((_, _, key): &Rank) -> ObjectRef {
    key.clone()
}

impl Queue {
    pub fn keys(&self) -> Vec<ObjectRef> {
        self.entries.keys().cloned().collect()
    }

    pub fn contains(&self, key: &ObjectRef) -> bool {
        self.entries.contains_key(key)
    }

    /// Notes a resource as the watch shows it.
    pub fn seen(&mut self, key: &ObjectRef, created: Timestamp, generation: i64) {
        let rank = (created, key.name.clone(), key.clone());
        if self
            .entries
            .get(key)
            .is_none_or(|entry| entry.rank != rank || entry.generation != generation)
        {
            self.leave(key);
            self.unjudged.insert(rank.clone());
            self.entries.insert(key.clone(), Entry { rank, generation, failures: 0 });
        }
    }

    /// Forgets a resource, and returns the one whose turn it is now.
    pub fn remove(&mut self, key: &ObjectRef) -> Option<ObjectRef> {
        self.granted.remove(key);
        self.unrestored.remove(key);
        self.leave(key)
    }

    fn leave(&mut self, key: &ObjectRef) -> Option<ObjectRef> {
        let Entry { rank, .. } = self.entries.remove(key)?;
        self.losers.remove(&rank);
        self.step_aside(&rank)
    }

    /// Whether a new claim must wait. If so, `key` is woken when its turn comes.
    pub fn must_wait(&mut self, key: &ObjectRef) -> bool {
        let Some(Entry { rank, .. }) = self.entries.get(key) else { return false };
        let waits = !self.is_turn_of(rank);
        if waits {
            self.waiting.insert(rank.clone());
        }
        waits
    }

    /// Notes that the record of a resource holds ports.
    pub fn expect_claims(&mut self, key: &ObjectRef) {
        if !self.granted.contains_key(key) {
            self.unrestored.insert(key.clone());
        }
    }

    pub fn is_unrestored(&self, key: &ObjectRef) -> bool {
        self.unrestored.contains(key)
    }

    /// Whether `claims` ask for something that `key` does not hold yet.
    pub fn is_new_claim(&self, key: &ObjectRef, claims: &Claims) -> bool {
        !claims.is_empty() && self.granted.get(key) != Some(claims)
    }

    /// Notes what a resource holds now, and returns the one whose turn that makes it.
    pub fn grant(&mut self, key: &ObjectRef, claims: &Claims) -> Option<ObjectRef> {
        if claims.is_empty() {
            self.granted.remove(key);
        } else {
            self.granted.insert(key.clone(), claims.clone());
        }
        self.unrestored.remove(key).then(|| self.next()).flatten()
    }

    /// Notes what could lift the refusals of a resource. The cluster must not change between its verdict and this.
    pub fn lost(&mut self, key: &ObjectRef, refusals: Vec<Dependencies>) {
        let Some(Entry { rank, .. }) = self.entries.get(key) else { return };
        if refusals.is_empty() {
            self.losers.remove(rank);
        } else {
            self.losers.insert(rank.clone(), refusals);
        }
    }

    /// Takes all of `names` for one reconcile, or none. The API server gives each name to one writer, but two resources
    /// that want the same two names could get one each.
    pub fn reserve(&mut self, key: &ObjectRef, names: HashSet<ObjectRef>) -> bool {
        let mut others = self.reserved.iter_mut().filter(|(holder, _)| *holder != key);
        if let Some((_, (_, waiting))) = others.find(|(_, (held, _))| !held.is_disjoint(&names)) {
            waiting.push(key.clone());
            return false;
        }
        self.reserved.entry(key.clone()).or_default().0 = names;
        true
    }

    /// Frees the names of a reconcile that has ended, and returns those who waited for them.
    pub fn unreserve(&mut self, key: &ObjectRef) -> Vec<ObjectRef> {
        self.reserved.remove(key).unwrap_or_default().1
    }

    /// Ends the turn of a resource that was read at `generation`, and returns the next.
    pub fn judged(&mut self, key: &ObjectRef, generation: i64) -> Option<ObjectRef> {
        let entry = self.entries.get_mut(key).filter(|entry| entry.generation <= generation)?;
        entry.failures = 0;
        let rank = entry.rank.clone();
        self.step_aside(&rank)
    }

    /// Counts a failed reconcile. Returns the failures in a row, and the one whose turn it is now.
    pub fn failed(&mut self, key: &ObjectRef) -> (u32, Option<ObjectRef>) {
        let Some(entry) = self.entries.get_mut(key) else { return (PATIENCE * 2, None) };
        entry.failures = entry.failures.saturating_add(1);
        let (failures, rank) = (entry.failures, entry.rank.clone());
        if failures < PATIENCE {
            return (failures, None);
        }
        self.unrestored.remove(key);
        (failures, self.step_aside(&rank))
    }

    /// Whether one more failure would cost a resource its turn.
    pub fn keeps_failing(&self, key: &ObjectRef) -> bool {
        self.entries.get(key).is_some_and(|entry| entry.failures >= PATIENCE - 1)
    }

    /// Puts back in line the losers whose refusal may be lifted now.
    pub fn reopen(&mut self, touched: &Touched) -> Vec<ObjectRef> {
        let lifted = self
            .losers
            .extract_if(.., |_, refusals| refusals.iter().any(|refusal| touched.may_lift(refusal)));
        let lifted: Vec<_> = lifted.map(|(rank, _)| rank).collect();
        let keys = lifted.iter().map(key_of).collect();
        self.unjudged.extend(lifted);
        keys
    }

    /// The same for all, as under new settings. Returns every resource.
    pub fn reopen_all(&mut self) -> Vec<ObjectRef> {
        self.unjudged.extend(std::mem::take(&mut self.losers).into_keys());
        self.keys()
    }

    fn step_aside(&mut self, rank: &Rank) -> Option<ObjectRef> {
        self.unjudged.remove(rank);
        self.waiting.remove(rank);
        self.next()
    }

    fn next(&self) -> Option<ObjectRef> {
        self.waiting.first().filter(|rank| self.is_turn_of(rank)).map(key_of)
    }

    fn is_turn_of(&self, rank: &Rank) -> bool {
        self.unjudged.first().is_none_or(|oldest| oldest >= rank)
            && !self.unrestored.iter().any(|key| self.contains(key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn queue(workloads: &[(&str, i64)]) -> Queue {
        let mut queue = Queue::default();
        for (name, second) in workloads {
            queue.seen(&key(name), Timestamp::from_second(*second).unwrap(), 1);
        }
        queue
    }

    fn key(name: &str) -> ObjectRef {
        ObjectRef::new("Workload", Some("default"), name)
    }

    #[test]
    fn turns_go_by_age_then_name() {
        let mut queue = queue(&[("b", 2), ("a", 2), ("old", 1)]);
        assert_eq!(["b", "a", "old"].map(|name| queue.must_wait(&key(name))), [true, true, false]);
        assert_eq!(queue.judged(&key("old"), 1), Some(key("a")));
        assert!(queue.must_wait(&key("b")));
        assert_eq!(queue.judged(&key("a"), 1), Some(key("b")));
        assert!(!queue.must_wait(&key("b")));
    }

    #[test]
    fn a_verdict_on_an_outdated_spec_does_not_end_the_turn() {
        let mut queue = queue(&[("old", 1), ("new", 2)]);
        queue.seen(&key("old"), Timestamp::from_second(1).unwrap(), 2);
        queue.judged(&key("old"), 1);
        assert!(queue.must_wait(&key("new")));
    }

    #[test]
    fn after_a_restart_even_the_oldest_waits_until_the_others_hold_their_ports_again() {
        let mut queue = queue(&[("old", 1), ("new", 2)]);
        queue.expect_claims(&key("new"));
        queue.expect_claims(&key("deleted"));
        assert!(queue.must_wait(&key("old")));
        assert_eq!(queue.grant(&key("new"), &Claims::default()), Some(key("old")));
        assert!(!queue.must_wait(&key("old")));
    }

    #[test]
    fn two_reconciles_never_share_a_name() {
        let mut queue = Queue::default();
        let names = |names: &[&str]| names.iter().copied().map(key).collect();
        assert!(queue.reserve(&key("a"), names(&["x", "y"])));
        assert!(!queue.reserve(&key("b"), names(&["y", "z"])));
        assert!(queue.reserve(&key("c"), names(&["z"])));
        assert_eq!(queue.unreserve(&key("a")), [key("b")]);
    }

    #[test]
    fn one_that_keeps_failing_or_is_deleted_gives_way() {
        let mut queue = queue(&[("failing", 1), ("deleted", 2), ("new", 3)]);
        for _ in 0..PATIENCE {
            assert!(queue.must_wait(&key("deleted")));
            queue.failed(&key("failing"));
        }
        assert!(!queue.must_wait(&key("deleted")));
        assert!(queue.must_wait(&key("new")));
        assert_eq!(queue.remove(&key("deleted")), Some(key("new")));
    }
}
