//! What resources select from and refer to, and what each has made of the objects that it selects.
//!
//! A method that returns references returns the resources to reconcile.

use std::{collections::BTreeMap, sync::Arc};

use portwarden_model::ObjectRef;
use portwarden_plan::{Owned, Owner};
use portwarden_product::Assumptions;
use serde_json::{Value, json};

use super::vitals::{self, Vitals};
use crate::{
    API_GROUP, BackendUrls, Defaults, Observed, ParentKind,
    config::{Child, ChildId, NODE_SELECTOR_ANNOTATION, Outcome, Selectors, Verdict},
};

type Labels = BTreeMap<String, String>;

#[derive(Default)]
pub(super) struct Catalogue {
    pub defaults: Defaults,
    /// The objects of kinds that we do not run, with their `resourceVersion` and generation, until their status says so.
    pub unanswered: BTreeMap<ObjectRef, (Value, Option<i64>)>,
    sidecar_image: String,
    sidecar_pull_secrets: Vec<String>,
    parents: BTreeMap<ObjectRef, Parent>,
    children: BTreeMap<ChildId, Entry>,
    namespaces: BTreeMap<String, Labels>,
    /// By the parent that their labels name, so those that upstream's operator made are here too.
    pods: Owned<Vitals>,
    /// Counts the changes to `children`.
    pub revision: u64,
}

struct Parent {
    kind: ParentKind,
    spec: SpecVersion,
    backends: Vec<BackendUrls>,
    report: Option<Report>,
}

/// A resource's UID and generation.
type SpecVersion = [Value; 2];

fn spec_version(resource: &Value) -> SpecVersion {
    ["uid", "generation"].map(|field| resource["metadata"][field].clone())
}

/// A scrape, rule or user.
pub(super) struct Entry {
    pub child: Arc<Child>,
    pub resource_version: Value,
    /// As text, which takes a fifth of the memory.
    status: Box<str>,
    /// A hash of all that tells whether it reads differently now.
    identity: u64,
    changed_at: u64,
}

impl Entry {
    pub fn status(&self) -> Value {
        serde_json::from_str(&self.status).unwrap_or_default()
    }
}

/// What came of a parent's last reconcile.
struct Report {
    /// The revision of the catalogue that it saw.
    revision: u64,
    /// `None` if it is paused or refused, and so runs what it did before.
    judgement: Option<Judgement>,
    /// Those of the spec that was applied, unless that was an earlier one.
    selectors: Option<(SpecVersion, Selectors)>,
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
    pub fn new(assumptions: &Assumptions) -> Self {
        Self {
            defaults: Defaults::new(assumptions.environment.clone()),
            sidecar_image: assumptions.sidecar_image.clone(),
            sidecar_pull_secrets: assumptions.sidecar_pull_secrets.clone(),
            ..Self::default()
        }
    }

    /// All that is known without a request.
    pub fn observed(&self, kind: ParentKind) -> Observed {
        let mut observed = Observed::new(self.defaults.clone(), self.sidecar_image.clone());
        observed.surroundings.sidecar_pull_secrets.clone_from(&self.sidecar_pull_secrets);
        observed.set_backends(
            self.parents.values().flat_map(|parent| parent.backends.clone()).collect(),
        );
        let children = self.children.values().filter(|entry| kind.selects(entry.child.id.kind));
        observed.config.children = children.map(|entry| Arc::clone(&entry.child)).collect();
        observed.config.namespaces.clone_from(&self.namespaces);
        observed
    }

    /// Takes in any object of the table's resources and inputs, or its absence.
    pub fn set(&mut self, object: &ObjectRef, json: Option<&Value>) -> Vec<ObjectRef> {
        if let Some(kind) = ParentKind::named(&object.kind) {
            return self.set_parent(object, kind, json);
        }
        if let Ok(kind) = object.kind.parse() {
            let namespace = object.namespace.clone().unwrap_or_default();
            return self.set_child(&ChildId { kind, namespace, name: object.name.clone() }, json);
        }
        match object.kind.as_str() {
            "Namespace" => self.set_namespace(&object.name, json),
            "Pod" => self.set_pod(object, json),
            _ => self.set_unsupported(object, json),
        }
    }

