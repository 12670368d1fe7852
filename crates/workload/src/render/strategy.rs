//! How the controller's pods are replaced.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use portwarden_model::names::ROLLOUT_LABEL;
use portwarden_rollout::{Policy, annotation};
use serde_json::{Value, json};

use super::{Context, listener::find_http, pod::Pod};
use crate::{Mode, Rollout, Strategy};

const FIELD: &str = "/spec/rollout";

/// Every field that the API server would default is spelled out. We then own it, and it goes when the strategy changes.
pub(super) fn add_to(context: &mut Context, pod: &Pod, controller: &mut Value) {
    let (mode, rollout) = (context.spec.mode, context.spec.rollout.clone().unwrap_or_default());
    let default =
        if mode == Mode::StatefulSet { Strategy::Portwarden } else { Strategy::RollingUpdate };
    let strategy = rollout.strategy.unwrap_or(default);
    let spec = &mut controller["spec"];
    let honoured: &[&str] = match (mode, strategy) {
        (Mode::StatefulSet, Strategy::Portwarden) => {
            spec["updateStrategy"] = json!({"type": "OnDelete"});
            controller["metadata"]["labels"][ROLLOUT_LABEL] =
                json!(rollout.group.as_ref().unwrap_or(&context.name));
            controller["metadata"]["annotations"] = json!(annotations(context, &rollout));
            if rollout.max_surge.is_some() {
                context.invalid(
                    format!("{FIELD}/maxSurge"),
                    "a StatefulSet starts no extra pods",
                    "remove maxSurge",
                );
            }
            return;
        }
        (Mode::StatefulSet, Strategy::RollingUpdate) => {
            let limits = json!({"partition": 0, "maxUnavailable": rollout.max_unavailable});
            spec["updateStrategy"] = json!({"type": "RollingUpdate", "rollingUpdate": limits});
            &["maxUnavailable"]
        }
        (Mode::DaemonSet, Strategy::RollingUpdate) => {
            spec["updateStrategy"] = rolling_update(&rollout, false);
            &["maxUnavailable", "maxSurge"]
        }
        (Mode::Deployment, Strategy::RollingUpdate | Strategy::Recreate) => {
            spec["progressDeadlineSeconds"] = json!(rollout.progress_deadline_seconds);
            spec["paused"] = json!(rollout.paused);
            if strategy == Strategy::Recreate {
                spec["strategy"] = json!({"type": "Recreate"});
                &["progressDeadlineSeconds", "paused"]
            } else {
                spec["strategy"] = rolling_update(&rollout, !pod.holds_host_ports());
                &["maxUnavailable", "maxSurge", "progressDeadlineSeconds", "paused"]
            }
        }
        _ => {
            let message = format!("a {} cannot roll with {strategy:?}", mode.kind());
            return context.invalid(format!("{FIELD}/strategy"), message, "remove strategy");
        }
    };
    let Value::Object(given) = json!(rollout) else { return };
    for setting in given
        .keys()
        .filter(|setting| *setting != "strategy" && !honoured.contains(&setting.as_str()))
    {
        let message =
            format!("{setting} does nothing for a {} that rolls with {strategy:?}", mode.kind());
        context.invalid(format!("{FIELD}/{setting}"), message, "remove it");
    }
}

/// A pod that holds a host port must leave before its successor can start, so by default it gets no surge.
fn rolling_update(rollout: &Rollout, surges_by_default: bool) -> Value {
    let (surge, unavailable) = match &rollout.max_surge {
        _ if surges_by_default => (json!("25%"), json!("25%")),
        Some(surge) if !matches!(text(surge).as_str(), "0" | "0%") => (Value::Null, json!(0)),
        _ => (json!(0), json!(1)),
    };
    let or =
        |given: &Option<IntOrString>, default| given.as_ref().map_or(default, |given| json!(given));
    let limits = json!({"maxSurge": or(&rollout.max_surge, surge), "maxUnavailable": or(&rollout.max_unavailable, unavailable)});
    json!({"type": "RollingUpdate", "rollingUpdate": limits})
}

fn annotations(context: &mut Context, rollout: &Rollout) -> BTreeMap<String, String> {
    let gate = rollout.gate.as_ref();
    let field = format!("{FIELD}/gate/listener");
    if let Some(listener) = gate.and_then(|gate| find_http(context, &gate.listener, &field)) {
        listener.refuse_if_loopback(context, field.clone(), "a rollout gate");
        if listener.scheme() != "http" {
            context.invalid(
                field,
                "a rollout gate speaks plain HTTP only",
                "name a listener without TLS",
            );
        }
    }
    let number = |value: Option<i32>| value.map(|number| number.to_string());
    let settings = [
        (annotation::MAX_UNAVAILABLE, rollout.max_unavailable.as_ref().map(text)),
        (annotation::ORDER, number(rollout.order)),
        (annotation::CANARY_SECONDS, number(rollout.canary_seconds)),
        (annotation::PAUSE_SECONDS, number(rollout.pause_seconds)),
        (annotation::PROGRESS_DEADLINE_SECONDS, number(rollout.progress_deadline_seconds)),
        (annotation::ZONE_LABEL, rollout.zone_label.clone()),
        (annotation::WAIT_FOR_MEMORY, rollout.wait_for_memory.map(|wait| wait.to_string())),
        (annotation::GATE_PORT, gate.map(|gate| gate.listener.clone())),
        (annotation::GATE_PATH, gate.and_then(|gate| gate.path.clone())),
        (annotation::GATE_METRIC, gate.and_then(|gate| gate.metric.clone())),
        // Kubernetes stops at the first pod that lacks a newly added claim, and never recreates a later one.
        (annotation::POD_ORDER, Some("ascending".to_owned())),
        // Otherwise left to `portwarden rollout pause`.
        (annotation::PAUSED, (rollout.paused == Some(true)).then(|| "true".to_owned())),
    ];
    let annotations =
        settings.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect();
    if let Err(error) = Policy::parse(&annotations) {
        context.invalid(FIELD, error.to_string(), "correct that setting");
    }
    annotations
}

fn text(value: &IntOrString) -> String {
    match value {
        IntOrString::Int(number) => number.to_string(),
        IntOrString::String(text) => text.clone(),
    }
}
