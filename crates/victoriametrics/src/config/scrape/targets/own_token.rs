//! Lets any namespace scrape the cluster's own components with the agent's token.
//!
//! That token must not reach a server that the namespace chooses. Charts need it for the kubelets, the API server and
//! the Services in `kube-system`, none of which a tenant runs, so a job that can reach nothing else may have it.

use portwarden_workload::items_of;
use serde_json::{Value, json};

use super::reach::{keeps_address, stays_in_kubernetes};
use crate::config::{
    field::Result,
    scope::{OWN_TOKEN, Scope},
    scrape::labels::meta,
};

/// The only namespace whose every Service counts.
const SYSTEM: &str = "kube-system";
/// The labels by which charts select the API server's Service.
const API_SERVER_LABELS: [(&str, &str); 2] =
    [("component", "apiserver"), ("provider", "kubernetes")];

/// Refuses the jobs over a use of the token that [`Scope::token_path`] has let pass for now.
pub(super) fn confine(jobs: &mut [Value], scope: &mut Scope) -> Result<()> {
    let Some(fault) = scope.token_fault.take() else { return Ok(()) };
    for job in jobs.iter_mut().filter(|job| mentions_token(job)) {
        if !(sends_token_to_target_only(job)
            && asks_for_metrics(job)
            && keeps_address(job)
            && finds_only_components(job))
        {
            return Err(fault);
        }
        // Anybody in `default` can give a Service the labels of the API server's.
        let sources = [meta("namespace"), meta("service_name")];
        let guard = json!({"action": "keep", "source_labels": sources, "regex": format!(";|{SYSTEM};.*|default;kubernetes")});
        job["relabel_configs"] =
            [guard].into_iter().chain(items_of(&job["relabel_configs"]).cloned()).collect();
    }
    Ok(())
}

fn mentions_token(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(mentions_token),
        Value::Object(entries) => entries.values().any(mentions_token),
        value => *value == OWN_TOKEN,
    }
}

fn sends_token_to_target_only(job: &Value) -> bool {
    let mut entries = job.as_object().into_iter().flatten();
    entries.all(|(key, value)| match key.as_str() {
        "bearer_token_file" | "authorization" => true,
        key => !key.starts_with("proxy_") && !mentions_token(value),
    })
}

/// The same token reads other things at the API server.
fn asks_for_metrics(job: &Value) -> bool {
    let path = job["metrics_path"].as_str().unwrap_or("/metrics");
    path.strip_prefix("/metrics")
        .is_some_and(|rest| rest.chars().all(|c| c.is_ascii_alphanumeric() || c == '/'))
}

fn finds_only_components(job: &Value) -> bool {
    let selects_api_server = items_of(&job["relabel_configs"]).any(|step| {
        let keeps = |(label, value): (&str, &str)| {
            step["source_labels"] == json!([meta(&format!("service_label_{label}"))])
                && step["regex"] == value
        };
        step["action"] == "keep" && API_SERVER_LABELS.into_iter().any(keeps)
    });
    let is_component = |source: &Value| {
        let is_safe = |name: &Value| name == SYSTEM || name == "default" && selects_api_server;
        let namespaces = source["namespaces"]["names"].as_array().filter(|names| !names.is_empty());
        // A Service of the type ExternalName may lead anywhere, but has no endpoints.
        let has_pods = source["role"] != "service" && source["role"] != "ingress";
        source["api_server"].is_null()
            && source["kubeconfig_file"].is_null()
            && (source["role"] == "node"
                || has_pods && namespaces.is_some_and(|names| names.iter().all(is_safe)))
    };
    stays_in_kubernetes(job) && items_of(&job["kubernetes_sd_configs"]).all(is_component)
}
