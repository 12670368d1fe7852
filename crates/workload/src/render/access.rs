//! The reloader's rights: to follow its one config object, and to post Events.

use k8s_openapi::api::core::v1::PodSpec;
use serde_json::json;

use super::{Context, RenderedObject, object::Origins};
use crate::{Input, InputKind};

pub(super) fn objects(context: &Context) -> Vec<RenderedObject> {
    let Some(source) = followed_source(context) else { return Vec::new() };
    let name = format!("{}-reloader", context.name);
    let resource = if source.kind == InputKind::Secret { "secrets" } else { "configmaps" };
    let own_account =
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": context.name}});
    let role = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "Role",
        "metadata": {"name": name},
        "rules": [
            {"apiGroups": [""], "resources": [resource], "resourceNames": [source.name], "verbs": ["get", "list", "watch"]},
            {"apiGroups": [""], "resources": ["events"], "verbs": ["create"]},
        ],
    });
    let binding = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "RoleBinding",
        "metadata": {"name": name},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name},
        // In a RoleBinding, an account with no namespace is in the binding's own.
        "subjects": [{"kind": "ServiceAccount", "name": written_account(context).unwrap_or(&context.name)}],
    });
    let own_account = written_account(context).is_none().then_some(own_account);
    own_account
        .into_iter()
        .chain([role, binding])
        .map(|json| context.object(json, Origins::default()))
        .collect()
}

pub(super) fn set_account(context: &Context, pod: &mut PodSpec) {
    if written_account(context).is_none() && followed_source(context).is_some() {
        pod.service_account_name = Some(context.name.clone());
    }
    // The API server copies each of the two fields to the other. Unless we own both, the name could never be removed.
    pod.service_account_name = pod.service_account_name.take().or(pod.service_account.take());
    pod.service_account.clone_from(&pod.service_account_name);
}

fn followed_source(context: &Context) -> Option<Input> {
    context.spec.config.as_ref().filter(|config| config.reload.is_some())?.source()
}

fn written_account<'a>(context: &Context<'a>) -> Option<&'a String> {
    let pod = context.spec.template.spec.as_ref()?;
    [&pod.service_account_name, &pod.service_account]
        .into_iter()
        .flatten()
        .find(|name| !name.is_empty())
}
