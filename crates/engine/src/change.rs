//! What somebody wants to do to a cluster, as facts. Building one is the costly part; it can be judged many times.

use std::collections::HashSet;

use portwarden_check::{Facts, SharedPorts};
use portwarden_manifest::Object;
use portwarden_model::{ObjectRef, names::INPUTS_HASH_ANNOTATION};
use portwarden_product::Expansion;
use serde_json::Value;

use crate::{config::Config, hooks::runs_alone, ignore::IgnoreAnnotation};

/// Objects to write and objects to delete.
pub struct Change {
    pub(crate) facts: Facts,
    /// The objects that are written, and the resources behind them.
    pub(crate) written: HashSet<ObjectRef>,
    /// A resource in here gives up its claims.
    pub(crate) removed: Vec<ObjectRef>,
    /// Leads from rendered objects back to their resources.
    pub(crate) expansion: Expansion,
    /// These count in place of the stored annotations of what is written.
    pub(crate) ignores: Vec<IgnoreAnnotation>,
    pub(crate) origin: Origin,
}

/// How a change reaches the cluster, which is the only difference between the callers of the judge.
pub(crate) enum Origin {
    /// Files are applied together. Their caller applies the ignores, as it reports on those too.
    Files {
        /// The hooks that run while the release has no other object.
        alone: HashSet<ObjectRef>,
    },
    /// The API server admits objects one at a time.
    Request {
        /// The object that an update replaces.
        stored: Option<Value>,
    },
    /// The operator applies the objects of a resource together.
    Resource {
        /// Of each rendered object.
        inputs_hashes: Vec<(ObjectRef, Option<String>)>,
        claims: Claims,
        node_ports_only: bool,
    },
}

/// The host ports and node ports of all that a resource rendered.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Claims {
    pub(crate) ports: SharedPorts,
    pub(crate) ignores: Vec<IgnoreAnnotation>,
}

impl Claims {
    /// The claims of objects that were rendered earlier.
    pub fn of<'a>(recorded: impl IntoIterator<Item = &'a Value>, config: &Config) -> Self {
        let objects: Vec<_> = recorded.into_iter().map(Object::from_json).collect();
        Self::new(&Facts::gather(&objects, &config.settings), &objects)
    }

    fn new(facts: &Facts, objects: &[Object]) -> Self {
        let ignores = objects.iter().flat_map(IgnoreAnnotation::of).collect();
        Self { ports: facts.shared_ports(), ignores }
    }

    /// Whether no port is claimed.
    pub fn is_empty(&self) -> bool {
        self.ports.is_empty()
    }
}

impl Change {
    /// Files that are checked by themselves, against an empty cluster.
    pub fn of_files(expansion: Expansion, config: &Config) -> Self {
        let facts = Facts::gather(&expansion.objects, &config.settings);
        Self::of_overlay(expansion, facts, &[], Vec::new())
    }

    /// Files that are laid over a live cluster. `after` has the facts of that whole cluster with the files applied,
    /// and of the running pods that stay.
    pub fn of_overlay(
        expansion: Expansion,
        after: Facts,
        written: &[Object],
        removed: Vec<ObjectRef>,
    ) -> Self {
        let origin =
            Origin::Files { alone: references(written.iter().filter(|hook| runs_alone(hook))) };
        let written = references(written);
        Self { facts: after, written, removed, expansion, ignores: Vec::new(), origin }
    }

    pub(crate) fn of_request(
        objects: &[Object],
        expansion: Expansion,
        removed: Vec<ObjectRef>,
        stored: Option<Value>,
        config: &Config,
    ) -> Self {
        Self {
            facts: Facts::gather(&expansion.objects, &config.settings),
            written: references(objects.iter().chain(&expansion.objects)),
            removed,
            expansion,
            ignores: objects.iter().flat_map(IgnoreAnnotation::of).collect(),
            origin: Origin::Request { stored },
        }
    }

    /// A resource that was rendered to `objects`, which read the ConfigMaps and Secrets in `inputs`.
    pub fn of_resource<'a>(
        resource: &Value,
        objects: impl IntoIterator<Item = &'a Value>,
        inputs: &[Object],
        mut removed: Vec<ObjectRef>,
        config: &Config,
    ) -> Self {
        let resource = Object::from_json(resource);
        let (mut expansion, mut rendered, mut inputs_hashes) =
            (Expansion::default(), Vec::new(), Vec::new());
        for json in objects {
            let object = Object::from_json(json);
            expansion.set_owner(object.reference().clone(), resource.reference().clone());
            inputs_hashes.push((object.reference().clone(), inputs_hash(json)));
            rendered.push(object);
        }
        let facts = Facts::gather(rendered.iter().chain(inputs), &config.settings);
        let claims = Claims::new(&facts, &rendered);
        removed.push(resource.reference().clone());
        Self {
            facts,
            written: references(rendered.iter().chain([&resource])),
            removed,
            expansion,
            ignores: IgnoreAnnotation::of(&resource).collect(),
            origin: Origin::Resource { inputs_hashes, claims, node_ports_only: false },
        }
    }

    /// Limits the verdict on a resource to its node ports.
    #[must_use]
    pub fn node_ports_only(mut self) -> Self {
        if let Origin::Resource { node_ports_only, .. } = &mut self.origin {
            *node_ports_only = true;
        }
        self
    }

    /// What a resource holds once it is admitted.
    pub fn claims(&self) -> Claims {
        if let Origin::Resource { claims, .. } = &self.origin {
            claims.clone()
        } else {
            Claims::default()
        }
    }

    /// What it was built from.
    pub fn into_parts(self) -> (Expansion, Facts) {
        (self.expansion, self.facts)
    }
}

fn references<'a>(objects: impl IntoIterator<Item = &'a Object>) -> HashSet<ObjectRef> {
    objects.into_iter().map(|object| object.reference().clone()).collect()
}

pub(crate) fn inputs_hash(json: &Value) -> Option<String> {
    let annotations = &json["spec"]["template"]["metadata"]["annotations"];
    annotations[INPUTS_HASH_ANNOTATION].as_str().map(str::to_owned)
}
