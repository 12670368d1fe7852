//! Whose turn it is to claim host ports: between two new claims the older resource wins, then the name.
//!
//! A new claim waits until every older resource has been judged as it now stands.

use std::collections::{BTreeSet, HashMap};

use k8s_openapi::jiff::Timestamp;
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
    losers: BTreeSet<Rank>,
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
            self.remove(key);
            self.unjudged.insert(rank.clone());
            self.entries.insert(key.clone(), Entry { rank, generation, failures: 0 });
        }
    }

    /// Forgets a resource, and returns the one whose turn it is now.
    pub fn remove(&mut self, key: &ObjectRef) -> Option<ObjectRef> {
        let Entry { rank, .. } = self.entries.remove(key)?;
        self.losers.remove(&rank);
        self.step_aside(&rank)
    }

    /// Whether an older resource is still to be judged. If so, `key` is woken when its turn comes.
    pub fn must_wait(&mut self, key: &ObjectRef) -> bool {
        let Some(Entry { rank, .. }) = self.entries.get(key) else { return false };
        let waits = self.unjudged.first().is_some_and(|oldest| oldest < rank);
        if waits {
            self.waiting.insert(rank.clone());
        }
        waits
    }

    pub fn unjudged(&self) -> impl Iterator<Item = &ObjectRef> {
        self.unjudged.iter().map(|(_, _, key)| key)
    }

    /// Marks a refusal that others may lift. The inventory must not change between the verdict and this.
    pub fn lost(&mut self, key: &ObjectRef) {
        self.losers.extend(self.entries.get(key).map(|entry| entry.rank.clone()));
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
        (failures, if failures >= PATIENCE { self.step_aside(&rank) } else { None })
    }

    /// Whether one more failure would cost a resource its turn.
    pub fn keeps_failing(&self, key: &ObjectRef) -> bool {
        self.entries.get(key).is_some_and(|entry| entry.failures >= PATIENCE - 1)
    }

    /// Puts the losers back in line, because a port may have come free.
    pub fn reopen(&mut self) -> Vec<ObjectRef> {
        let keys = self.losers.iter().map(key_of).collect();
        self.unjudged.append(&mut self.losers);
        keys
    }

    fn step_aside(&mut self, rank: &Rank) -> Option<ObjectRef> {
        self.unjudged.remove(rank);
        self.waiting.remove(rank);
        let next = self.waiting.first()?;
        self.unjudged.first().is_none_or(|oldest| oldest >= next).then(|| key_of(next))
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
    fn when_the_holder_leaves_the_oldest_loser_goes_first() {
        let mut queue = queue(&[("old", 1), ("new", 2)]);
        for name in ["old", "new"] {
            queue.lost(&key(name));
            queue.judged(&key(name), 1);
        }
        assert_eq!(queue.reopen(), [key("old"), key("new")]);
        assert!(queue.must_wait(&key("new")));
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