    fn set_parent(
        &mut self,
        id: &ObjectRef,
        kind: ParentKind,
        json: Option<&Value>,
    ) -> Vec<ObjectRef> {
        let before = self.parents.remove(id);
        let backends = json.map(|json| kind.backends(json, &self.defaults));
        let has_moved = before.as_ref().map(|parent| &parent.backends) != backends.as_ref();
        if let Some((json, backends)) = json.zip(backends) {
            let report = before.and_then(|parent| parent.report);
            self.parents
                .insert(id.clone(), Parent { kind, spec: spec_version(json), backends, report });
        }
        self.parents_that(|parent| {
            has_moved && matches!(parent.kind, ParentKind::VMAlert | ParentKind::VMAuth)
        })
    }

    fn set_child(&mut self, id: &ChildId, json: Option<&Value>) -> Vec<ObjectRef> {
        let before = self.children.remove(id);
        self.revision += 1;
        let entry = json.and_then(|json| {
            let metadata = &json["metadata"];
            let node_selector = &metadata["annotations"][NODE_SELECTOR_ANNOTATION];
            let identity =
                json!([metadata["uid"], metadata["generation"], metadata["labels"], node_selector]);
            let identity = portwarden_model::hash::of_parts([identity.to_string()]);
            let (child, changed_at) =
                match before.as_ref().filter(|before| before.identity == identity) {
                    Some(same) => (Arc::clone(&same.child), same.changed_at),
                    None => (Arc::new(Child::from_json(json)?), self.revision),
                };
            let (resource_version, status) =
                (metadata["resourceVersion"].clone(), json["status"].to_string().into());
            Some(Entry { child, resource_version, status, identity, changed_at })
        });
        let has_changed = entry.as_ref().is_none_or(|entry| entry.changed_at == self.revision);
        let labels = self.namespaces.get(&id.namespace);
        let concerned = self.parents_that(|parent| {
            has_changed
                && before.iter().chain(&entry).any(|entry| parent.may_select(&entry.child, labels))
        });
        self.children.extend(entry.map(|entry| (id.clone(), entry)));
        concerned
    }

    fn set_namespace(&mut self, name: &str, json: Option<&Value>) -> Vec<ObjectRef> {
        let labels: Option<Labels> = json.map(|json| {
            serde_json::from_value(json["metadata"]["labels"].clone()).unwrap_or_default()
        });
        let before = self.namespaces.remove(name);
        let mut concerned = Vec::new();
        if before != labels {
            let children = self.children.values().filter(|entry| entry.child.id.namespace == name);
            let children: Vec<_> = children.map(|entry| &entry.child).collect();
            concerned = self.parents_that(|parent| {
                children.iter().any(|child| match parent.selectors() {
                    Some(_) => {
                        parent.may_select(child, before.as_ref())
                            != parent.may_select(child, labels.as_ref())
                    }
                    None => parent.kind.selects(child.id.kind),
                })
            });
        }
        self.namespaces.extend(labels.map(|labels| (name.to_owned(), labels)));
        concerned
    }

    fn set_pod(&mut self, name: &ObjectRef, json: Option<&Value>) -> Vec<ObjectRef> {
        let pod = json.and_then(|pod| Some((vitals::parent_of(pod)?, Vitals::of(pod))));
        if self.pods.get(name) == pod.as_ref() {
            return Vec::new();
        }
        let mut concerned = self.pods.set(name, pod);
        concerned.retain(|parent| self.parents.contains_key(parent));
        concerned
    }

