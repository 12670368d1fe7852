//! A key of a ConfigMap or Secret.

use portwarden_plan::{Halt, Snapshot, contents};
use portwarden_workload::Input;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::values::Value;

/// A key of a ConfigMap or Secret in the resource's namespace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(clippy::struct_field_names, reason = "as in Kubernetes' selectors")]
pub(crate) struct Key {
    pub name: String,
    pub key: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    in_config_map: bool,
}

impl Key {
    pub fn secret(name: &str, key: &str) -> Self {
        Self { name: name.to_owned(), key: key.to_owned(), in_config_map: false }
    }

    /// The Secret's key that a mapping gives as `name` and `key`.
    pub fn named(reference: &Value) -> Option<Self> {
        Some(Self::secret(reference.get("name").as_str()?, reference.get("key").as_str()?))
    }

    /// The one that a mapping gives as `secretKeyRef` or `configMapKeyRef`.
    pub fn selected_by(source: &Value) -> Option<Self> {
        let in_config_map = Self::named(&source.get("configMapKeyRef"));
        Self::named(&source.get("secretKeyRef"))
            .or(in_config_map.map(|key| Self { in_config_map: true, ..key }))
    }

    /// The source of a projected volume that has it at `path`.
    pub fn projected(&self, path: &str, is_optional: bool) -> Json {
        let kind = if self.in_config_map { "configMap" } else { "secret" };
        let items = [json!({"key": self.key, "path": path})];
        json!({kind: {"name": self.name, "items": items, "optional": is_optional.then_some(true)}})
    }

    /// A container's variable that has it, if it is a Secret's.
    pub fn variable(&self, name: &str) -> Json {
        json!({"name": name, "valueFrom": {"secretKeyRef": {"name": self.name, "key": self.key}}})
    }

    pub fn input(&self) -> Input {
        if self.in_config_map { Input::config_map(&self.name) } else { Input::secret(&self.name) }
    }

    /// Its value, if it exists. A change to it brings on a reconcile.
    pub fn read(&self, api: &Snapshot, namespace: &str) -> Result<Option<Vec<u8>>, Halt> {
        let object = api.input(&self.input().within(namespace))?;
        Ok(object.and_then(|object| contents(&object).data.remove(&self.key)))
    }

    /// The same as text, without the line break that ends a file.
    pub fn text(&self, api: &Snapshot, namespace: &str) -> Result<Option<String>, Halt> {
        let text = |bytes: Vec<u8>| {
            String::from_utf8_lossy(&bytes).trim_end_matches(['\r', '\n']).to_owned()
        };
        Ok(self.read(api, namespace)?.map(text))
    }
}
