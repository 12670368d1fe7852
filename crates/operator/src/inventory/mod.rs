//! Who holds which port across the cluster. Every replica keeps one, for the webhook and the controllers alike.

mod documents;
mod judge;
pub(crate) mod watches;

use std::collections::{BTreeSet, HashMap};

use portwarden_check::{Facts, Index};
use portwarden_engine::{Assumptions, Config, IgnoreAnnotation, VmDefaults, VmOperator};
use portwarden_manifest::Object;
use portwarden_model::{ObjectRef, names::INPUTS_HASH_ANNOTATION};
use serde_json::Value;

use self::documents::Documents;
pub(crate) use self::judge::{describe, is_conflict};

#[derive(Default)]
pub(crate) struct Inventory {
    index: Index,
    known: HashMap<ObjectRef, Known>,
    documents: Documents,
    /// With which the webhook renders a resource.
    assumptions: Assumptions,
    /// The namespaces that ask for something.
    policies: HashMap<String, NamespacePolicy>,
    /// The objects whose conflicts may have changed; `None` while nobody reviews them.
    unreviewed: Option<BTreeSet<ObjectRef>>,
}

/// What is kept of an object besides its facts.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Known {
    pub api_version: String,
    pub uid: Option<String>,
    generation: Option<i64>,
    /// The resource of ours from which it was rendered.
    source: Option<ObjectRef>,
    ignores: Vec<IgnoreAnnotation>,
    claims_ports: bool,
    inputs_hash: Option<String>,
}

/// What a namespace's labels ask of the webhook.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct NamespacePolicy {
    pub enforce: bool,
    pub repair: bool,
}

/// A method that returns `bool` tells whether a verdict may have changed.
impl Inventory {
    pub fn new(vm_defaults: VmDefaults) -> Self {
        // The webhook is sent the VictoriaMetrics kinds only where we run them.
        let vm_operator = VmOperator::Portwarden;
        let assumptions = Assumptions {
            inputs_may_follow: true,
            vm_operator,
            vm_defaults,
            ..Assumptions::default()
        };
        Self { assumptions, ..Self::default() }
    }

    /// Takes in an object, unless a later generation of it is known: our own writes arrive ahead of the watch.
    pub fn put(&mut self, json: &Value, config: &Config) -> bool {
        let object = Object::from_json(json);
        let (reference, metadata) = (object.reference(), &json["metadata"]);
        let (uid, generation) =
            (metadata["uid"].as_str().map(str::to_owned), metadata["generation"].as_i64());
        if self
            .known
            .get(reference)
            .is_some_and(|known| known.uid == uid && known.generation > generation)
        {
            return false;
        }
        self.documents.set_reader(reference, Some(json));
        let facts = self.facts_of(json, &object, config);
        let known = Known {
            api_version: object.api_version().to_owned(),
            uid,
            generation,
            source: source_of(json),
            ignores: IgnoreAnnotation::of(&object).collect(),
            claims_ports: facts.claims_shared_ports(),
            inputs_hash: inputs_hash(json).map(str::to_owned),
        };
        let new_ignores =
            self.known.get(reference).is_some_and(|before| before.ignores != known.ignores);
        let changed = self.index.insert(facts) || new_ignores;
        let before = self.known.insert(reference.clone(), known);
        if changed {
            self.review(reference, before.as_ref());
        }
        changed
    }

    pub fn remove(&mut self, object: &ObjectRef) -> bool {
        self.documents.set_reader(object, None);
        let before = self.known.remove(object);
        self.review(object, before.as_ref());
        self.index.remove(object)
    }

    /// Takes in a ConfigMap, or its absence, and reads its readers anew.
    pub fn put_config_map(
        &mut self,
        config_map: &ObjectRef,
        json: Option<&Value>,
        config: &Config,
    ) -> bool {
        let readers = if self.documents.set_config_map(config_map, json) {
            self.documents.readers_of(config_map)
        } else {
            Vec::new()
        };
        readers.iter().fold(false, |changed, reader| self.put(reader, config) | changed)
    }

    pub fn set_policy(&mut self, namespace: &str, policy: NamespacePolicy) {
        if policy == NamespacePolicy::default() {
            self.policies.remove(namespace);
        } else {
            self.policies.insert(namespace.to_owned(), policy);
        }
    }

    pub fn policy(&self, namespace: &str) -> NamespacePolicy {
        self.policies.get(namespace).copied().unwrap_or_default()
    }

    pub fn known(&self, object: &ObjectRef) -> Option<&Known> {
        self.known.get(object)
    }

    /// Whether `json` would restart the pods of a running `object` with other ConfigMaps or Secrets.
    pub fn has_other_inputs(&self, object: &ObjectRef, json: &Value) -> bool {
        self.known
            .get(object)
            .is_some_and(|known| known.inputs_hash.as_deref() != inputs_hash(json))
    }

    /// The objects whose conflicts may have changed since the last call; at first, all that claim a port.
    pub fn take_unreviewed(&mut self) -> BTreeSet<ObjectRef> {
        let claimants = self
            .known
            .iter()
            .filter(|(_, known)| known.claims_ports)
            .map(|(object, _)| object.clone());
        match self.unreviewed.replace(BTreeSet::new()) {
            Some(changed) if changed.iter().all(|object| object.kind != "Node") => changed,
            changed => changed.into_iter().flatten().chain(claimants).collect(),
        }
    }

    pub fn stop_reviewing(&mut self) {
        self.unreviewed = None;
    }

    fn review(&mut self, object: &ObjectRef, before: Option<&Known>) {
        let claims =
            before.into_iter().chain(self.known.get(object)).any(|known| known.claims_ports);
        if let Some(unreviewed) =
            self.unreviewed.as_mut().filter(|_| claims || object.kind == "Node")
        {
            unreviewed.insert(object.clone());
        }
    }

    /// The facts of an object as its pods will run: with its ConfigMaps, and repaired where that is asked for.
    fn facts_of(&self, json: &Value, object: &Object, config: &Config) -> Facts {
        let config_maps = self.documents.config_maps_of(json);
        let repaired =
            self.as_admitted(json, &config_maps, config).map(|json| Object::from_json(&json));
        Facts::gather(
            config_maps.iter().chain([repaired.as_ref().unwrap_or(object)]),
            &config.settings,
        )
    }
}

fn inputs_hash(json: &Value) -> Option<&str> {
    json["spec"]["template"]["metadata"]["annotations"][INPUTS_HASH_ANNOTATION].as_str()
}

/// The controller of `json`, if it is one of the kinds that we serve.
fn source_of(json: &Value) -> Option<ObjectRef> {
    let metadata = &json["metadata"];
    let is_ours = |owner: &&Value| {
        owner["controller"] == true
            && metadata["labels"]["app.kubernetes.io/managed-by"] == "portwarden"
    };
    let owner = metadata["ownerReferences"].as_array()?.iter().find(is_ours)?;
    Some(ObjectRef::new(
        owner["kind"].as_str()?,
        metadata["namespace"].as_str(),
        owner["name"].as_str()?,
    ))
}
