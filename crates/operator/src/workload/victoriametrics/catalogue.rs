//! What resources select from and refer to, and what each has made of the objects that it selects.
//!
//! A method that returns references returns the resources to reconcile.

use std::{collections::BTreeMap, sync::Arc};

use portwarden_model::ObjectRef;
use portwarden_victoriametrics::{
    API_GROUP, API_VERSION, Observed, ParentKind, Peer,
    config::{Child, ChildId, Kind, NODE_SELECTOR_ANNOTATION, Outcome, Verdict},
};
use serde_json::{Value, json};

use super::vitals::Vitals;
use crate::{context::Context, watch::Key, workload::memory::Owned};

type Labels = BTreeMap<String, String>;

#[derive(Default)]
pub(super) struct Catalogue {
    parents: BTreeMap<ObjectRef, Parent>,
    children: BTreeMap<ChildId, Entry>,
    namespaces: BTreeMap<String, Labels>,
    /// By the parent that their labels name, so those that upstream's operator made are here too.
    pods: Owned<ObjectRef, Key, Vitals>,
    /// Counts the changes to `children`.
    revision: u64,
}

struct Parent {
    kind: ParentKind,
    peers: Vec<Peer>,
    report: Option<Report>,
}

/// A scrape, rule or user.
pub(super) struct Entry {
    pub child: Arc<Child>,
    pub resource_version: Value,
    pub status: Value,
    /// All that tells whether it reads differently now.
    identity: Value,
    changed_at: u64,
}

/// What came of a parent's last reconcile.
pub(super) struct Report {
    /// The revision of the catalogue that it saw.
    pub revision: u64,
    /// `None` if it is paused or refused, and so runs what it did before.
    pub judgement: Option<Judgement>,
}

pub(super) struct Judgement {
    outcomes: BTreeMap<ChildId, Outcome>,
    /// Whether every pod runs the config that these outcomes are about.
    is_loaded: bool,
    /// Whether it says nothing of the other children, rather than that they are not selected.
    is_partial: bool,
}

impl Judgement {
    pub fn new(verdicts: &[Verdict], is_loaded: bool) -> Self {
        let outcomes =
            verdicts.iter().map(|verdict| (verdict.child.clone(), verdict.outcome.clone()));
        Self { outcomes: outcomes.collect(), is_loaded, is_partial: false }
    }

    pub fn partial(verdicts: &[Verdict], is_loaded: bool) -> Self {
        Self { is_partial: true, ..Self::new(verdicts, is_loaded) }
    }
}

/// What one parent says of one child as it now stands.
#[derive(Clone, Copy, Debug)]
pub(super) enum Opinion<'a> {
    /// It has yet to see it.
    Awaited,
    /// It is paused or refused.
    Unchanged,
    NotSelected,
    Selected {
        outcome: &'a Outcome,
        is_loaded: bool,
    },
}

impl Catalogue {
    /// All that is known without a request, and its revision.
    pub fn observed(&self, kind: ParentKind, context: &Context) -> (Observed, u64) {
        let mut observed =
            Observed::new(context.vm_defaults.clone(), context.args.sidecar_image.clone());
        observed.sidecar_pull_secrets.clone_from(&context.args.sidecar_pull_secret);
        observed.set_peers(self.parents.values().flat_map(|parent| parent.peers.clone()).collect());
        let children = self.children.values().filter(|entry| kind.selects(entry.child.id.kind));
        observed.config.children = children.map(|entry| Arc::clone(&entry.child)).collect();
        observed.config.namespaces.clone_from(&self.namespaces);
        (observed, self.revision)
    }

    /// Takes in a parent with the programs that it offers, or its absence.
    pub fn set_parent(&mut self, id: &ObjectRef, peers: Option<Vec<Peer>>) -> Vec<ObjectRef> {
        let before = self.parents.remove(id);
        let has_moved = before.as_ref().map(|parent| &parent.peers) != peers.as_ref();
        if let Some((kind, peers)) = ParentKind::of(API_VERSION, &id.kind).zip(peers) {
            self.parents.insert(
                id.clone(),
                Parent { kind, peers, report: before.and_then(|parent| parent.report) },
            );
        }
        self.parents_that(|kind| {
            has_moved && matches!(kind, ParentKind::VMAlert | ParentKind::VMAuth)
        })
    }

