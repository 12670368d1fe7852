//! What keeps a resource's versions once upstream's operator runs it again, which would apply its own defaults.

use portwarden_model::ObjectRef;
use portwarden_workload::text_of;
use serde_json::Value;

use crate::{Observed, ParentKind, context::Context, kinds::describe, read::LENIENT};

pub(super) fn versions(resource: &Value, controllers: &[Value]) -> Option<Value> {
    let kind = ParentKind::named(text_of(&resource["kind"]))?;
    let mut observed = Observed::default();
    for controller in controllers {
        let metadata = &controller["metadata"];
        let name = ObjectRef::new(
            text_of(&controller["kind"]),
            metadata["namespace"].as_str(),
            text_of(&metadata["name"]),
        );
        observed.controllers.insert(name, Some(controller.clone()));
    }
    let mut context = Context::new(kind, resource, &observed);
    let mut patch = Value::Null;
    for component in describe(resource, &LENIENT, &mut context) {
        for (image, tag) in component.unwritten_tags(&context) {
            let steps = image.split('/').skip(1).chain(["tag"]);
            *steps.fold(&mut patch, |patch, step| &mut patch[step]) = tag.into();
        }
    }
    Some(patch).filter(|patch| !patch.is_null())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_running_tag_is_pinned_unless_the_spec_has_one() {
        let set = |name: &str, containers: Value| json!({"kind": "StatefulSet", "metadata": {"name": name, "namespace": "ns"}, "spec": {"template": {"spec": {"containers": containers}}}});
        let running = [
            set(
                "vmstorage-a",
                json!([{"name": "vmstorage", "image": "r:1/a:v1"}, {"name": "vmbackuper", "image": "b:v2"}]),
            ),
            set("vmselect-a", json!([{"name": "vmselect", "image": "c:v3"}])),
        ];
        let spec = json!({"vmstorage": {"vmBackup": {}}, "vmselect": {"componentVersion": "v3"}});
        let resource = json!({"kind": "VMCluster", "metadata": {"name": "a", "namespace": "ns"}, "spec": spec});
        let storage = json!({"image": {"tag": "v1"}, "vmBackup": {"image": {"tag": "v2"}}});
        assert_eq!(versions(&resource, &running), Some(json!({"spec": {"vmstorage": storage}})));
        assert_eq!(versions(&resource, &[]), None);
    }
}
