//! The whole pipeline, for one run over a set of objects.

use portwarden_manifest::Object;
use portwarden_model::Finding;

use crate::{Settings, Unknown, extract, facts::Fact, rules, store::Store, world::World};

/// The facts of a set of objects that go to one cluster. No document is kept.
#[derive(Debug, Default)]
pub struct Facts {
    pub(crate) store: Store,
}

impl Facts {
    /// Reads the objects. Of two with one kind, namespace and name the later counts, as with `kubectl apply`.
    pub fn gather<'a>(objects: impl IntoIterator<Item = &'a Object>, settings: &Settings) -> Self {
        let objects: Vec<_> = objects.into_iter().collect();
        let mut store = Store::default();
        for entry in extract::entries(&objects, settings) {
            store.insert(entry);
        }
        Self { store }
    }

    /// Every fault, ordered by the place to change.
    pub fn findings(&self, settings: &Settings) -> Vec<Finding> {
        let world = World::of(&self.store);
        let scope = rules::Scope::whole(&world, settings);
        rules::dedup(rules::run(&scope))
    }

    /// The values that could not be read, and about which the rules are therefore silent.
    pub fn unknowns(&self) -> impl Iterator<Item = &Unknown> {
        self.store.entries().flat_map(|entry| &entry.unknowns)
    }

    /// Whether anything here takes a host port or a node port.
    pub fn claims_shared_ports(&self) -> bool {
        self.store.entries().any(|entry| match &entry.fact {
            Fact::Pods(pods) => pods.host_claims().next().is_some(),
            Fact::Service(service) => service.node_ports().next().is_some(),
            _ => false,
        })
    }
}
