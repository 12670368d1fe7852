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
        if let Some(tag) = component.unwritten_tag(&context) {
            let steps = component.field.split('/').skip(1).chain(["image", "tag"]);
            *steps.fold(&mut patch, |patch, step| &mut patch[step]) = tag.into();
        }
    }
    Some(patch).filter(|patch| !patch.is_null())
}
