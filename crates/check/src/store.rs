//! Entries, and the keys under which each can be found.

use std::{
    collections::{BTreeSet, HashMap},
    hash::{BuildHasher, BuildHasherDefault, Hasher},
    sync::OnceLock,
};

use portwarden_model::{
    ObjectRef, Port,
    placement::{Labels, NodeTable, Selector},
};
use smallvec::SmallVec;

use crate::facts::{Claimant, Entry, Fact, Namespaces};

/// What selectors choose from.
#[derive(Clone, Copy, Hash)]
pub(crate) enum Class {
    Pods,
    Service,
}

/// Only a key's hash is kept, so whoever looks one up must check what comes back.
#[derive(Clone, Copy, Hash)]
pub(crate) enum Key<'a> {
    Reference(&'a ObjectRef),
    Name {
        kind: &'a str,
        namespace: &'a str,
        name: &'a str,
    },
    Nodes,
    Ipv6Nodes,
    Reports,
    ForeignPods,
    /// In a namespace, or with `None` in any.
    Every(Class, Option<&'a str>),
    Labelled(Class, &'a str, (&'a str, &'a str)),
    /// Selectors that need this label in this namespace; with `None`, those that need no label or look anywhere.
    Selecting(Class, Option<(&'a str, (&'a str, &'a str))>),
    HostPort(Port),
    /// Pods with any host port.
    HostPorts,
    /// Reports with a socket on this port.
    Bound(Port),
    NodePort(i64),
    /// Claims on a host port or node port of this number.
    Claimed(i64),
    /// The claims of a workload's pods, of an admitted resource, or of one of that resource's objects.
    ClaimsOf(&'a ObjectRef),
    /// Backends and clients that lead to the Service of this namespace and name.
    LeadingTo(&'a str, &'a str),
    /// Pods that read this variable in this namespace.
    Reading(&'a str, &'a str),
}

impl Key<'_> {
    fn digest(self) -> u64 {
        foldhash::quality::FixedState::default().hash_one(self)
    }
}

/// Takes a digest for its own hash.
#[derive(Default)]
struct Digest(u64);

impl Hasher for Digest {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.try_into().map_or(self.0, u64::from_ne_bytes);
    }
}

#[derive(Debug)]
struct Slot {
    entry: Entry,
    digests: Box<[u64]>,
}

#[derive(Debug, Default)]
pub(crate) struct Store {
    slots: Vec<Option<Slot>>,
    vacant: Vec<usize>,
    /// Most keys have one entry.
    postings: HashMap<u64, SmallVec<[usize; 2]>, BuildHasherDefault<Digest>>,
    pub node_table: OnceLock<NodeTable>,
    /// By node, the ports that pods have given up since its last report, which may still show their sockets.
    pub released: HashMap<String, BTreeSet<Port>>,
    /// By node: the ports of deleted workloads, for as long as they stay bound. Their pods may have been orphaned.
    pub left_behind: HashMap<String, BTreeSet<(Port, ObjectRef)>>,
}

impl Store {
    pub(crate) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.slots.iter().flatten().map(|slot| &slot.entry)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.postings.is_empty()
    }

    pub(crate) fn into_entries(self) -> impl Iterator<Item = Entry> {
        self.slots.into_iter().flatten().map(|slot| slot.entry)
    }

    fn posted(&self, key: Key<'_>) -> &[usize] {
        self.postings.get(&key.digest()).map_or(&[], SmallVec::as_slice)
    }

    fn entry(&self, position: usize) -> Option<&Entry> {
        Some(&self.slots.get(position)?.as_ref()?.entry)
    }

    pub(crate) fn count(&self, key: Key<'_>) -> usize {
        self.posted(key).len()
    }

    pub(crate) fn find<'a>(&'a self, key: Key<'_>) -> impl Iterator<Item = &'a Entry> + use<'a> {
        self.posted(key).iter().filter_map(|position| self.entry(*position))
    }

    pub(crate) fn nth(&self, key: Key<'_>, n: usize) -> Option<&Entry> {
        self.entry(*self.posted(key).get(n)?)
    }

    /// The entry that `other` would replace.
    pub(crate) fn twin(&self, other: &Entry) -> Option<&Entry> {
        self.entry(self.position_of_twin(other)?)
    }

    fn position_of_twin(&self, other: &Entry) -> Option<usize> {
        let (kind, name) = (&other.object.kind, &other.object.name);
        let is_foreign = |entry: &Entry| matches!(entry.fact, Fact::ForeignPods(_));
        let same = |entry: &Entry| {
            (&entry.object.kind, &entry.namespace, &entry.object.name) == (kind, &other.namespace, name)
                // Knative has a Service of its own, and OpenKruise a StatefulSet.
                && is_foreign(entry) == is_foreign(other)
        };
        let candidates = self.posted(Key::Name { kind, namespace: &other.namespace, name });
        candidates
            .iter()
            .copied()
            .take_while(|_| !other.anonymous && !is_admitted(other))
            .find(|at| self.entry(*at).is_some_and(same))
    }

    /// Adds an entry or replaces its twin; returns whether that changed anything.
    pub(crate) fn insert(&mut self, entry: Entry) -> bool {
        if let Some(position) = self.position_of_twin(&entry) {
            if entry.fact == Fact::Unreadable || self.entry(position) == Some(&entry) {
                return false;
            }
            self.vacate(position);
        }
        if entry.node().is_some() {
            self.node_table.take();
        }
        let digests = self.digests(&entry);
        let position = self.vacant.pop().unwrap_or(self.slots.len());
        for digest in &digests {
            self.postings.entry(*digest).or_default().push(position);
        }
        let slot = Some(Slot { entry, digests });
        match self.slots.get_mut(position) {
            Some(vacant) => *vacant = slot,
            None => self.slots.push(slot),
        }
        true
    }

    pub(crate) fn remove(&mut self, object: &ObjectRef) -> bool {
        let mut candidates = self.posted(Key::Reference(object)).iter().copied();
        let position =
            candidates.find(|at| self.entry(*at).is_some_and(|entry| entry.object == *object));
        position.map(|position| self.vacate(position)).is_some()
    }

    /// Removes the claims of an admitted resource.
    pub(crate) fn remove_claims_of(&mut self, resource: &ObjectRef) {
        for position in self.posted(Key::ClaimsOf(resource)).to_vec() {
            let claim = self.entry(position).and_then(Entry::claim);
            if claim.is_some_and(|claim| claim.resource() == Some(resource)) {
                self.vacate(position);
            }
        }
    }

    fn vacate(&mut self, position: usize) {
        let Some(slot) = self.slots.get_mut(position).and_then(Option::take) else { return };
        for digest in slot.digests {
            if let Some(positions) = self.postings.get_mut(&digest) {
                positions.retain(|other| *other != position);
                if positions.is_empty() {
                    self.postings.remove(&digest);
                }
            }
        }
        if slot.entry.node().is_some() {
            self.node_table.take();
        }
        self.vacant.push(position);
    }

    fn digests(&self, entry: &Entry) -> Box<[u64]> {
        let Entry { object, namespace, .. } = entry;
        let mut keys = Vec::with_capacity(16);
        if is_admitted(entry) {
            // The name belongs to the object in the cluster.
            keys.push(Key::ClaimsOf(object));
        } else {
            keys.push(Key::Reference(object));
            keys.push(Key::Name { kind: &object.kind, namespace, name: &object.name });
        }
        match &entry.fact {
            Fact::Pods(pods) => {
                keys.extend(label_keys(Class::Pods, namespace, &pods.labels));
                keys.extend(
                    pods.host_claims()
                        .flat_map(|claim| [Key::HostPort(claim.port), Key::HostPorts]),
                );
                keys.extend(pods.calls().map(|call| {
                    Key::LeadingTo(call.namespace.as_deref().unwrap_or(namespace), &call.service)
                }));
                let variables = pods.running().flat_map(|container| &container.port_variables);
                keys.extend(variables.map(|variable| Key::Reading(namespace, &variable.value.0)));
            }
            Fact::Service(service) => {
                keys.extend(label_keys(Class::Service, namespace, &service.labels));
                keys.extend(
                    service
                        .selector
                        .iter()
                        .map(|selector| self.selector_key(Class::Pods, namespace, selector)),
                );
                keys.extend(
                    service.node_ports().filter_map(|(port, _)| port.number()).map(Key::NodePort),
                );
            }
            Fact::Monitor(monitor) => {
                let class = if monitor.selects_services { Class::Service } else { Class::Pods };
                match &monitor.namespaces {
                    Namespaces::All => keys.push(Key::Selecting(class, None)),
                    Namespaces::These(names) => {
                        keys.extend(
                            names
                                .iter()
                                .map(|name| self.selector_key(class, name, &monitor.selector)),
                        );
                    }
                }
            }
            Fact::Policy(rules) => {
                keys.extend(
                    rules.iter().map(|rule| self.selector_key(Class::Pods, namespace, &rule.pods)),
                );
            }
            Fact::Backends(backends) => {
                keys.extend(
                    backends
                        .iter()
                        .map(|backend| Key::LeadingTo(&backend.namespace, &backend.service)),
                );
            }
            Fact::Node(machine) => {
                keys.push(Key::Nodes);
                keys.extend(machine.ipv6.then_some(Key::Ipv6Nodes));
            }
            Fact::Report(report) => {
                keys.push(Key::Reports);
                keys.extend(report.sockets.iter().map(|socket| Key::Bound(socket.port)));
            }
            Fact::ForeignPods(_) => keys.push(Key::ForeignPods),
            Fact::Claim(claim) => {
                keys.extend(entry.shared_ports().into_iter().map(Key::Claimed));
                keys.push(Key::ClaimsOf(match &claim.claimant {
                    Claimant::Pod(pod) => &pod.workload,
                    Claimant::Resource(resource) => resource,
                }));
            }
            Fact::Unreadable => {}
        }
        let mut digests: Vec<_> = keys.iter().map(|key| key.digest()).collect();
        digests.sort_unstable();
        digests.dedup();
        digests.as_slice().into()
    }

    /// A match has all of a selector's labels, so any one finds it; the least used keeps lookups short.
    fn selector_key<'a>(
        &self,
        class: Class,
        namespace: &'a str,
        selector: &'a Selector,
    ) -> Key<'a> {
        let keys =
            selector.exact_labels().map(|label| Key::Selecting(class, Some((namespace, label))));
        keys.min_by_key(|key| self.count(*key)).unwrap_or(Key::Selecting(class, None))
    }
}

fn is_admitted(entry: &Entry) -> bool {
    entry.claim().is_some_and(|claim| claim.resource().is_some())
}

fn label_keys<'a>(
    class: Class,
    namespace: &'a str,
    labels: &'a Labels,
) -> impl Iterator<Item = Key<'a>> {
    let labelled = labels.iter().map(move |label| Key::Labelled(class, namespace, label));
    labelled.chain([Key::Every(class, Some(namespace)), Key::Every(class, None)])
}
