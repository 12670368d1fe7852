//! Rendered objects, and the way back from their values to the fields of the `Workload`.

use portwarden_model::{ObjectRef, names::WORKLOAD_LABEL};
use serde_json::{Value, json};

use crate::reference_of;

/// A plain object, and where in the `Workload` its values came from.
#[derive(Clone, Debug, PartialEq)]
pub struct RenderedObject {
    /// The object.
    pub json: Value,
    origins: Origins,
}

impl RenderedObject {
    /// An object that goes with the `Workload` called `workload`. Nulls stand for absent fields.
    /// `origins` pairs its parts with the fields behind them, as JSON pointers.
    pub fn beside(workload: &str, mut json: Value, origins: Vec<(String, String)>) -> Self {
        let metadata = &mut json["metadata"];
        metadata["labels"][WORKLOAD_LABEL] = json!(workload);
        metadata["labels"]["app.kubernetes.io/managed-by"] = json!("portwarden");
        if metadata["annotations"] == json!({}) {
            metadata["annotations"] = Value::Null;
        }
        drop_nulls(&mut json);
        Self { json, origins: Origins(origins) }
    }

    /// Follows the origins one step further back, to the resource that was lowered to the `Workload`.
    pub fn trace(&mut self, further: impl Fn(&str) -> String) {
        self.origins.0.iter_mut().for_each(|(_, source)| *source = further(source));
    }

    /// The object's kind, namespace and name.
    pub fn reference(&self) -> ObjectRef {
        reference_of(&self.json)
    }

    /// A short hash of the whole object.
    pub fn hash(&self) -> String {
        hash([self.json.to_string().as_bytes()])
    }

    /// The field of the `Workload` that the value at `pointer` came from. Both are JSON pointers.
    ///
    /// Where the answer does not exist in the `Workload`, its nearest ancestor is the origin.
    pub fn origin(&self, pointer: &str) -> String {
        let within = |(rendered, source): &(String, String)| {
            let rest = pointer
                .strip_prefix(rendered.as_str())
                .filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
            Some((rendered.len(), format!("{source}{rest}")))
        };
        let closest = self.origins.0.iter().filter_map(within).max_by_key(|(length, _)| *length);
        closest.map_or_else(|| "/metadata/name".to_owned(), |(_, origin)| origin)
    }
}

/// Pairs of JSON pointers: a part of a rendered object, and the part of the `Workload` behind it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Origins(pub Vec<(String, String)>);

impl Origins {
    pub fn add(&mut self, rendered: impl Into<String>, source: impl Into<String>) {
        self.0.push((rendered.into(), source.into()));
    }
}

/// Removes the fields that are null, at any depth.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// The sixteen hexadecimal digits of a hash in an annotation or in status.
pub(super) fn hash<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    format!("{:016x}", portwarden_model::hash::of_parts(parts))
}
