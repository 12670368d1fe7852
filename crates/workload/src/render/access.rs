//! The reloader's rights: to follow its one config object, and to post Events.

use k8s_openapi::api::core::v1::PodSpec;
use serde_json::json;

use super::{Context, RenderedObject, object::Origins};
use crate::{Input, InputKind};

/// Kubernetes makes it in every namespace.
const DEFAULT_ACCOUNT: &str = "default";

pub(super) fn objects(context: &Context) -> Vec<RenderedObject> {
    if !has_reloader(context) {
        return Vec::new();
    }
    let name = format!("{}-reloader", context.name);
    let follow = watched_source(context).map(|source| {
        let resource = if source.kind == InputKind::Secret { "secrets" } else { "configmaps" };
        json!({"apiGroups": [""], "resources": [resource], "resourceNames": [source.name], "verbs": ["get", "list", "watch"]})
    });
    let report = json!({"apiGroups": [""], "resources": ["events"], "verbs": ["create"]});
    let role = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "Role",
        "metadata": {"name": name},
        "rules": follow.into_iter().chain([report]).collect::<Vec<_>>(),
    });
    let binding = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "RoleBinding",
        "metadata": {"name": name},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name},
        // In a RoleBinding, an account with no namespace is in the binding's own.
        "subjects": [{"kind": "ServiceAccount", "name": account(context)}],
    });
    let own_account = (written_account(context).is_none() && is_own_account(context)).then(
        || json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": context.name}}),
    );
    own_account
        .into_iter()
        .chain([role, binding])
        .map(|json| context.object(json, Origins::default()))
        .collect()
}

pub(super) fn set_account(context: &Context, pod: &mut PodSpec) {
    if written_account(context).is_none() && has_reloader(context) {
        pod.service_account_name = Some(context.name.clone());
    }
    // The API server copies each of the two fields to the other. Unless we own both, the name could never be removed.
    pod.service_account_name = pod.service_account_name.take().or(pod.service_account.take());
    pod.service_account.clone_from(&pod.service_account_name);
}

/// The object that the reloader watches through the API. Without one it follows the volume.
///
/// Any number of other pods may run under an account that we did not create, so such an account reads no Secret.
pub(super) fn watched_source(context: &Context) -> Option<Input> {
    let source = context.spec.config.as_ref()?.source()?;
    let may_read = source.kind == InputKind::ConfigMap || is_own_account(context);
    (may_read && context.spec.lowering.further_secrets.is_empty()).then_some(source)
}

fn has_reloader(context: &Context) -> bool {
    let config = context.spec.config.as_ref();
    config.is_some_and(|config| config.reload.is_some() && config.source().is_some())
}

fn is_own_account(context: &Context) -> bool {
    let name = account(context);
    (written_account(context).is_none() || context.spec.lowering.brings_account)
        && name != DEFAULT_ACCOUNT
        && !context.observed.namespace.foreign_accounts.contains(name)
}

fn account<'a>(context: &'a Context) -> &'a str {
    written_account(context).unwrap_or(&context.name)
}

fn written_account<'a>(context: &Context<'a>) -> Option<&'a String> {
    let pod = context.spec.template.spec.as_ref()?;
    [&pod.service_account_name, &pod.service_account]
        .into_iter()
        .flatten()
        .find(|name| !name.is_empty())
}
