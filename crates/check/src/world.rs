//! The questions that rules ask about other objects.

mod holders;
mod reports;

use std::sync::OnceLock;

use portwarden_model::{
    ObjectRef,
    placement::{Labels, NodeSet, NodeTable, Selector},
};

use crate::{
    facts::{Class, Controller, Entry, Fact, Machine, Monitor, Named, Namespaces, Pods, Service},
    store::{Key, Store},
};

/// A store, perhaps with a change laid over it.
pub(crate) struct World<'a> {
    base: &'a Store,
    change: Option<&'a Store>,
    removed: &'a [ObjectRef],
    nodes: OnceLock<Vec<Named<'a, Machine>>>,
    /// Present if the change touches a Node, so that the base's table will not do.
    own_table: Option<OnceLock<NodeTable>>,
}

impl<'a> World<'a> {
    pub(crate) fn of(base: &'a Store) -> Self {
        Self { base, change: None, removed: &[], nodes: OnceLock::new(), own_table: None }
    }

    pub(crate) fn after(base: &'a Store, change: &'a Store, removed: &'a [ObjectRef]) -> Self {
        let touches_nodes =
            change.count(Key::Nodes) > 0 || removed.iter().any(|object| object.kind == "Node");
        Self {
            change: Some(change),
            removed,
            own_table: touches_nodes.then(OnceLock::new),
            ..Self::of(base)
        }
    }

    fn survives(&self, entry: &Entry) -> bool {
        !self.removed.contains(&entry.object)
            && self.change.is_none_or(|change| change.twin(entry).is_none())
    }

    /// Whether a controller that is here stands for this object.
    fn is_represented(&self, entry: &Entry) -> bool {
        let owners = entry.pods().map_or(&[][..], |pods| &pods.fact.owners);
        owners.iter().any(|(kind, name)| {
            self.named(kind, &entry.namespace, name).is_some_and(|owner| owner.pods().is_some())
        })
    }

    fn posted<'s>(&'s self, key: Key<'_>) -> impl Iterator<Item = &'a Entry> + use<'s, 'a> {
        let changed = self.change.map(|change| change.find(key)).into_iter().flatten();
        self.base.find(key).filter(|entry| self.survives(entry)).chain(changed)
    }

