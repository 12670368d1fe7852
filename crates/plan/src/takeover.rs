//! Recognises the objects and the fields that another operator wrote.

use kube::{ResourceExt, api::DynamicObject};
use serde_json::{Value, json};

use crate::{
    managed_fields::{is_ours, unite},
    write::FIELD_MANAGER,
};

/// An operator whose objects a product takes over.
pub struct Predecessor {
    /// An object that nobody controls is inherited if it has our values for all of these.
    pub labels: &'static [&'static str],
    /// Fields that only that operator writes, as JSON pointers into `fieldsV1`. Its manager's name differs by build.
    pub marks: &'static [&'static str],
    /// The finalizer that it puts on them.
    pub finalizer: &'static str,
    /// Given a resource and its controllers: a merge patch with which that operator would keep the running versions.
    pub pin_versions: fn(&Value, &[Value]) -> Option<Value>,
}

impl Predecessor {
    pub(crate) fn labelled(&self, live: &DynamicObject, desired: &Value) -> bool {
        self.labels.iter().all(|label| {
            let wanted = desired["metadata"]["labels"][*label].as_str();
            wanted.is_some() && live.labels().get(*label).map(String::as_str) == wanted
        })
    }

    /// `managedFields` with its entries folded into ours; `None` if it has none.
    pub(crate) fn handed_over(&self, entries: &Value) -> Option<Vec<Value>> {
        let is_marked =
            |entry: &Value| self.marks.iter().any(|mark| entry["fieldsV1"].pointer(mark).is_some());
        let (folded, mut others): (Vec<_>, Vec<_>) =
            entries.as_array()?.iter().cloned().partition(|entry| {
                entry["subresource"].is_null() && (is_ours(entry) || is_marked(entry))
            });
        let mut ours = folded.iter().find(|entry| !is_ours(entry))?.clone();
        for entry in &folded {
            unite(&mut ours["fieldsV1"], &entry["fieldsV1"]);
        }
        ours["manager"] = json!(FIELD_MANAGER);
        ours["operation"] = json!("Apply");
        others.push(ours);
        Some(others)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_marked_manager_is_relieved_and_only_once() {
        let predecessor = Predecessor {
            labels: &[],
            marks: &["/f:mark"],
            finalizer: "",
            pin_versions: |_, _| None,
        };
        let entry = |manager, operation, fields| json!({"manager": manager, "operation": operation, "fieldsV1": fields});
        let mesh = entry("mesh", "Update", json!({"f:spec": {"f:injected": {}}}));
        let before = json!([
            entry("app", "Update", json!({"f:mark": {}, "f:spec": {"f:old": {}}})),
            mesh,
            entry("portwarden", "Apply", json!({"f:spec": {"f:new": {}}})),
        ]);
        let after = json!(predecessor.handed_over(&before));
        let ours = entry(
            "portwarden",
            "Apply",
            json!({"f:mark": {}, "f:spec": {"f:old": {}, "f:new": {}}}),
        );
        assert_eq!(after, json!([mesh, ours]));
        assert_eq!(predecessor.handed_over(&after), None);
    }
}
