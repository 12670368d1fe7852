//! The little that must be kept as text: small ConfigMaps, and the specs of those who read one.
//!
//! A ConfigMap edit is judged by reading its readers anew, which their facts alone would not allow.

use std::collections::{BTreeSet, HashMap};

use portwarden_manifest::Object;
use portwarden_model::ObjectRef;
use serde_json::{Value, json};

/// A larger ConfigMap, such as a dashboard, is not kept. What is in it is then unknown, which means silence.
const LARGEST_CONFIG_MAP: usize = 32 * 1024;
/// It is in every namespace and every pod, and holds no port.
const CLUSTER_AUTHORITY: &str = "kube-root-ca.crt";

#[derive(Default)]
pub(super) struct Documents {
    config_maps: HashMap<ObjectRef, Box<str>>,
    specs: HashMap<ObjectRef, (Box<str>, BTreeSet<ObjectRef>)>,
    readers: HashMap<ObjectRef, BTreeSet<ObjectRef>>,
}

impl Documents {
    /// Returns whether what is known of it changed.
    pub fn set_config_map(&mut self, reference: &ObjectRef, json: Option<&Value>) -> bool {
        let text = json.filter(|_| reference.name != CLUSTER_AUTHORITY).map(|json| {
            // Of binary data only the names matter.
            let binary: Option<Value> = json["binaryData"].as_object().map(|data| data.keys().map(|key| (key, "")).collect());
            let metadata = json!({"namespace": reference.namespace, "name": reference.name});
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": json["data"], "binaryData": binary}).to_string()
        });
        match text.filter(|text| text.len() <= LARGEST_CONFIG_MAP) {
            Some(text) => self
                .config_maps
                .insert(reference.clone(), text.as_str().into())
                .is_none_or(|before| *before != text),
            None => self.config_maps.remove(reference).is_some(),
        }
    }

    pub fn set_reader(&mut self, reader: &ObjectRef, json: Option<&Value>) {
        for config_map in self.specs.remove(reader).into_iter().flat_map(|(_, read)| read) {
            if self
                .readers
                .get_mut(&config_map)
                .is_some_and(|readers| readers.remove(reader) && readers.is_empty())
            {
                self.readers.remove(&config_map);
            }
        }
        let Some((json, read)) =
            json.map(|json| (json, read_by(json))).filter(|(_, read)| !read.is_empty())
        else {
            return;
        };
        for config_map in &read {
            self.readers.entry(config_map.clone()).or_default().insert(reader.clone());
        }
        let kept = json!({"apiVersion": json["apiVersion"], "kind": json["kind"], "metadata": json["metadata"], "spec": json["spec"]});
        self.specs.insert(reader.clone(), (kept.to_string().into(), read));
    }

    pub fn readers_of(&self, config_map: &ObjectRef) -> Vec<Value> {
        let readers = self.readers.get(config_map).into_iter().flatten();
        readers.filter_map(|reader| serde_json::from_str(&self.specs.get(reader)?.0).ok()).collect()
    }

    /// Those of an object's ConfigMaps that are known.
    pub fn config_maps_of(&self, json: &Value) -> Vec<Object> {
        let known =
            read_by(json).into_iter().filter_map(|config_map| self.config_maps.get(&config_map));
        known
            .filter_map(|text| Some(Object::from_json(&serde_json::from_str(text).ok()?)))
            .collect()
    }
}

/// The ConfigMaps that a spec names, whatever its kind.
fn read_by(json: &Value) -> BTreeSet<ObjectRef> {
    fn visit<'a>(value: &'a Value, names: &mut Vec<&'a str>) {
        for (key, child) in value.as_object().into_iter().flatten() {
            match key.as_str() {
                "configMap" | "configMapRef" | "configMapKeyRef" => {
                    names.extend(child.as_str().or(child["name"].as_str()));
                }
                _ => visit(child, names),
            }
        }
        value.as_array().into_iter().flatten().for_each(|item| visit(item, names));
    }
    let mut names = Vec::new();
    visit(&json["spec"], &mut names);
    let namespace = json["metadata"]["namespace"].as_str();
    names
        .into_iter()
        .filter(|name| *name != CLUSTER_AUTHORITY)
        .map(|name| ObjectRef::new("ConfigMap", namespace, name))
        .collect()
}
