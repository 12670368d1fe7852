use std::collections::{BTreeMap, BTreeSet};

use portwarden_model::{Finding, ObjectRef, Port, Severity};

use crate::{
    Facts, Settings,
    facts::{Entry, Fact, Named},
    rules::{self, Scope},
    store::{Class, Key, Store},
    world::World,
};

/// The facts of a cluster, kept up to date one object at a time.
#[derive(Debug, Default)]
pub struct Index {
    store: Store,
}

impl Index {
    /// Adds or replaces the facts of some objects. Returns whether any differ from those held before.
    pub fn insert(&mut self, facts: &Facts) -> bool {
        let mut changed = false;
        for entry in facts.store.entries() {
            if let Some(report) = entry.report() {
                self.store.released.remove(&entry.object.name);
                if let Some(left) = self.store.left_behind.get_mut(&entry.object.name) {
                    left.retain(|(port, _)| {
                        report.sockets.iter().any(|socket| socket.port == *port)
                    });
                }
            } else if self.store.twin(entry).is_some_and(|twin| twin != entry) {
                self.release_ports_of(&entry.object);
            }
            // A copy has no spare capacity, which would be nearly half of what is kept.
            changed |= self.store.insert(entry.clone());
        }
        changed
    }

    /// The part of `facts` that differs from what is held.
    pub fn changes_in(&self, facts: Facts) -> Facts {
        let mut store = Store::default();
        for entry in
            facts.store.into_entries().filter(|entry| self.store.twin(entry) != Some(entry))
        {
            store.insert(entry);
        }
        Facts { store }
    }

    /// Forgets an object. Returns whether anything was held about it.
    pub fn remove(&mut self, object: &ObjectRef) -> bool {
        if object.kind == "NodeReport" {
            self.store.released.remove(&object.name);
            self.store.left_behind.remove(&object.name);
        }
        for (node, port) in self.release_ports_of(object) {
            self.store.left_behind.entry(node).or_default().insert((port, object.clone()));
        }
        self.store.remove(object)
    }

    /// Reports lag behind pods, and a workload that is deleted and made again must not meet its own sockets.
    fn release_ports_of(&mut self, object: &ObjectRef) -> Vec<(String, Port)> {
        let world = World::of(&self.store);
        let mut released = Vec::new();
        for pods in self.store.find(Key::Reference(object)).filter_map(Entry::pods) {
            for port in pods.fact.host_claims().map(|claim| claim.port) {
                let reports =
                    world.reports_with(port).filter(|it| world.may_run_beside(&pods, *it));
                released.extend(reports.map(|report| (report.object.name.clone(), port)));
            }
        }
        for (node, port) in &released {
            self.store.released.entry(node.clone()).or_default().insert(*port);
        }
        released
    }

    /// The objects about which something is held.
    pub fn objects(&self) -> impl Iterator<Item = &ObjectRef> {
        self.store.entries().map(|entry| &entry.object)
    }

    /// The workloads with a host port whose selectors match this Node.
    pub fn claimants_of(&self, node: &ObjectRef) -> impl Iterator<Item = &ObjectRef> {
        self.store.find(Key::Reference(node)).filter_map(Entry::node).flat_map(|machine| {
            let claimants = self.store.find(Key::HostPorts).filter_map(Entry::pods);
            claimants
                .filter(move |pods| pods.placement.value.selects(&machine.node.labels))
                .map(|pods| pods.object)
        })
    }

    /// The findings of one object as things stand.
    pub fn findings_about(&self, object: &ObjectRef, settings: &Settings) -> Vec<Finding> {
        let world = World::of(&self.store);
        let subjects = world.find(Key::Reference(object)).collect();
        rules::dedup(rules::run(&Scope::part(&world, subjects, settings)))
    }

    /// The port numbers that Services dial on the pods in `facts`. Unlike a name, a number does not follow its port.
    pub fn targeted_by_number(&self, facts: &Facts) -> BTreeSet<i64> {
        let world = World::of(&self.store);
        let services =
            facts.store.entries().filter_map(Entry::pods).flat_map(|pods| world.services_of(pods));
        services
            .flat_map(|service| &service.fact.ports)
            .filter_map(|port| port.target.number())
            .collect()
    }

