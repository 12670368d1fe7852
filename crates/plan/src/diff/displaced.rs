//! Finds the fields that others have put in place of ours, as against beside them.
//!
//! An apply puts ours back but leaves theirs, and the two together are wrong or invalid: a Service with its old and its
//! edited port, a probe with two handlers, a pod template that is half of one revision and half of another.

use portwarden_workload::items_of;
use serde_json::{Map, Value};

use crate::managed_fields::{entries, is_ours, unite};

/// `kubectl rollout undo` writes under the program's bare name. kubectl's other commands add their own.
const ROLLBACK_MANAGER: &str = "kubectl";
/// Whoever rolls a Deployment back also restores its annotations.
const HASH_FIELD: &str = "/f:metadata/f:annotations/f:portwarden.dev~1rendered-hash";

/// The ends of the paths of values that have one source, handler or type.
const UNIONS: [&str; 8] = [
    ".env[]",
    ".valueFrom",
    ".volumes[]",
    "Probe",
    ".postStart",
    ".preStop",
    ".strategy",
    ".updateStrategy",
];

/// The `managedFields` of `live` with the displacing fields made ours; `None` if there are none.
pub(super) fn reclaim(desired: &Value, live: &Value) -> Option<Vec<Value>> {
    take(desired, live, |manager, field| {
        is_rollback(manager) && field.is_rolled_back() || field.displaces_ours()
    })
}

/// The same for what others own next to these fields, which the API server finds invalid only together with ours.
pub(super) fn reclaim_around<'a>(
    desired: &Value,
    live: &Value,
    invalid: impl Iterator<Item = &'a str>,
) -> Option<Vec<Value>> {
    let places: Vec<_> = invalid.filter_map(surroundings).collect();
    take(desired, live, |_, field| places.contains(&field.path))
}

/// `spec.ports[1].nodePort` lies in `.spec.ports[]`. The whole spec is never the answer.
fn surroundings(field: &str) -> Option<String> {
    let pieces = field.strip_prefix("spec.")?.split('[');
    let pieces = pieces.map(|piece| piece.split_once(']').map_or(piece, |(_, rest)| rest));
    let path = pieces.collect::<Vec<_>>().join("[]");
    Some(format!(".spec.{}", path.rsplit_once('.').map_or(&*path, |(parent, _)| parent)))
}

fn is_rollback(manager: &Value) -> bool {
    manager["operation"] == "Update"
        && manager["fieldsV1"].pointer("/f:spec/f:template").is_some()
        && (manager["manager"] == ROLLBACK_MANAGER
            || manager["fieldsV1"].pointer(HASH_FIELD).is_some())
}

fn take(
    desired: &Value,
    live: &Value,
    is_taken: impl Fn(&Value, &Field) -> bool,
) -> Option<Vec<Value>> {
    let root = Field { path: String::new(), desired, live, parent: None };
    let (mut ours, mut others): (Vec<_>, Vec<_>) = entries(live).cloned().partition(is_ours);
    let (mut ours, mut has_taken) = (ours.pop()?, false);
    for entry in others.iter_mut().filter(|entry| entry["subresource"].is_null()) {
        let manager = entry.clone();
        let taken = split_off(&mut entry["fieldsV1"], &root, &|field| is_taken(&manager, field));
        has_taken |= !taken.is_empty();
        unite(&mut ours["fieldsV1"], &Value::Object(taken));
    }
    others.push(ours);
    has_taken.then_some(others)
}

/// Removes what `is_taken` from `fields`, a manager's share of `parent`, and returns it.
fn split_off(
    fields: &mut Value,
    parent: &Field,
    is_taken: &dyn Fn(&Field) -> bool,
) -> Map<String, Value> {
    let mut taken = Map::new();
    let Some(fields) = fields.as_object_mut() else { return taken };
    fields.retain(|key, inner| {
        let Some(field) = parent.child(key) else { return true };
        if is_taken(&field) {
            taken.insert(key.clone(), inner.take());
            return false;
        }
        let within = split_off(inner, &field, is_taken);
        if within.is_empty() {
            return true;
        }
        taken.insert(key.clone(), within.into());
        // Left empty, it would claim the field itself.
        inner.as_object().is_some_and(|rest| !rest.is_empty())
    });
    taken
}

/// One place in the rendered and in the live object.
struct Field<'a> {
    /// Such as `.spec.ports[].name`.
    path: String,
    desired: &'a Value,
    live: &'a Value,
    parent: Option<&'a Field<'a>>,
}

