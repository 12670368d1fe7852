//! What Portwarden's own containers in a pod share: their image and their restrictions.

use k8s_openapi::api::core::v1::{
    Capabilities, Container, LocalObjectReference, PodTemplateSpec, SeccompProfile, SecurityContext,
};
use serde_json::json;

use super::{Context, container, object::hash};
use crate::SidecarPin;

/// The init container that writes the first config.
pub(super) const CONFIG_WRITER: &str = "portwarden-config";
/// The sidecar.
pub(super) const RELOADER: &str = "portwarden-reloader";
/// The init container that waits for advertised addresses, and its volume.
pub(super) const WAITER: &str = "portwarden-addresses";
/// The user of Portwarden's image.
const NON_ROOT_USER: i64 = 65532;

pub(super) fn is_own(container: &Container) -> bool {
    [CONFIG_WRITER, RELOADER, WAITER].contains(&container.name.as_str())
}

/// A container that passes the `restricted` Pod Security level, unless it signals a program that runs as root.
pub(super) fn container(name: &str, program_user: Option<i64>, signals: bool) -> Container {
    let run_as_user = program_user.filter(|user| signals || *user != 0);
    let security_context = SecurityContext {
        // Left to the image where possible, as some platforms assign the user themselves.
        run_as_user: run_as_user.or(program_user.map(|_| NON_ROOT_USER)),
        run_as_non_root: Some(run_as_user != Some(0)),
        allow_privilege_escalation: Some(false),
        read_only_root_filesystem: Some(true),
        capabilities: Some(Capabilities { add: None, drop: Some(vec!["ALL".into()]) }),
        seccomp_profile: Some(SeccompProfile {
            type_: "RuntimeDefault".into(),
            localhost_profile: None,
        }),
        ..SecurityContext::default()
    };
    Container {
        name: name.into(),
        security_context: Some(security_context),
        termination_message_policy: Some("FallbackToLogsOnError".into()),
        ..Container::default()
    }
}

/// Gives our containers their image: the one they have, unless the rest of the template changes too.
pub(super) fn set_image(context: &Context, template: &mut PodTemplateSpec) -> Option<SidecarPin> {
    container::all(template.spec.as_ref()?).find(|container| is_own(container))?;
    let template_hash = hash([json!(template).to_string().as_bytes()]);
    let pinned = context.workload.status.as_ref().and_then(|status| status.sidecar.clone());
    let pin =
        pinned.filter(|pin| pin.template_hash == template_hash).unwrap_or_else(|| SidecarPin {
            image: context.observed.sidecar_image.clone(),
            pull_secrets: context.observed.sidecar_pull_secrets.clone(),
            template_hash,
        });
    let pod = template.spec.as_mut()?;
    for secret in pin.pull_secrets.iter().map(|name| LocalObjectReference { name: name.clone() }) {
        let secrets = pod.image_pull_secrets.get_or_insert_default();
        if !secrets.contains(&secret) {
            secrets.push(secret);
        }
    }
    for container in container::all_mut(pod).filter(|container| is_own(container)) {
        container.image = Some(pin.image.clone());
    }
    Some(pin)
}
