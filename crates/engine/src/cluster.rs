//! What is known of a cluster: the facts of its objects, and the ports that pods and admitted resources claim.

mod documents;
mod packed;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use portwarden_check::{Facts, Index, Topic};
use portwarden_manifest::Object;
use portwarden_model::{ObjectRef, Rule};
use portwarden_plan::Links;
use portwarden_product::Assumptions;
use serde_json::Value;

use self::documents::Documents;
pub use self::documents::LARGEST_CONFIG_MAP;
use crate::{
    change::{Change, Claims, inputs_hash},
    config::Config,
    expand::expand,
    ignore::IgnoreAnnotation,
    repair::{Repair, repair},
    touched::Touched,
};

/// Pods of Deployments, StatefulSets and DaemonSets carry one of these labels.
pub const REVISION_LABELS: [&str; 2] = ["pod-template-hash", "controller-revision-hash"];

/// What is known of a cluster. [`Self::judge`] says what a change to it would break.
#[derive(Default)]
pub struct Cluster {
    pub(crate) config: Arc<Config>,
    pub(crate) index: Index,
    pub(crate) known: HashMap<ObjectRef, Box<Known>>,
    /// The admitted resources that claim ports, with the ignore annotations of their objects.
    holds: HashMap<ObjectRef, Vec<IgnoreAnnotation>>,
    /// From each resource to the objects that it now has.
    rendered: Links,
    documents: Documents,
    /// For rendering a resource that is being admitted.
    assumptions: Assumptions,
    /// The namespaces whose pods are repaired.
    repairing: BTreeSet<String>,
}

/// What is kept of an object besides its facts.
pub struct Known {
    /// Such as `apps/v1`.
    pub api_version: String,
    /// Its `metadata.uid`.
    pub uid: Option<String>,
    generation: Option<i64>,
    /// The resource from which it was rendered.
    resource: Option<ObjectRef>,
    ignores: Vec<IgnoreAnnotation>,
    /// Of the ConfigMaps and Secrets that its pods were started with.
    pub(crate) inputs_hash: Option<String>,
}

impl Cluster {
    /// An empty cluster, to be filled one object at a time.
    pub fn new(config: Arc<Config>, assumptions: Assumptions) -> Self {
        Self { config, assumptions, ..Self::default() }
    }

    /// A cluster that was read all at once, for a change that also brings all of its own facts.
    pub fn of(facts: Facts, config: Arc<Config>) -> Self {
        Self { config, index: facts.into(), ..Self::default() }
    }

    /// Takes effect on the facts of each object when it is next put.
    pub fn set_config(&mut self, config: Arc<Config>) {
        self.config = config;
    }

    /// Says whether a namespace has its pods repaired. Takes effect on each template when it is next put.
    pub fn set_repairing(&mut self, namespace: &str, is_repairing: bool) {
        if is_repairing {
            self.repairing.insert(namespace.to_owned());
        } else {
            self.repairing.remove(namespace);
        }
    }

    /// Adds or replaces an object, unless a later generation of it is known: our own writes arrive ahead of the watch.
    pub fn put(&mut self, json: &Value) -> Touched {
        let (kind, metadata) = (json["kind"].as_str().unwrap_or_default(), &json["metadata"]);
        let name = metadata["name"].as_str().unwrap_or_default();
        let reference = ObjectRef::new(kind, metadata["namespace"].as_str(), name);
        let (uid, generation) = (metadata["uid"].as_str(), metadata["generation"].as_i64());
        let known = self.known(&reference);
        if known.is_some_and(|known| known.uid.as_deref() == uid && known.generation > generation) {
            return Touched::default();
        }
        if kind == "ConfigMap" {
            return self.set_config_map(&reference, Some(json));
        }
        if is_replica(json) && !may_hold_host_ports(json) {
            return self.remove(&reference);
        }

        let object = Object::from_json(json);
        let (reference, facts) = (object.reference(), self.facts_of(json, &object));
        // Such as a pod that is terminating.
        let mut touched = Touched::from(if facts.is_empty() {
            self.index.remove(reference)
        } else {
            self.index.insert(facts)
        });
        let reference = &self.index.name_of(reference).clone();
        // Only the program of a pod on the host network can bind a host port that its config names.
        let is_reader = !is_replica(json) || json["spec"]["hostNetwork"] == true;
        let reads_services = self.may_be_repaired(json);
        self.documents.set_reader(reference, Some(json).filter(|_| is_reader), reads_services);

        let known = Known {
            api_version: object.api_version().to_owned(),
            uid: uid.map(str::to_owned),
            generation,
            resource: resource_of(json),
            ignores: IgnoreAnnotation::of(&object).collect(),
            inputs_hash: inputs_hash(json),
        };
        let old = self.forget(reference);
        let is_same = old.map_or(known.ignores.is_empty(), |old| {
            (&old.ignores, &old.inputs_hash) == (&known.ignores, &known.inputs_hash)
        });
        if !is_same {
            touched.merge(Topic::Object(reference.clone()).into());
        }
        if let Some(resource) = &known.resource {
            self.rendered.insert(resource.clone(), reference);
        }
        self.known.insert(reference.clone(), Box::new(known));
        self.repair_again_after(reference, touched)
    }

