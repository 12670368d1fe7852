//! What the controller keeps between reconciles. Watches rebuild all of it after a restart.
//!
//! A method that returns references returns the resources to reconcile.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    hash::Hash,
};

use k8s_openapi::{api::core::v1::NodeAddress, jiff::Timestamp};
use portwarden_model::{ObjectRef, Socket};
use portwarden_reloader::report::{Report, ReportKey};
use portwarden_workload::{Input, Replica};

use super::{
    apply::reservations::Reservations, queue::Queue, tether::Tethered,
    watches::failed_creates::FailedCreate,
};
use crate::{kinds, watch::Key};

/// A ConfigMap or Secret, and its namespace.
pub(super) type Place = (String, Input);

#[derive(Default)]
pub(super) struct Memory {
    pub queue: Queue,
    pub reservations: Reservations,
    /// By the resource that controls them.
    pub children: Owned<ObjectRef, ObjectRef, Child>,
    /// By the `Workload` in their label, which may be a lowered one.
    pub pods: Owned<Key, Key, PodState>,
    /// By the Secret that holds them.
    pub report_keys: HashMap<Key, ReportKey>,
    /// By the resource that they are tethered to.
    pub tethered: Owned<ObjectRef, ObjectRef, Tethered>,
    /// The Events, by the controller that they are about.
    pub failed_creates: Owned<ObjectRef, Key, FailedCreate>,
    /// The digest of the record that was last saved for a resource.
    pub recorded: HashMap<ObjectRef, String>,
    /// How many controllers a resource has according to its record.
    pub controller_counts: HashMap<ObjectRef, usize>,
    /// The kinds of children whose CRD is established.
    pub custom_children: HashSet<String>,
    /// The StatefulSet that a resource last deleted in order to make it anew.
    pub released: HashMap<ObjectRef, ObjectRef>,
    /// By the node's name.
    pub node_addresses: HashMap<String, Vec<NodeAddress>>,
    /// The `Workload`s with external or advertised listeners.
    pub exposed: HashSet<Key>,
    inputs: HashMap<ObjectRef, BTreeSet<Place>>,
    /// The inputs of a refused spec, which stay watched while an earlier spec is rendered.
    retained: HashMap<ObjectRef, BTreeSet<Place>>,
    readers: HashMap<Place, BTreeSet<ObjectRef>>,
}

/// An object that a resource controls.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Child {
    pub uid: String,
    /// `None` for a cluster-scoped object, which belongs to whichever resource has the name.
    pub owner_uid: Option<String>,
}

/// A live pod of a `Workload`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct PodState {
    pub uid: String,
    pub report: Option<Report>,
    pub created: Option<Timestamp>,
    pub trouble: Option<String>,
    pub replica: Replica,
    pub is_of_a_set: bool,
    pub controller_uid: Option<String>,
    pub host_ports: Vec<Socket>,
}

impl Memory {
    pub fn inputs_of(&self, reader: &ObjectRef) -> BTreeSet<Place> {
        self.inputs.get(reader).cloned().unwrap_or_default()
    }

    /// Until they are released, its present inputs stay among those that are set.
    pub fn retain_inputs(&mut self, reader: &ObjectRef) {
        self.retained.insert(reader.clone(), self.inputs_of(reader));
    }

    pub fn release_inputs(&mut self, reader: &ObjectRef) {
        self.retained.remove(reader);
    }

    pub fn set_inputs(&mut self, reader: &ObjectRef, mut inputs: BTreeSet<Place>) {
        inputs.extend(self.retained.get(reader).into_iter().flatten().cloned());
        for place in self.inputs.remove(reader).into_iter().flatten() {
            if let Some(readers) = self.readers.get_mut(&place)
                && readers.remove(reader)
                && readers.is_empty()
            {
                self.readers.remove(&place);
            }
        }
        for place in &inputs {
            self.readers.entry(place.clone()).or_default().insert(reader.clone());
        }
        if !inputs.is_empty() {
            self.inputs.insert(reader.clone(), inputs);
        }
    }

    pub fn readers_of(&self, namespace: String, input: Input) -> BTreeSet<ObjectRef> {
        self.readers.get(&(namespace, input)).cloned().unwrap_or_default()
    }

    /// The resources behind the controllers of these `Workload`s.
    pub fn owners_of(&self, workloads: &[Key]) -> Vec<ObjectRef> {
        let kinds = kinds::controllers();
        let controllers =
            workloads.iter().flat_map(|key| kinds.iter().map(|kind| key.reference(&kind.kind)));
        controllers
            .filter_map(|controller| Some(self.children.get(&controller)?.0.clone()))
            .collect()
    }

    pub fn forget(&mut self, resource: &ObjectRef) -> Option<ObjectRef> {
        self.release_inputs(resource);
        self.set_inputs(resource, BTreeSet::new());
        self.recorded.remove(resource);
        self.controller_counts.remove(resource);
        self.released.remove(resource);
        self.exposed.retain(|workload| workload.reference("Workload") != *resource);
        self.queue.remove(resource)
    }
}

/// Values that each have an owner, found by their own name or by that owner.
pub(super) struct Owned<O, N, V> {
    values: HashMap<N, (O, V)>,
    by_owner: HashMap<O, BTreeSet<N>>,
}

impl<O, N, V> Default for Owned<O, N, V> {
    fn default() -> Self {
        Self { values: HashMap::new(), by_owner: HashMap::new() }
    }
}

impl<O: Clone + Eq + Hash, N: Clone + Ord + Hash, V> Owned<O, N, V> {
    /// Sets or removes a value, and returns the owners that had it and have it.
    pub fn set(&mut self, name: &N, value: Option<(O, V)>) -> Vec<O> {
        let mut concerned = Vec::new();
        if let Some((owner, _)) = self.values.remove(name) {
            if self
                .by_owner
                .get_mut(&owner)
                .is_some_and(|names| names.remove(name) && names.is_empty())
            {
                self.by_owner.remove(&owner);
            }
            concerned.push(owner);
        }
        if let Some((owner, value)) = value {
            self.by_owner.entry(owner.clone()).or_default().insert(name.clone());
            self.values.insert(name.clone(), (owner.clone(), value));
            concerned.push(owner);
        }
        concerned
    }

    pub fn get(&self, name: &N) -> Option<&(O, V)> {
        self.values.get(name)
    }

    pub fn all(&self) -> impl Iterator<Item = (&N, &(O, V))> {
        self.values.iter()
    }

    pub fn of(&self, owner: &O) -> impl Iterator<Item = (&N, &V)> + use<'_, O, N, V> {
        let names = self.by_owner.get(owner).into_iter().flatten();
        names.filter_map(|name| Some((name, &self.values.get(name)?.1)))
    }
}
