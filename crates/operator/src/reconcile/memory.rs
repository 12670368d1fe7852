//! What the reconciler keeps between reconciles. Watches rebuild all of it after a restart.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use portwarden_model::ObjectRef;
use portwarden_plan::Watched;
use portwarden_product::{Assumptions, Product, Table};

use super::queue::Queue;

pub(super) struct Memory {
    pub queue: Queue,
    pub watched: Watched,
    pub inputs: Inputs,
    /// By name.
    pub products: BTreeMap<&'static str, Box<dyn Product>>,
}

impl Memory {
    pub fn new(tables: impl Iterator<Item = &'static Table>, assumptions: &Assumptions) -> Self {
        Self {
            queue: Queue::default(),
            watched: Watched::default(),
            inputs: Inputs::default(),
            products: tables.map(|table| (table.name, (table.new)(assumptions))).collect(),
        }
    }

    /// Forgets a resource that is gone, and returns the one whose turn it is now.
    pub fn forget(&mut self, resource: &ObjectRef) -> Option<ObjectRef> {
        self.inputs.set(resource, BTreeSet::new());
        self.watched.recorded.remove(resource);
        self.queue.remove(resource)
    }
}

/// Which resource reads which ConfigMaps and Secrets.
#[derive(Default)]
pub(super) struct Inputs {
    by_reader: HashMap<ObjectRef, BTreeSet<ObjectRef>>,
    by_input: HashMap<ObjectRef, BTreeSet<ObjectRef>>,
}

impl Inputs {
    pub fn of(&self, reader: &ObjectRef) -> BTreeSet<ObjectRef> {
        self.by_reader.get(reader).cloned().unwrap_or_default()
    }

    pub fn readers_of(&self, input: &ObjectRef) -> BTreeSet<ObjectRef> {
        self.by_input.get(input).cloned().unwrap_or_default()
    }

    pub fn add(&mut self, reader: &ObjectRef, inputs: BTreeSet<ObjectRef>) {
        for input in inputs {
            self.by_input.entry(input.clone()).or_default().insert(reader.clone());
            self.by_reader.entry(reader.clone()).or_default().insert(input);
        }
    }

    pub fn set(&mut self, reader: &ObjectRef, inputs: BTreeSet<ObjectRef>) {
        for input in self.by_reader.remove(reader).into_iter().flatten() {
            let readers = self.by_input.get_mut(&input);
            if readers.is_some_and(|readers| readers.remove(reader) && readers.is_empty()) {
                self.by_input.remove(&input);
            }
        }
        self.add(reader, inputs);
    }
}