    /// Forgets an object.
    pub fn remove(&mut self, object: &ObjectRef) -> Touched {
        if object.kind == "ConfigMap" {
            return self.set_config_map(object, None);
        }
        self.documents.set_reader(object, None, false);
        self.forget(object);
        let touched = self.index.remove(object).into();
        self.repair_again_after(object, touched)
    }

    /// Gives an admitted resource the ports of all that it rendered, whether or not those objects are written yet.
    pub fn hold(&mut self, resource: &ObjectRef, claims: Claims) -> Touched {
        let mut touched = Touched::from(self.index.hold(resource, &claims.ports));
        let old = self.holds.remove(resource).unwrap_or_default();
        if !claims.is_empty() {
            if old != claims.ignores {
                touched.merge(Topic::Object(resource.clone()).into());
            }
            self.holds.insert(resource.clone(), claims.ignores);
        }
        touched
    }

    /// Undoes [`Self::hold`].
    pub fn release(&mut self, resource: &ObjectRef) -> Touched {
        self.hold(resource, Claims::default())
    }

    /// Releases every resource.
    pub fn release_all(&mut self) -> Touched {
        let resources: Vec<_> = self.holds.keys().cloned().collect();
        resources.iter().map(|resource| self.release(resource)).collect()
    }

    /// What is kept of an object that was put.
    pub fn known(&self, object: &ObjectRef) -> Option<&Known> {
        self.known.get(object).map(Box::as_ref)
    }

    /// The objects that take a host port or a node port.
    pub fn port_holders(&self) -> impl Iterator<Item = &ObjectRef> {
        self.index.port_holders()
    }

    /// A pod with its certain faults repaired, if it has any.
    pub fn repaired(&self, pod: &Value) -> Option<Repair> {
        self.repair(pod, &self.documents.config_maps_of(pod))
    }

    /// The change that one request makes: `object` is stored, in place of `old` if it is an update.
    pub fn change_to(&self, object: &Value, old: Option<Value>) -> Change {
        let edited = (object["kind"] == "ConfigMap").then(|| Object::from_json(object));
        let mut readers =
            edited.as_ref().map(|edited| self.documents.readers_of(edited.reference()));
        // A running pod has read its ConfigMaps already.
        if let Some(readers) = &mut readers {
            readers.retain(|reader| !is_replica(reader));
        }

        let mut objects = Vec::new();
        for json in readers.as_deref().unwrap_or(std::slice::from_ref(object)) {
            let mut config_maps = self.documents.config_maps_of(json);
            if let Some(edited) = &edited {
                config_maps.retain(|known| known.reference() != edited.reference());
                config_maps.push(edited.clone());
            }
            objects.push(Object::from_json(
                self.as_admitted(json, &config_maps).as_ref().unwrap_or(json),
            ));
            objects.extend(config_maps);
        }
        // A resource stands for its objects and its claims, which it is about to replace.
        let written = || objects.iter().map(Object::reference);
        let is_rendered_again = |object: &&Object| {
            let resource = self.resource_of(object.reference());
            resource.is_some_and(|resource| written().any(|other| other == resource))
        };
        let expansion =
            expand(objects.iter().filter(|object| !is_rendered_again(object)), &self.assumptions);
        let mut removed: Vec<_> =
            written().flat_map(|resource| self.rendered.of(resource)).cloned().collect();
        removed.retain(|child| expansion.objects.iter().all(|new| new.reference() != child));
        removed.extend(written().filter(|resource| self.holds.contains_key(resource)).cloned());
        Change::of_request(&objects, expansion, removed, old, &self.config)
    }

