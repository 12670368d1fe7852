//! Whether a job can choose where vmagent connects, which is decided by the labels that start with `__`.

use portwarden_workload::{items_of, text_of};
use serde_json::Value;

use crate::{
    config::{
        scope::Scope,
        scrape::labels::{discard, meta},
    },
    version::Feature,
};

/// Drops the targets that name a Unix socket, whose server would take the agent's word.
///
/// A discovery or a step may compute that label, so only vmagent can tell which targets have it.
pub(super) fn shut_out_sockets(jobs: &mut [Value], scope: &Scope) {
    if scope.may_send() || !scope.version.may_have(Feature::ScrapesSockets) {
        return;
    }
    for job in jobs.iter_mut().filter(|job| !(keeps_address(job) && stays_in_kubernetes(job))) {
        let steps = items_of(&job["relabel_configs"]).cloned();
        job["relabel_configs"] = steps.chain([discard("__unix_socket__", "(?s).+")]).collect();
    }
}

/// Kubernetes discovery gives an object's labels a prefix. Others may take any label as it is.
pub(super) fn stays_in_kubernetes(job: &Value) -> bool {
    let keys = job.as_object().into_iter().flat_map(|job| job.keys());
    keys.filter(|key| key.ends_with("_configs") && !key.ends_with("relabel_configs"))
        .all(|key| key == "kubernetes_sd_configs")
}

/// Whether no step can write a label that becomes part of the URL.
pub(super) fn keeps_address(job: &Value) -> bool {
    items_of(&job["relabel_configs"]).all(|step| match text_of(&step["action"]) {
        "graphite" | "labelmap_all" => false,
        // The name of an object's label starts with a letter or a digit.
        "labelmap" => {
            let copies_labels = |role| step["regex"] == meta(&format!("{role}_label_(.+)"));
            ["node", "pod", "service"].into_iter().any(copies_labels)
                && step["replacement"].is_null()
        }
        _ => {
            let target = text_of(&step["target_label"]);
            let is_plain = target.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            is_plain && (!target.starts_with("__") || target.starts_with("__tmp"))
        }
    })
}