    pub(crate) fn find<'s>(
        &'s self,
        key: Key<'_>,
    ) -> impl Iterator<Item = &'a Entry> + use<'s, 'a> {
        self.posted(key).filter(|entry| !self.is_represented(entry))
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = &'a Entry> {
        let changed = self.change.into_iter().flat_map(Store::entries);
        let all = self.base.entries().filter(|entry| self.survives(entry)).chain(changed);
        all.filter(|entry| !self.is_represented(entry))
    }

    pub(crate) fn named(&self, kind: &str, namespace: &str, name: &str) -> Option<&'a Entry> {
        let mut candidates = self.posted(Key::Name { kind, namespace, name });
        candidates.find(|entry| {
            entry.object.kind == kind
                && entry.namespace == namespace
                && entry.object.name == name
                && !matches!(entry.fact, Fact::ForeignPods(_) | Fact::Claim(_))
        })
    }

    pub(crate) fn service(&self, namespace: &str, name: &str) -> Option<Named<'a, Service>> {
        self.named("Service", namespace, name)?.service()
    }

    fn node(&self, name: &str) -> Option<Named<'a, Machine>> {
        self.named("Node", "", name)?.node()
    }

    /// This world's version of an entry, if rules judge it.
    pub(crate) fn version_of(&self, entry: &Entry) -> Option<&'a Entry> {
        let version = self.named(&entry.object.kind, &entry.namespace, &entry.object.name)?;
        (!self.is_represented(version)).then_some(version)
    }

    /// The Nodes, in the order of their table.
    pub(crate) fn nodes(&self) -> &[Named<'a, Machine>] {
        self.nodes.get_or_init(|| self.posted(Key::Nodes).filter_map(Entry::node).collect())
    }

    /// A Node on which the pods may land and get an IPv6 address.
    pub(crate) fn ipv6_node_for(&self, pods: &Pods) -> Option<Named<'a, Machine>> {
        self.posted(Key::Ipv6Nodes).next()?;
        self.machines(&self.eligible(pods)?).find(|node| node.ipv6)
    }

    /// Absent if the input has no Nodes.
    pub(crate) fn node_table(&self) -> Option<&NodeTable> {
        let known =
            if self.own_table.is_some() { self.nodes().len() } else { self.base.count(Key::Nodes) };
        let cell = self.own_table.as_ref().unwrap_or(&self.base.node_table);
        let build = || NodeTable::new(self.nodes().iter().map(|machine| &machine.fact.node));
        (known > 0).then(|| cell.get_or_init(build))
    }

    /// The Nodes that the pods may land on; absent if the input has none that they may.
    pub(crate) fn eligible(&self, pods: &Pods) -> Option<NodeSet> {
        Some(self.node_table()?.eligible(&pods.placement.value)).filter(|nodes| !nodes.is_empty())
    }

    pub(crate) fn machines(&self, nodes: &NodeSet) -> impl Iterator<Item = Named<'a, Machine>> {
        nodes.iter().filter_map(|position| match self.own_table {
            Some(_) => self.nodes().get(position).copied(),
            None => self.base.nth(Key::Nodes, position)?.node(),
        })
    }

    fn candidates(
        &self,
        class: Class,
        namespace: &str,
        selector: &Selector,
    ) -> impl Iterator<Item = &'a Entry> {
        let keys = selector.exact_labels().map(|label| Key::Labelled(class, namespace, label));
        let rarest = keys.min_by_key(|key| self.base.count(*key));
        let found = self.find(rarest.unwrap_or(Key::Every(class, Some(namespace))));
        found.filter(move |entry| entry.namespace == namespace)
    }

    /// The long-running workloads that a selector picks. A Job often shares the labels of pods that are not in the input.
    pub(crate) fn pods_matching(
        &self,
        namespace: &str,
        selector: &Selector,
    ) -> impl Iterator<Item = Named<'a, Pods>> {
        let pods = self.candidates(Class::Pods, namespace, selector).filter_map(Entry::pods);
        pods.filter(|pods| pods.controller != Controller::Job && selector.matches(&pods.labels))
    }

    pub(crate) fn pods_behind(
        &self,
        service: Named<'a, Service>,
    ) -> impl Iterator<Item = Named<'a, Pods>> {
        let selector = service.fact.selector.iter();
        selector.flat_map(move |selector| self.pods_matching(service.namespace, selector))
    }

    /// An object of an unknown kind whose pods this Service or monitor also leads to.
    pub(crate) fn foreign_behind(&self, object: &ObjectRef) -> Option<&'a ObjectRef> {
        let leads_to = |entry: &Entry, namespace: &str, labels: &Labels| {
            let selects = |entry: &Entry| {
                entry.service().is_some_and(|service| service.selects(namespace, labels))
            };
            match entry.monitor() {
                Some(monitor) if monitor.class == Class::Pods => monitor.selects(namespace, labels),
                Some(monitor) => self.monitored(&monitor).into_iter().any(selects),
                None => selects(entry),
            }
        };
        self.find(Key::ForeignPods).find_map(|foreign| {
            let Fact::ForeignPods(templates) = &foreign.fact else { return None };
            let is_selected =
                |entry| templates.iter().any(|labels| leads_to(entry, &foreign.namespace, labels));
            self.find(Key::Reference(object)).any(is_selected).then_some(&foreign.object)
        })
    }

    /// The Services or the workloads that a monitor picks.
    pub(crate) fn monitored(&self, monitor: &Monitor) -> Vec<&'a Entry> {
        let Monitor { class, selector, namespaces, .. } = monitor;
        let matches = |entry: &&Entry| labels_of(entry).is_some_and(|own| selector.matches(own));
        match namespaces {
            Namespaces::All => self.find(Key::Every(*class, None)).filter(matches).collect(),
            Namespaces::These(names) => {
                let found = names.iter().flat_map(|name| self.candidates(*class, name, selector));
                found.filter(matches).collect()
            }
        }
    }

    /// The Services, monitors and policies whose selectors might pick these labels.
    pub(crate) fn selecting(
        &self,
        class: Class,
        namespace: &str,
        labels: &Labels,
    ) -> Vec<&'a Entry> {
        let needs = labels.iter().map(|label| Some((namespace, label))).chain([None]);
        needs.flat_map(|need| self.find(Key::Selecting(class, need))).collect()
    }

    pub(crate) fn services_of(&self, pods: Named<'_, Pods>) -> Vec<Named<'a, Service>> {
        let selecting = self.selecting(Class::Pods, pods.namespace, &pods.labels);
        let services = selecting.into_iter().filter_map(Entry::service);
        let services = services.filter(|_| pods.controller != Controller::Job);
        services.filter(|service| service.selects(pods.namespace, &pods.labels)).collect()
    }

    pub(crate) fn monitors_of(
        &self,
        class: Class,
        namespace: &str,
        labels: &Labels,
    ) -> impl Iterator<Item = Named<'a, Monitor>> {
        let selecting = self.selecting(class, namespace, labels);
        let monitors = selecting.into_iter().filter_map(Entry::monitor);
        monitors.filter(move |monitor| monitor.class == class && monitor.selects(namespace, labels))
    }
}

fn labels_of(entry: &Entry) -> Option<&Labels> {
    entry.pods().map(|pods| &pods.fact.labels).or_else(|| Some(&entry.service()?.fact.labels))
}
