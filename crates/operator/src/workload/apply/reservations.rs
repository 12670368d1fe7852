//! Lets one resource at a time look at a name and take it.
//!
//! The API server gives each name to one writer. But two resources that want the same two names could get one each.

use std::collections::HashSet;

use portwarden_model::ObjectRef;
use tokio::sync::watch;

#[derive(Clone, Default)]
pub(in crate::workload) struct Reservations(watch::Sender<HashSet<ObjectRef>>);

/// Holds its names until dropped.
pub(in crate::workload) struct Reservation<'a> {
    all: &'a Reservations,
    names: HashSet<ObjectRef>,
}

impl Reservations {
    /// Waits until all of `names` are free, and takes them at once.
    pub async fn reserve(&self, names: HashSet<ObjectRef>) -> Reservation<'_> {
        let take = |held: &mut HashSet<ObjectRef>| {
            let are_free = held.is_disjoint(&names);
            if are_free {
                held.extend(names.iter().cloned());
            }
            are_free
        };
        let mut changes = self.0.subscribe();
        while !self.0.send_if_modified(take) {
            // The sender is alive, as it is our own.
            let _ = changes.changed().await;
        }
        Reservation { all: self, names }
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.all.0.send_modify(|held| held.retain(|name| !self.names.contains(name)));
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn names_are_taken_all_at_once_or_not_at_all() {
        let all = Reservations::default();
        let reserve = |names: &[&str]| {
            all.reserve(names.iter().map(|name| ObjectRef::new("Service", None, name)).collect())
        };
        let first = reserve(&["a"]).now_or_never();
        let mut second = Box::pin(reserve(&["a", "b"]));
        assert!(first.is_some() && (&mut second).now_or_never().is_none());
        assert!(reserve(&["b"]).now_or_never().is_some());
        drop(first);
        assert!(second.now_or_never().is_some());
    }
}