impl Field<'_> {
    /// `key` is `f:NAME` for a field, or `k:{...}` for the entry of a list that has those values.
    fn child(&self, key: &str) -> Option<Field<'_>> {
        let (step, desired, live) = if let Some(name) = key.strip_prefix("f:") {
            (format!(".{name}"), &self.desired[name], &self.live[name])
        } else {
            let key: Map<_, _> = serde_json::from_str(key.strip_prefix("k:")?).ok()?;
            ("[]".to_owned(), entry(self.desired, &key), entry(self.live, &key))
        };
        Some(Field { path: format!("{}{step}", self.path), desired, live, parent: Some(self) })
    }

    fn is_rolled_back(&self) -> bool {
        self.path == ".spec.template"
            || self.path.starts_with(".metadata.annotations.portwarden.dev/")
    }

    fn displaces_ours(&self) -> bool {
        let is_other_limit = matches!(&*self.path, ".spec.minAvailable" | ".spec.maxUnavailable")
            && self.desired.is_null();
        is_other_limit || self.is_other_alternative() || self.is_ours_under_another_key()
    }

    fn is_other_alternative(&self) -> bool {
        let is_replaced = |(name, wanted): (&String, &Value)| match name.as_str() {
            "type" => *wanted != self.live[name],
            _ => (name == "value" || wanted.is_object()) && self.live[name].is_null(),
        };
        UNIONS.iter().any(|end| self.path.ends_with(end))
            && self.desired.as_object().is_some_and(|fields| fields.iter().any(is_replaced))
    }

    /// Ports are keyed by number and mounts by path, so an edit of those makes a new entry with the name of ours.
    fn is_ours_under_another_key(&self) -> bool {
        let Some(list) = self.parent.filter(|_| self.desired.is_null()) else { return false };
        let keys: &[&str] = match self.path.rsplit('.').next() {
            Some("ports[]") => &["port", "containerPort", "protocol"],
            Some("volumeMounts[]") => &["mountPath"],
            _ => return false,
        };
        let is_missing = |ours: &Value| {
            let key = keys.iter().filter_map(|key| Some(((*key).into(), ours.get(key)?.clone())));
            entry(list.live, &key.collect()).is_null()
        };
        items_of(list.desired).any(|ours| ours["name"] == self.live["name"] && is_missing(ours))
    }
}

/// The entry of `list` that has this key, or null.
fn entry<'a>(list: &'a Value, key: &Map<String, Value>) -> &'a Value {
    let has_key = |entry: &&Value| {
        key.iter().all(|(name, value)| match &entry[name] {
            Value::Null => name == "protocol" && value == "TCP",
            found => found == value,
        })
    };
    items_of(list).find(has_key).unwrap_or(&Value::Null)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// What we take of the `theirs` that `manager` owns of the spec.
    fn taken(manager: &str, desired: &Value, live: &Value, theirs: &Value) -> Value {
        let entries = json!([
            {"manager": "portwarden", "operation": "Apply", "fieldsV1": {}},
            {"manager": manager, "operation": "Update", "fieldsV1": {"f:spec": theirs}},
        ]);
        let live = json!({"metadata": {"managedFields": entries}, "spec": live});
        json!(reclaim(&json!({"spec": desired}), &live))[1]["fieldsV1"]["f:spec"].clone()
    }

    #[test]
    fn an_edited_port_is_taken_and_an_added_one_is_not() {
        let [edited, added] =
            [81, 90].map(|port| format!(r#"k:{{"port":{port},"protocol":"TCP"}}"#));
        let desired = json!({"ports": [{"name": "http", "port": 80}]});
        let live = json!({"ports": [{"name": "http", "port": 81}, {"name": "debug", "port": 90}]});
        let theirs = json!({"f:ports": {&edited: {".": {}}, added: {".": {}}}});
        let expected = json!({"f:ports": {edited: {".": {}}}});
        assert_eq!(taken("kubectl-edit", &desired, &live, &theirs), expected);
    }

    #[test]
    fn a_probe_is_taken_only_when_its_handler_is_replaced() {
        let desired = json!({"readinessProbe": {"httpGet": {"port": 1}}});
        let theirs = json!({"f:readinessProbe": {"f:exec": {}, "f:timeoutSeconds": {}}});
        let replaced = json!({"readinessProbe": {"exec": {}, "timeoutSeconds": 9}});
        assert_eq!(taken("kubectl-edit", &desired, &replaced, &theirs), theirs);
        let tuned = json!({"readinessProbe": {"httpGet": {"port": 1}, "timeoutSeconds": 9}});
        assert_eq!(taken("kubectl-edit", &desired, &tuned, &theirs), Value::Null);
    }

    #[test]
    fn what_a_rollback_adds_is_taken_and_what_a_restart_adds_is_not() {
        let (spec, theirs) = (json!({"template": {}}), json!({"f:template": {"f:metadata": {}}}));
        assert_eq!(taken("kubectl", &spec, &spec, &theirs), theirs);
        assert_eq!(taken("kubectl-rollout", &spec, &spec, &theirs), Value::Null);
    }

    #[test]
    fn an_invalid_field_never_costs_others_the_whole_spec() {
        for (field, expected) in [
            ("spec.ports[1].nodePort", Some(".spec.ports[]")),
            ("spec.containers[0].resources.requests", Some(".spec.containers[].resources")),
            ("spec.externalName", Some(".spec.externalName")),
            ("spec", None),
            ("metadata.labels", None),
        ] {
            assert_eq!(surroundings(field).as_deref(), expected, "{field}");
        }
    }
}