    pub fn set_child(&mut self, id: &ChildId, json: Option<&Value>) -> Vec<ObjectRef> {
        let before = self.children.remove(id);
        self.revision += 1;
        let entry = json.and_then(|json| {
            let metadata = &json["metadata"];
            let node_selector = &metadata["annotations"][NODE_SELECTOR_ANNOTATION];
            let identity =
                json!([metadata["uid"], metadata["generation"], metadata["labels"], node_selector]);
            let (child, changed_at) = match before.filter(|before| before.identity == identity) {
                Some(same) => (same.child, same.changed_at),
                None => (Arc::new(Child::from_json(json)?), self.revision),
            };
            let (resource_version, status) =
                (metadata["resourceVersion"].clone(), json["status"].clone());
            Some(Entry { child, resource_version, status, identity, changed_at })
        });
        let has_changed = entry.as_ref().is_none_or(|entry| entry.changed_at == self.revision);
        self.children.extend(entry.map(|entry| (id.clone(), entry)));
        self.parents_that(|kind| has_changed && kind.selects(id.kind))
    }

    pub fn set_namespace(&mut self, name: String, labels: Option<Labels>) -> Vec<ObjectRef> {
        let has_changed = self.namespaces.remove(&name) != labels;
        let matters = has_changed && self.children.keys().any(|id| id.namespace == name);
        self.namespaces.extend(labels.map(|labels| (name, labels)));
        self.parents_that(|kind| matters && Kind::ALL.into_iter().any(|child| kind.selects(child)))
    }

    pub fn set_pod(&mut self, name: &Key, pod: Option<(ObjectRef, Vitals)>) -> Vec<ObjectRef> {
        if self.pods.get(name) == pod.as_ref() {
            return Vec::new();
        }
        let mut concerned = self.pods.set(name, pod);
        concerned.retain(|parent| self.parents.contains_key(parent));
        concerned
    }

    pub fn pods_of(&self, parent: &ObjectRef) -> BTreeMap<String, Vitals> {
        self.pods.of(parent).map(|(key, pod)| (key.name.clone(), pod.clone())).collect()
    }

    pub fn report(&mut self, parent: &ObjectRef, report: Report) {
        if let Some(parent) = self.parents.get_mut(parent) {
            parent.report = Some(report);
        }
    }

    /// The children whose status is ours to write, each with the opinion of every parent that could select it.
    pub fn opinions(&self) -> impl Iterator<Item = (&Entry, Vec<(&ObjectRef, Opinion<'_>)>)> {
        let ours = self.children.values().filter(|entry| entry.child.id.kind.group() == API_GROUP);
        ours.map(|entry| {
            let parents =
                self.parents.iter().filter(|(_, parent)| parent.kind.selects(entry.child.id.kind));
            (entry, parents.map(|(id, parent)| (id, parent.opinion_of(entry))).collect())
        })
    }

    fn parents_that(&self, matches: impl Fn(ParentKind) -> bool) -> Vec<ObjectRef> {
        self.parents
            .iter()
            .filter(|(_, parent)| matches(parent.kind))
            .map(|(id, _)| id.clone())
            .collect()
    }
}

impl Parent {
    fn opinion_of(&self, entry: &Entry) -> Opinion<'_> {
        match self.report.as_ref().filter(|report| report.revision >= entry.changed_at) {
            None => Opinion::Awaited,
            Some(Report { judgement: None, .. }) => Opinion::Unchanged,
            Some(Report {
                judgement: Some(Judgement { outcomes, is_loaded, is_partial }), ..
            }) => {
                let otherwise = if *is_partial { Opinion::Unchanged } else { Opinion::NotSelected };
                outcomes.get(&entry.child.id).map_or(otherwise, |outcome| Opinion::Selected {
                    outcome,
                    is_loaded: *is_loaded,
                })
            }
        }
    }
}
