//! Who holds which port across the cluster. Every replica keeps one, for the webhook and the controllers alike.

mod documents;
mod judge;
mod links;
mod packed;
pub(crate) mod watches;

use std::collections::{BTreeSet, HashMap};

use portwarden_check::{Facts, Index};
use portwarden_engine::{Assumptions, Config, IgnoreAnnotation, products};
use portwarden_manifest::Object;
use portwarden_model::{ObjectRef, names::INPUTS_HASH_ANNOTATION};
use serde_json::Value;

pub(crate) use self::judge::{describe, is_conflict};
use self::{documents::Documents, links::Links};

#[derive(Default)]
pub(crate) struct Inventory {
    index: Index,
    known: HashMap<ObjectRef, Box<Known>>,
    /// From each resource of ours to the objects that it now has.
    rendered: Links,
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
    pub fn new(environment: std::collections::BTreeMap<String, String>) -> Self {
        // The webhook is sent a product's kinds only where we run them.
        let taken_over = products::all().map(|table| table.name).collect();
        let assumptions = Assumptions {
            inputs_may_follow: true,
            skips_bad_children: true,
            taken_over,
            environment,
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
        let heeds_services = reference.kind != "Service" && self.may_be_repaired(json, config);
        self.documents.set_reader(reference, Some(json), heeds_services);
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
        let mut concerned = self.concerned_by(reference);
        let before = self.forget(reference);
        let new_ignores = before.is_some_and(|before| before.ignores != known.ignores);
        if let Some(source) = &known.source {
            self.rendered.insert(source.clone(), reference);
        }
        self.known.insert(reference.clone(), Box::new(known));
        let changed = self.index.insert(&facts) || new_ignores;
        if changed {
            concerned.extend(self.concerned_by(reference));
            self.review(concerned);
            self.repair_anew_for(reference, config);
        }
        changed
    }

    pub fn remove(&mut self, object: &ObjectRef, config: &Config) -> bool {
        self.documents.set_reader(object, None, false);
        self.review(self.concerned_by(object));
        self.forget(object);
        let changed = self.index.remove(object);
        self.repair_anew_for(object, config);
        changed
    }

    /// A Service that targets a port by number keeps it from being repaired.
    fn repair_anew_for(&mut self, changed: &ObjectRef, config: &Config) {
        if changed.kind == "Service" {
            for template in self.documents.heeding(changed) {
                self.put(&template, config);
            }
        }
    }

    fn forget(&mut self, object: &ObjectRef) -> Option<Box<Known>> {
        let known = self.known.remove(object)?;
        if let Some(source) = &known.source {
            self.rendered.remove(source, object);
        }
        Some(known)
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
        self.known.get(object).map(Box::as_ref)
    }

    /// Whether `json` would restart the pods of a running `object` with other ConfigMaps or Secrets.
    pub fn has_other_inputs(&self, object: &ObjectRef, json: &Value) -> bool {
        self.known
            .get(object)
            .is_some_and(|known| known.inputs_hash.as_deref() != inputs_hash(json))
    }

    /// The objects whose conflicts may have changed since the last call; at first, all that claim a port.
    pub fn take_unreviewed(&mut self) -> BTreeSet<ObjectRef> {
        self.unreviewed.replace(BTreeSet::new()).unwrap_or_else(|| {
            let claimants = self.known.iter().filter(|(_, known)| known.claims_ports);
            claimants.map(|(object, _)| object.clone()).collect()
        })
    }

    pub fn stop_reviewing(&mut self) {
        self.unreviewed = None;
    }

    fn review(&mut self, objects: Vec<ObjectRef>) {
        if let Some(unreviewed) = &mut self.unreviewed {
            unreviewed.extend(objects);
        }
    }

    /// The objects whose conflicts depend on `object` as it now stands.
    fn concerned_by(&self, object: &ObjectRef) -> Vec<ObjectRef> {
        if self.unreviewed.is_none() {
            return Vec::new();
        }
        let itself = self.known(object).is_some_and(|known| known.claims_ports).then_some(object);
        self.index.claimants_of(object).chain(itself).cloned().collect()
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn daemon_set(pool: &str) -> Value {
        let container = json!({"name": "main", "image": "a", "ports": [{"containerPort": 9100}]});
        let pod =
            json!({"hostNetwork": true, "nodeSelector": {"pool": pool}, "containers": [container]});
        let metadata = json!({"namespace": "agents", "name": pool});
        let spec = json!({"template": {"metadata": {"labels": {"app": pool}}, "spec": pod}});
        json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": metadata, "spec": spec})
    }

    fn node(pool: &str) -> Value {
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n", "labels": {"pool": pool}}})
    }

    #[test]
    fn a_service_holds_back_a_repair_whenever_it_arrives() {
        let (mut inventory, config) = (Inventory::default(), Config::default());
        inventory.set_policy("agents", NamespacePolicy { enforce: true, repair: true });
        let (mut stale, mut rival) = (daemon_set("a"), daemon_set("a"));
        let container = &mut stale["spec"]["template"]["spec"]["containers"][0];
        container["image"] = json!("prom/node-exporter:v1.5.0");
        container["args"] = json!(["--web.listen-address=:9200"]);
        container["ports"][0]["name"] = json!("metrics");
        rival["metadata"]["namespace"] = json!("others");
        let clashes =
            |inventory: &Inventory| inventory.brought_by(&rival, &config).iter().any(is_conflict);
        inventory.put(&stale, &config);
        assert!(!clashes(&inventory));

        let spec = json!({"selector": {"app": "a"}, "ports": [{"port": 80, "targetPort": 9100}]});
        let metadata = json!({"namespace": "agents", "name": "a"});
        let service =
            json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec});
        inventory.put(&service, &config);
        assert!(clashes(&inventory));
        inventory.remove(&ObjectRef::new("Service", Some("agents"), "a"), &config);
        assert!(!clashes(&inventory));
    }

    #[test]
    fn a_node_puts_up_for_review_only_those_that_it_leaves_or_joins() {
        let (mut inventory, config) = (Inventory::default(), Config::default());
        let unreviewed = |inventory: &mut Inventory| -> Vec<_> {
            inventory.take_unreviewed().into_iter().map(|object| object.name.clone()).collect()
        };
        for object in [node("a"), daemon_set("a"), daemon_set("b"), daemon_set("c")] {
            inventory.put(&object, &config);
        }
        assert_eq!(unreviewed(&mut inventory), ["a", "b", "c"]);
        inventory.put(&node("a"), &config);
        assert!(unreviewed(&mut inventory).is_empty());
        inventory.put(&node("b"), &config);
        assert_eq!(unreviewed(&mut inventory), ["a", "b"]);
        inventory.remove(&ObjectRef::new("Node", None, "n"), &config);
        assert_eq!(unreviewed(&mut inventory), ["b"]);
    }
}
