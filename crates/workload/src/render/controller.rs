//! The Deployment, StatefulSet or DaemonSet.

use serde_json::{Value, json};

use super::{Context, RenderedObject, external, pod::Pod, service, strategy};
use crate::{Mode, exposure::EXPOSURE_ANNOTATION};

pub(super) fn object(context: &mut Context, pod: &Pod) -> RenderedObject {
    check_fields_fit_mode(context);
    let spec = context.spec;
    let mut json = json!({
        "apiVersion": "apps/v1",
        "kind": spec.mode.kind(),
        "metadata": {"name": context.name},
        "spec": {
            "replicas": (spec.mode != Mode::DaemonSet).then_some(spec.replicas),
            "minReadySeconds": spec.min_ready_seconds,
            "selector": {"matchLabels": context.selector()},
            "template": pod.template,
        },
    });
    if spec.mode == Mode::StatefulSet {
        json["spec"]["serviceName"] = json!(service::headless_name(context));
        json["spec"]["podManagementPolicy"] = json!(spec.pod_management_policy.unwrap_or_default());
        json["spec"]["volumeClaimTemplates"] = claim_templates(context);
    }
    strategy::add_to(context, pod, &mut json);
    if let Some(exposure) = external::routes::exposure(context) {
        json["metadata"]["annotations"][EXPOSURE_ANNOTATION] = json!(json!(exposure).to_string());
    }

    let mut origins = pod.origins.clone();
    origins.add("/spec/strategy", "/spec/rollout");
    origins.add("/spec/updateStrategy", "/spec/rollout");
    context.object(json, origins)
}

fn claim_templates(context: &mut Context) -> Value {
    let claims = &context.spec.volume_claim_templates;
    for (index, claim) in claims.iter().enumerate() {
        if claim.metadata.as_ref().is_none_or(|metadata| metadata.name.is_none()) {
            let field = format!("/spec/volumeClaimTemplates/{index}");
            context.invalid(field, "the claim template has no name", "set metadata.name");
        }
    }
    if claims.is_empty() { Value::Null } else { json!(claims) }
}

fn check_fields_fit_mode(context: &mut Context) {
    let spec = context.spec;
    let stateful = spec.mode == Mode::StatefulSet;
    for (field, misplaced) in [
        ("replicas", spec.mode == Mode::DaemonSet && spec.replicas != 1),
        ("volumeClaimTemplates", !stateful && !spec.volume_claim_templates.is_empty()),
        ("podManagementPolicy", !stateful && spec.pod_management_policy.is_some()),
    ] {
        if misplaced {
            let message = format!("a {} has no {field}", spec.mode.kind());
            context.invalid(format!("/spec/{field}"), message, "remove it, or change the mode");
        }
    }
    if spec.replicas < 0 {
        context.invalid(
            "/spec/replicas",
            "the number of replicas is negative",
            "use 0 to stop every pod",
        );
    }
}