    /// Upstream's operator may still run these kinds. A generation that it has reported on is left to it, so the two
    /// cannot fight over a status.
    fn set_unsupported(&mut self, object: &ObjectRef, json: Option<&Value>) -> Vec<ObjectRef> {
        self.unanswered.remove(object);
        if let Some(json) = json
            .filter(|json| json["status"]["observedGeneration"] != json["metadata"]["generation"])
        {
            let metadata = &json["metadata"];
            let version = (metadata["resourceVersion"].clone(), metadata["generation"].as_i64());
            self.unanswered.insert(object.clone(), version);
        }
        Vec::new()
    }

    pub fn pods_of(&self, parent: &ObjectRef) -> BTreeMap<&str, &Vitals> {
        self.pods.of(parent).map(|(pod, vitals)| (pod.name.as_str(), vitals)).collect()
    }

    /// Notes what a parent made of the children as of `revision`, with its current spec or an earlier one.
    pub fn record(&mut self, owner: &Owner, revision: u64, judgement: Judgement, is_current: bool) {
        if let Some(parent) = self.parents.get_mut(&owner.id) {
            let selectors =
                is_current.then(|| (spec_version(owner.json), parent.kind.selectors(owner.json)));
            parent.report = Some(Report { revision, judgement: Some(judgement), selectors });
        }
    }

    /// The same for one that applied no spec.
    pub fn record_stopped(&mut self, parent: &ObjectRef, judgement: Option<Judgement>) {
        if let Some(parent) = self.parents.get_mut(parent) {
            parent.report = Some(Report { revision: self.revision, judgement, selectors: None });
        }
    }

    /// The children whose status is ours to write, each with the opinion of every parent that could select it.
    pub fn opinions(&self) -> impl Iterator<Item = (&Entry, Vec<(&ObjectRef, Opinion<'_>)>)> {
        let ours = self.children.values().filter(|entry| entry.child.id.kind.group() == API_GROUP);
        ours.map(|entry| {
            let parents =
                self.parents.iter().filter(|(_, parent)| parent.kind.selects(entry.child.id.kind));
            let labels = self.namespaces.get(&entry.child.id.namespace);
            (entry, parents.map(|(id, parent)| (id, parent.opinion_of(entry, labels))).collect())
        })
    }

    fn parents_that(&self, matches: impl Fn(&Parent) -> bool) -> Vec<ObjectRef> {
        self.parents
            .iter()
            .filter(|(_, parent)| matches(parent))
            .map(|(id, _)| id.clone())
            .collect()
    }
}

impl Parent {
    /// `None` until its current spec is applied.
    fn selectors(&self) -> Option<&Selectors> {
        let (spec, selectors) = self.report.as_ref()?.selectors.as_ref()?;
        (*spec == self.spec).then_some(selectors)
    }

    fn may_select(&self, child: &Child, namespace_labels: Option<&Labels>) -> bool {
        let ChildId { kind, namespace, .. } = &child.id;
        self.selectors().map_or(self.kind.selects(*kind), |selectors| {
            selectors.matches(*kind, namespace, &child.labels, namespace_labels)
        })
    }

    fn opinion_of(&self, entry: &Entry, namespace_labels: Option<&Labels>) -> Opinion<'_> {
        let Some(report) = &self.report else { return Opinion::Awaited };
        let outcome =
            report.judgement.as_ref().and_then(|judgement| judgement.outcomes.get(&entry.child.id));
        match (&report.judgement, outcome) {
            // It is not reconciled for such a child.
            (_, None) if !self.may_select(&entry.child, namespace_labels) => Opinion::NotSelected,
            _ if report.revision < entry.changed_at => Opinion::Awaited,
            (Some(judgement), Some(outcome)) => {
                Opinion::Selected { outcome, is_loaded: judgement.is_loaded }
            }
            (Some(Judgement { is_partial: false, .. }), None) => Opinion::NotSelected,
            _ => Opinion::Unchanged,
        }
    }
}
