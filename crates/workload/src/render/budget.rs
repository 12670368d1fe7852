//! The PodDisruptionBudget.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::json;

use super::{Context, RenderedObject, object::Origins};
use crate::{DisruptionBudget, Mode};

const FIELD: &str = "/spec/disruptionBudget";

pub(super) fn object(context: &mut Context) -> Option<RenderedObject> {
    let DisruptionBudget { max_unavailable, min_available } =
        context.spec.disruption_budget.as_ref()?;
    if context.spec.mode == Mode::DaemonSet {
        context.invalid(
            FIELD,
            "a drain leaves the pods of a DaemonSet alone",
            "remove disruptionBudget",
        );
    } else if max_unavailable.is_some() && min_available.is_some() {
        context.invalid(FIELD, "a budget has either maxUnavailable or minAvailable", "remove one");
    }
    let json = json!({
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": context.name},
        "spec": {
            "selector": {"matchLabels": context.selector()},
            "maxUnavailable": max_unavailable.clone().or(min_available.is_none().then_some(IntOrString::Int(1))),
            "minAvailable": min_available,
        },
    });
    Some(context.object(json, Origins::default()))
}