    /// The findings that would exist with `change` applied and `removed` deleted, and do not exist now.
    ///
    /// A finding is known by its rule, objects and ports; one that gets more severe counts as new.
    /// Only the changed objects and those that refer to them are judged.
    pub fn brought_by(
        &self,
        change: &Facts,
        removed: &[ObjectRef],
        settings: &Settings,
    ) -> Vec<Finding> {
        let before = World::of(&self.store);
        let after = World::after(&self.store, &change.store, removed);
        let replaced = change.store.entries().filter_map(|entry| self.store.twin(entry));
        let deleted = removed.iter().flat_map(|object| self.store.find(Key::Reference(object)));
        let mut touched = BTreeMap::new();
        for entry in change.store.entries().chain(replaced).chain(deleted) {
            for entry in neighbours(&after, entry).into_iter().chain([entry]) {
                touched.insert((&entry.object.kind, &entry.namespace, &entry.object.name), entry);
            }
        }
        // A clash is laid at the door of the object that changes.
        let mut touched: Vec<_> = touched.into_values().collect();
        touched.sort_by_key(|entry| change.store.twin(entry).is_none());
        let judge = |world| {
            let subjects = touched.iter().filter_map(|entry| World::version_of(world, entry));
            rules::run(&Scope::part(world, subjects.collect(), settings))
        };
        let mut known = BTreeMap::<_, Severity>::new();
        let (old, mut new) = (judge(&before), judge(&after));
        for finding in &old {
            let worst = known.entry(identity(finding)).or_insert(finding.severity);
            *worst = finding.severity.max(*worst);
        }
        new.retain(|finding| {
            known.get(&identity(finding)).is_none_or(|worst| *worst < finding.severity)
        });
        rules::dedup(new)
    }
}

fn identity(finding: &Finding) -> (portwarden_model::Rule, BTreeSet<ObjectRef>, BTreeSet<i64>) {
    // Whether a ConfigMap is at hand differs from one caller to the next.
    let objects = finding
        .locations
        .iter()
        .map(|location| &location.object)
        .filter(|it| it.kind != "ConfigMap");
    (finding.rule, objects.cloned().collect(), finding.ports.iter().copied().collect())
}

/// The entries whose own findings may depend on this one.
fn neighbours<'a>(world: &World<'a>, entry: &'a Entry) -> Vec<&'a Entry> {
    let namespace = entry.namespace.as_str();
    let entry_of = |it: Named<'a, _>| world.named(&it.object.kind, it.namespace, &it.object.name);
    match &entry.fact {
        Fact::Pods(pods) => {
            let mut found = world.selecting(Class::Pods, namespace, &pods.labels);
            let services: Vec<_> = found.iter().filter_map(|entry| entry.service()).collect();
            found.extend(
                services
                    .iter()
                    .flat_map(|it| world.selecting(Class::Service, namespace, &it.labels)),
            );
            found
        }
        Fact::Service(service) => {
            let mut found = world.selecting(Class::Service, namespace, &service.labels);
            found.extend(world.find(Key::LeadingTo(namespace, &entry.object.name)));
            if let Some(variable) = service.link_variable(&entry.object.name) {
                found.extend(world.find(Key::Reading(namespace, &variable)));
            }
            for pods in entry.service().into_iter().flat_map(|service| world.pods_behind(service)) {
                found.extend(entry_of(pods));
                found.extend(world.selecting(Class::Pods, namespace, &pods.labels));
            }
            found
        }
        Fact::Monitor(monitor) => {
            let mut found = world.monitored(monitor);
            let services: Vec<_> = found.iter().filter_map(|entry| entry.service()).collect();
            found.extend(
                services.into_iter().flat_map(|it| world.pods_behind(it)).filter_map(entry_of),
            );
            found
        }
        Fact::Node(_) => world.find(Key::Every(Class::Pods, None)).collect(),
        Fact::Policy(_)
        | Fact::Backends(_)
        | Fact::Report(_)
        | Fact::ForeignPods(_)
        | Fact::Unreadable => Vec::new(),
    }
}
