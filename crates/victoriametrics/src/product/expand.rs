//! Renders the resources among some documents.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use portwarden_manifest::Object;
use portwarden_model::{ObjectName, ObjectRef};
use portwarden_product::{Documents, Expansion};
use portwarden_workload::{Fault, RenderedObject, decode};
use serde_json::{Value, json};

use crate::{
    API_GROUP, API_VERSION,
    bundle::Bundle,
    config::{Child, ChildId, Outcome, unsupported},
    kinds::ParentKind,
    observed::{Defaults, Observed},
};

const SCRAPE_CRD: &str = "vmservicescrapes.operator.victoriametrics.com";

fn parent_kind(object: &Object) -> Option<ParentKind> {
    ParentKind::of(object.api_version(), object.kind())
}

fn parents<'a>(documents: &Documents<'a>) -> Vec<(&'a Object, ParentKind, Value)> {
    let parent =
        |object: &&'a Object| Some((*object, parent_kind(object)?, object.root().to_json()));
    documents.objects.iter().filter_map(parent).collect()
}

/// Adds the controllers that upstream's operator would make, for the rules alone.
pub(super) fn predict(documents: &Documents, expansion: &mut Expansion) {
    for (object, kind, json) in parents(documents) {
        for predicted in kind.as_upstream_runs_it(&json) {
            expansion.derive(object, &predicted);
        }
    }
}

/// Adds what Portwarden makes of the resources.
pub(super) fn render(documents: &Documents, defaults: &Defaults, expansion: &mut Expansion) {
    let parents = parents(documents);
    let mut cluster = Cluster::of(documents, defaults, expansion);
    cluster.observed.set_backends(
        parents.iter().flat_map(|(_, kind, json)| kind.backends(json, defaults)).collect(),
    );
    // In a cluster, a scraper also finds the self-scrapes that the resources bring.
    let bundles: Vec<_> =
        parents.iter().filter_map(|(_, kind, json)| cluster.render(*kind, json).ok()).collect();
    let brought = bundles.iter().flat_map(|bundle| &bundle.objects);
    cluster.add_children(brought.filter_map(|object| Child::from_json(&object.json)));
    let has_crds = documents.defines(SCRAPE_CRD);
    for (object, kind, json) in &parents {
        match cluster.render(*kind, json) {
            Ok(bundle) => {
                cluster.report_children(object, &bundle, expansion);
                add(object, bundle, has_crds, expansion);
            }
            Err(faults) => expansion.refuse(object, &faults),
        }
    }
}

fn add(parent: &Object, bundle: Bundle, has_crds: bool, expansion: &mut Expansion) {
    let notes = bundle.remarks().into_iter();
    expansion.notes.extend(notes.map(|note| (parent.reference().clone(), note)));
    for secret in &bundle.user_secrets {
        let name = secret.metadata.name.as_deref().unwrap_or_default();
        let secret = RenderedObject::beside(name, json!(secret), Vec::new());
        if !expansion.rendered.contains(&secret.json) {
            expansion.add(parent, secret);
        }
    }
    let parts = bundle.units.into_iter().flat_map(|unit| unit.rendered.objects);
    for object in bundle.objects.into_iter().chain(parts) {
        // The scrapers rendered here have the self-scrapes in their config already.
        if has_crds || object.json["apiVersion"] != API_VERSION {
            expansion.add(parent, object);
        } else {
            expansion.derive(parent, &object);
        }
    }
}

/// The documents, standing in for a cluster.
struct Cluster<'a> {
    observed: Observed,
    inputs: &'a Documents<'a>,
    controllers: HashMap<ObjectRef, &'a Object>,
    /// The document behind each child. A self-scrape has none.
    documents: BTreeMap<ChildId, &'a Object>,
}

impl<'a> Cluster<'a> {
    /// Also refuses the scrapes, rules and users that no parent could take, and the kinds that we lack.
    fn of(inputs: &'a Documents<'a>, defaults: &Defaults, expansion: &mut Expansion) -> Self {
        let mut observed =
            Observed::new(defaults.clone(), inputs.assumptions.sidecar_image.clone());
        let (mut controllers, mut children) = (HashMap::new(), Vec::new());
        for object in inputs.objects {
            let ObjectName { kind, namespace, name } = &**object.reference();
            match object.group() {
                "" if kind == "Namespace" => {
                    let labels = object.root().get("metadata").get("labels").to_json();
                    observed
                        .config
                        .namespaces
                        .insert(name.clone(), decode(&labels).unwrap_or_default());
                }
                "apps" => {
                    let namespace = namespace.as_deref().or(Some("default"));
                    controllers.insert(ObjectRef::new(kind, namespace, name), *object);
                }
                "monitoring.coreos.com" => {
                    let child = Child::from_json(&object.root().to_json());
                    children.extend(child.map(|child| (child, *object)));
                }
                API_GROUP if parent_kind(object).is_none() => {
                    let child = Child::from_json(&object.root().to_json());
                    let faults =
                        child.as_ref().map_or_else(|| vec![unsupported(kind)], Child::faults);
                    expansion.refuse(object, &faults);
                    children.extend(child.map(|child| (child, *object)));
                }
                _ => {}
            }
        }
        let documents =
            children.iter().map(|(child, object)| (child.id.clone(), *object)).collect();
        let mut cluster = Self { observed, inputs, controllers, documents };
        cluster.add_children(children.into_iter().map(|(child, _)| child));
        cluster
    }

    /// Keeps the children that `parent` selects and does not run from looking clean.
    fn report_children(&self, parent: &Object, bundle: &Bundle, expansion: &mut Expansion) {
        if self.inputs.assumptions.skips_bad_children {
            return;
        }
        for verdict in &bundle.verdicts {
            match (self.documents.get(&verdict.child), &verdict.outcome) {
                (Some(child), Outcome::Refused(faults)) => {
                    expansion.leave_out(child, parent, faults);
                }
                (Some(child), Outcome::Unknown) => expansion.postpone(child),
                _ => {}
            }
        }
    }

    /// Of two with one name, the later counts.
    fn add_children(&mut self, more: impl Iterator<Item = Child>) {
        let children = &mut self.observed.config.children;
        let all = children.drain(..).chain(more.map(Arc::new));
        let by_id: BTreeMap<ChildId, _> = all.map(|child| (child.id.clone(), child)).collect();
        children.extend(by_id.into_values());
    }

    /// Renders until all that it asks for, and that the documents hold, is looked up.
    fn render(&mut self, kind: ParentKind, json: &Value) -> Result<Bundle, Vec<Fault>> {
        self.observed.surroundings.namespace =
            self.inputs.namespace(json["metadata"]["namespace"].as_str());
        loop {
            let (outcome, wanted) = kind.render(json, &self.observed);
            let (inputs, controllers) =
                (&mut self.observed.config.inputs, &mut self.observed.controllers);
            let known = inputs.len() + controllers.len();
            for input in wanted.inputs {
                inputs.extend(self.inputs.find(&input).map(|contents| (input, contents)));
            }
            for reference in wanted.controllers {
                let found = self.controllers.get(&reference).map(|object| object.root().to_json());
                controllers.extend(found.map(|controller| (reference, Some(controller))));
            }
            if inputs.len() + controllers.len() == known {
                return outcome;
            }
        }
    }
}
