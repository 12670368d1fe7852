//! What the watches have shown, and what the operator has written since.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use portwarden_model::ObjectRef;
use portwarden_network::cluster::{Cluster, Node, NodeNetwork, Template};
use portwarden_workload::text_of;
use serde_json::{Value, json};

use super::plan::Write;

#[derive(Default)]
pub(super) struct Known {
    pub cluster: Cluster,
    /// The namespaces whose templates are run; with none, all.
    pub scopes: Vec<String>,
    /// Those in these namespaces, also while they are being deleted.
    pub templates: BTreeMap<String, TemplateObject>,
    /// The generation and the resource version of each NodeNetwork.
    pub versions: HashMap<String, (i64, String)>,
    /// The status of each HostNetwork.
    pub host_networks: HashMap<String, Value>,
    /// The nodes whose last assignment may or may not have been written.
    pub doubtful: BTreeSet<String>,
    /// The last Event about each node, by the UID of its NodeNetwork.
    pub complaints: HashMap<String, String>,
}

pub(super) struct TemplateObject {
    pub name: ObjectRef,
    pub metadata: Value,
    /// As we last wrote it, since hostplumber's own CRD drops all of it.
    pub status: Value,
    /// Whether the object has that status.
    pub is_stored: bool,
}

/// Each `set_` returns whether a decision may have changed.
impl Known {
    pub fn set_node(&mut self, name: &ObjectRef, json: Option<Value>) -> bool {
        let node = json.map(|json| Node::from_json(&json));
        let old = self.cluster.nodes.remove(&name.name);
        self.cluster.nodes.extend(node.clone().map(|node| (name.name.clone(), node)));
        old != node
    }

    pub fn set_network(&mut self, name: &ObjectRef, json: Option<Value>) -> bool {
        let name = &name.name;
        let Some(json) = json else {
            self.versions.remove(name);
            self.cluster
                .networks
                .remove(name)
                .inspect(|gone| _ = self.complaints.remove(&gone.uid));
            return true;
        };
        let (network, metadata) = (NodeNetwork::from_json(&json), &json["metadata"]);
        let generation = metadata["generation"].as_i64().unwrap_or_default();
        let is_same = self.cluster.networks.get(name).is_some_and(|known| known.uid == network.uid);
        // The watch may be behind our own write, and the node would seem not to have its turn.
        if is_same && self.versions.get(name).is_some_and(|(known, _)| *known > generation) {
            return false;
        }
        self.versions
            .insert(name.clone(), (generation, text_of(&metadata["resourceVersion"]).to_owned()));
        self.cluster.networks.insert(name.clone(), network);
        true
    }

    pub fn set_template(&mut self, name: &ObjectRef, json: Option<Value>) -> bool {
        let key = Template::name_of(name);
        let old = self.templates.remove(&key);
        self.cluster.templates.remove(&key);
        let Some(mut json) = json else { return true };
        if !self.scopes.is_empty()
            && self.scopes.iter().all(|scope| Some(scope) != name.namespace.as_ref())
        {
            self.cluster.templates.insert(key, Template::foreign());
            return true;
        }
        if json["metadata"]["deletionTimestamp"].is_null() {
            self.cluster.templates.insert(key.clone(), Template::from_json(&key, &json));
        }
        let old = old.filter(|old| old.metadata["uid"] == json["metadata"]["uid"]);
        let live = json["status"].take();
        let status = old.map_or_else(|| live.clone(), |old| old.status);
        let field = |name: &str| json["metadata"][name].clone();
        let metadata = json!({"uid": field("uid"), "generation": field("generation"), "finalizers": field("finalizers")});
        self.templates.insert(
            key,
            TemplateObject { name: name.clone(), metadata, is_stored: status == live, status },
        );
        true
    }

    pub fn set_host_network(&mut self, name: &ObjectRef, json: Option<Value>) -> bool {
        let status = json.map(|mut json| json["status"].take());
        let old = self.host_networks.remove(&name.name);
        self.host_networks.extend(status.clone().map(|status| (name.name.clone(), status)));
        old != status
    }

    /// Takes in a NodeNetwork as the API server has just returned it.
    pub fn set_answer(&mut self, node: &str, json: Option<Value>) {
        self.set_network(&ObjectRef::new("NodeNetwork", None, node), json);
        self.doubtful.remove(node);
    }

    pub fn note_written(&mut self, write: Write, answer: Option<Value>) {
        match write {
            Write::Assign { node, .. } | Write::Enrol { node, .. } => {
                self.set_answer(&node, answer);
            }
            Write::Report { node, status, .. } => _ = self.host_networks.insert(node, status),
            Write::Status { template, status } => {
                self.templates
                    .entry(Template::name_of(&template))
                    .and_modify(|own| own.status = status);
            }
            Write::Warn { uid, message, about, .. } if about.namespace.is_none() => {
                _ = self.complaints.insert(uid, message);
            }
            Write::Warn { .. } | Write::Dismiss { .. } | Write::Release { .. } => {}
        }
    }
}
