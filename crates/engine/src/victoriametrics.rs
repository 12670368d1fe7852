//! Expands the VictoriaMetrics operator's kinds.

use std::{collections::HashMap, sync::Arc};

use portwarden_manifest::Object;
use portwarden_model::ObjectRef;
use portwarden_victoriametrics::{
    API_VERSION, Bundle, Observed, ParentKind,
    config::{Child, Outcome},
};
use portwarden_workload::{Fault, RenderedObject};
use serde_json::{Value, json};

use crate::{Assumptions, Expansion, inputs::Inputs};

/// Which operator runs the kinds of `operator.victoriametrics.com`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum VmOperator {
    /// VictoriaMetrics' own. Its controllers are predicted as far as ports go, and no field is refused.
    #[default]
    Upstream,
    /// Portwarden.
    Portwarden,
}

pub(crate) fn parent_kind(object: &Object) -> Option<ParentKind> {
    ParentKind::of(object.api_version(), object.kind())
}

pub(crate) fn is_served(object: &Object) -> bool {
    object.api_version() == API_VERSION
}

/// Adds what the resources among `objects` stand for.
pub(crate) fn expand(
    objects: &[&Object],
    inputs: &Inputs,
    assumptions: &Assumptions,
    expansion: &mut Expansion,
) {
    let parents = objects
        .iter()
        .filter_map(|object| Some((*object, parent_kind(object)?, object.root().to_json())));
    let parents: Vec<_> = parents.collect();
    if assumptions.vm_operator == VmOperator::Upstream {
        for (object, kind, json) in &parents {
            kind.as_upstream_runs_it(json)
                .iter()
                .for_each(|predicted| expansion.derive(object, predicted));
        }
        return;
    }
    let mut cluster = Cluster::of(objects, inputs, assumptions, expansion);
    cluster.observed.set_peers(
        parents
            .iter()
            .flat_map(|(_, kind, json)| kind.peers(json, &assumptions.vm_defaults))
            .collect(),
    );
    // In a cluster, a scraper also finds the self-scrapes that the resources bring.
    let bundles: Vec<_> =
        parents.iter().filter_map(|(_, kind, json)| cluster.render(*kind, json).ok()).collect();
    for brought in bundles
        .iter()
        .flat_map(|bundle| &bundle.objects)
        .filter_map(|object| Child::from_json(&object.json))
    {
        cluster.observed.config.children.retain(|known| known.id != brought.id);
        cluster.observed.config.children.push(Arc::new(brought));
    }
    for (object, kind, json) in &parents {
        match cluster.render(*kind, json) {
            Ok(bundle) => add(object, &bundle, expansion),
            Err(faults) => expansion.refuse(object, &faults, assumptions),
        }
    }
}

fn add(parent: &Object, bundle: &Bundle, expansion: &mut Expansion) {
    let skipped = bundle.verdicts.iter().filter_map(|verdict| {
        let reason = match &verdict.outcome {
            Outcome::Applied => return None,
            Outcome::Refused(faults) => {
                faults.iter().map(Fault::to_string).collect::<Vec<_>>().join("; ")
            }
            Outcome::LeftOut(reason) => reason.clone(),
            Outcome::Unknown => "something that it refers to could not be looked up".to_owned(),
        };
        Some(format!("{} is left out: {reason}", verdict.child.reference()))
    });
    let notes = bundle.notes.iter().cloned().chain(skipped);
    expansion.notes.extend(notes.map(|note| (parent.reference().clone(), note)));
    for secret in &bundle.user_secrets {
        let name = secret.metadata.name.as_deref().unwrap_or_default();
        let secret = RenderedObject::beside(name, json!(secret), Vec::new());
        if !expansion.rendered.contains(&secret.json) {
            expansion.add(parent, secret);
        }
    }
    bundle.all_objects().for_each(|object| expansion.add(parent, object.clone()));
}

/// The documents, standing in for a cluster.
struct Cluster<'a> {
    observed: Observed,
    inputs: &'a Inputs<'a>,
    controllers: HashMap<ObjectRef, &'a Object>,
}

impl<'a> Cluster<'a> {
    /// Also refuses the scrapes, rules and users that no parent could take.
    fn of(
        objects: &[&'a Object],
        inputs: &'a Inputs<'a>,
        assumptions: &Assumptions,
        expansion: &mut Expansion,
    ) -> Self {
        let mut observed =
            Observed::new(assumptions.vm_defaults.clone(), assumptions.sidecar_image.clone());
        let mut controllers = HashMap::new();
        for object in objects {
            let ObjectRef { kind, namespace, name } = object.reference();
            match object.group() {
                "" if kind == "Namespace" => {
                    let labels = serde_json::from_value(
                        object.root().get("metadata").get("labels").to_json(),
                    );
                    observed.config.namespaces.insert(name.clone(), labels.unwrap_or_default());
                }
                "apps" => {
                    let namespace = namespace.as_deref().or(Some("default"));
                    controllers.insert(ObjectRef::new(kind, namespace, name), *object);
                }
                "monitoring.coreos.com" | "operator.victoriametrics.com" => {
                    let Some(child) = Child::from_json(&object.root().to_json()) else { continue };
                    if is_served(object) {
                        expansion.refuse(object, &child.faults(), assumptions);
                    }
                    observed.config.children.retain(|known| known.id != child.id);
                    observed.config.children.push(Arc::new(child));
                }
                _ => {}
            }
        }
        Self { observed, inputs, controllers }
    }

    /// Renders until all that it asks for, and that the documents hold, is looked up.
    fn render(&mut self, kind: ParentKind, json: &Value) -> Result<Bundle, Vec<Fault>> {
        loop {
            let (outcome, wanted) = kind.render(json, &self.observed);
            let (inputs, controllers) =
                (&mut self.observed.config.inputs, &mut self.observed.controllers);
            let known = inputs.len() + controllers.len();
            for lookup in wanted.inputs {
                let found = self.inputs.find(&lookup.namespace, &lookup.input);
                inputs.extend(found.map(|contents| (lookup, Some(contents))));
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
