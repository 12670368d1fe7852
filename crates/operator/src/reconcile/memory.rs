//! What the reconciler keeps between reconciles. Watches rebuild all of it after a restart.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use portwarden_model::ObjectRef;
use portwarden_plan::{Links, Watched};
use portwarden_product::{Assumptions, Product, Table};

use super::queue::Queue;

#[derive(Default)]
pub(super) struct Memory {
    pub queue: Queue,
    pub watched: Watched,
    pub inputs: Inputs,
    /// By name.
    pub products: BTreeMap<&'static str, Box<dyn Product>>,
}

impl Memory {
    pub fn new(tables: impl Iterator<Item = &'static Table>, assumptions: &Assumptions) -> Self {
        let products = tables.map(|table| (table.name, (table.new)(assumptions))).collect();
        Self { products, ..Self::default() }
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
    by_input: Links,
}

impl Inputs {
    pub fn of(&self, reader: &ObjectRef) -> BTreeSet<ObjectRef> {
        self.by_reader.get(reader).cloned().unwrap_or_default()
    }

    pub fn readers_of(&self, input: &ObjectRef) -> Vec<ObjectRef> {
        self.by_input.of(input).to_vec()
    }

    pub fn add(&mut self, reader: &ObjectRef, inputs: BTreeSet<ObjectRef>) {
        for input in inputs {
            self.by_input.insert(input.clone(), reader);
            self.by_reader.entry(reader.clone()).or_default().insert(input);
        }
    }

    pub fn set(&mut self, reader: &ObjectRef, inputs: BTreeSet<ObjectRef>) {
        for input in self.by_reader.remove(reader).into_iter().flatten() {
            self.by_input.remove(&input, reader);
        }
        self.add(reader, inputs);
    }
}