    /// The resource from which an object was rendered.
    pub(crate) fn resource_of(&self, object: &ObjectRef) -> Option<&ObjectRef> {
        let live = self.known(object).and_then(|known| known.resource.as_ref());
        live.or_else(|| self.index.claimant_of(object))
    }

    /// Whether an object, as it is stored or was admitted, has an ignore annotation for a rule.
    pub(crate) fn ignores(&self, object: &ObjectRef, rule: Rule) -> bool {
        let stored = self.known(object).map(|known| &known.ignores);
        let admitted = self.index.claimant_of(object).and_then(|resource| self.holds.get(resource));
        stored.into_iter().chain(admitted).flatten().any(|ignore| ignore.silences(object, rule))
    }

    fn forget(&mut self, object: &ObjectRef) -> Option<Box<Known>> {
        let known = self.known.remove(object)?;
        if let Some(resource) = &known.resource {
            self.rendered.remove(resource, object);
        }
        Some(known)
    }

    fn set_config_map(&mut self, config_map: &ObjectRef, json: Option<&Value>) -> Touched {
        if !self.documents.set_config_map(config_map, json) {
            return Touched::default();
        }
        self.documents.readers_of(config_map).iter().map(|reader| self.put(reader)).collect()
    }

    /// A Service that targets a port by number keeps it from being repaired.
    fn repair_again_after(&mut self, changed: &ObjectRef, touched: Touched) -> Touched {
        if changed.kind != "Service" || touched.is_empty() {
            return touched;
        }
        let templates = self.documents.readers_of_services(changed);
        templates.iter().map(|template| self.put(template)).chain([touched]).collect()
    }

    /// The facts of an object as its pods will run: with its ConfigMaps, and repaired where that is asked for.
    fn facts_of(&self, json: &Value, object: &Object) -> Facts {
        let (config_maps, settings) = (self.documents.config_maps_of(json), &self.config.settings);
        if is_replica(json) {
            return Facts::default().with_running_pods([object], &config_maps, settings);
        }
        let repaired = self.as_admitted(json, &config_maps).map(|json| Object::from_json(&json));
        Facts::gather(config_maps.iter().chain([repaired.as_ref().unwrap_or(object)]), settings)
    }

    /// A template as its pods will be admitted, if they will be repaired.
    fn as_admitted(&self, json: &Value, config_maps: &[Object]) -> Option<Value> {
        let repair = self.is_under_repair(json).then(|| self.repair(json, config_maps))??;
        Some(repair.json)
    }

    /// Whether its pods would be repaired if no Service stood in the way.
    fn may_be_repaired(&self, json: &Value) -> bool {
        self.is_under_repair(json)
            && repair(json, &self.documents.config_maps_of(json), &self.config, |_| BTreeSet::new())
                .is_some()
    }

    fn is_under_repair(&self, json: &Value) -> bool {
        let namespace = json["metadata"]["namespace"].as_str();
        !matches!(json["kind"].as_str(), Some("Pod" | "Service"))
            && namespace.is_some_and(|namespace| self.repairing.contains(namespace))
    }

    fn repair(&self, json: &Value, config_maps: &[Object]) -> Option<Repair> {
        repair(json, config_maps, &self.config, |facts| self.index.targeted_by_number(facts))
    }
}

/// Whether this is a pod that is known through its controller's template, but for the host ports that it holds.
fn is_replica(json: &Value) -> bool {
    let labels = &json["metadata"]["labels"];
    json["kind"] == "Pod" && REVISION_LABELS.iter().any(|label| labels.get(label).is_some())
}

fn may_hold_host_ports(pod: &Value) -> bool {
    let items = |list| Value::as_array(list).into_iter().flatten();
    let spec = &pod["spec"];
    let containers = items(&spec["containers"]).chain(items(&spec["initContainers"]));
    let mut ports = containers.flat_map(|container| items(&container["ports"]));
    spec["hostNetwork"] == true || ports.any(|port| port.get("hostPort").is_some())
}

/// The controller of an object that Portwarden rendered.
fn resource_of(json: &Value) -> Option<ObjectRef> {
    let metadata = &json["metadata"];
    if json["kind"] == "Pod" || metadata["labels"]["app.kubernetes.io/managed-by"] != "portwarden" {
        return None;
    }
    let owners = metadata["ownerReferences"].as_array()?;
    let owner = owners.iter().find(|owner| owner["controller"] == true)?;
    let namespace = metadata["namespace"].as_str();
    Some(ObjectRef::new(owner["kind"].as_str()?, namespace, owner["name"].as_str()?))
}
