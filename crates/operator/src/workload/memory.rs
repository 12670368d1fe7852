//! What the controller keeps between reconciles. Watches rebuild all of it after a restart.
//!
//! A method that returns keys returns the `Workload`s to reconcile.

use std::collections::{BTreeSet, HashMap};

use portwarden_model::ObjectRef;
use portwarden_reloader::report::Report;
use portwarden_workload::Input;

use super::queue::Queue;
use crate::watch::Key;

#[derive(Default)]
pub(super) struct Memory {
    pub queue: Queue,
    pub children: Owned<ObjectRef, Child>,
    pub pods: Owned<Key, PodState>,
    inputs: HashMap<Key, BTreeSet<Input>>,
    readers: HashMap<(String, Input), BTreeSet<Key>>,
}

/// An object that a `Workload` controls.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Child {
    pub uid: String,
    pub owner_uid: String,
}

/// A live pod of a `Workload`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct PodState {
    pub uid: String,
    pub report: Option<Report>,
    pub trouble: Option<String>,
}

impl Memory {
    pub fn set_inputs(&mut self, workload: &Key, inputs: BTreeSet<Input>) {
        for input in self.inputs.remove(workload).into_iter().flatten() {
            let place = (workload.namespace.clone(), input);
            if let Some(readers) = self.readers.get_mut(&place)
                && readers.remove(workload)
                && readers.is_empty()
            {
                self.readers.remove(&place);
            }
        }
        for input in &inputs {
            self.readers
                .entry((workload.namespace.clone(), input.clone()))
                .or_default()
                .insert(workload.clone());
        }
        if !inputs.is_empty() {
            self.inputs.insert(workload.clone(), inputs);
        }
    }

    pub fn readers_of(&self, namespace: String, input: Input) -> BTreeSet<Key> {
        self.readers.get(&(namespace, input)).cloned().unwrap_or_default()
    }

    pub fn forget(&mut self, workload: &Key) -> Option<Key> {
        self.set_inputs(workload, BTreeSet::new());
        self.queue.remove(workload)
    }
}

/// Values that each belong to a `Workload`, found by their own name or by that `Workload`.
pub(super) struct Owned<N, V> {
    values: HashMap<N, (Key, V)>,
    by_workload: HashMap<Key, BTreeSet<N>>,
}

impl<N, V> Default for Owned<N, V> {
    fn default() -> Self {
        Self { values: HashMap::new(), by_workload: HashMap::new() }
    }
}

impl<N: Clone + Ord + std::hash::Hash, V> Owned<N, V> {
    /// Sets or removes a value, and returns the `Workload`s that had it and have it.
    pub fn set(&mut self, name: &N, value: Option<(Key, V)>) -> Vec<Key> {
        let mut concerned = Vec::new();
        if let Some((workload, _)) = self.values.remove(name) {
            if self
                .by_workload
                .get_mut(&workload)
                .is_some_and(|names| names.remove(name) && names.is_empty())
            {
                self.by_workload.remove(&workload);
            }
            concerned.push(workload);
        }
        if let Some((workload, value)) = value {
            self.by_workload.entry(workload.clone()).or_default().insert(name.clone());
            self.values.insert(name.clone(), (workload.clone(), value));
            concerned.push(workload);
        }
        concerned
    }

    pub fn get(&self, name: &N) -> Option<&(Key, V)> {
        self.values.get(name)
    }

    pub fn of(&self, workload: &Key) -> impl Iterator<Item = (&N, &V)> + use<'_, N, V> {
        let names = self.by_workload.get(workload).into_iter().flatten();
        names.filter_map(|name| Some((name, &self.values.get(name)?.1)))
    }
}
