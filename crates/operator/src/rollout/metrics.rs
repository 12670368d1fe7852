//! The metrics of rollouts. The gauges mirror the reports, so they survive a restart of the operator.

use portwarden_rollout::Report;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;

use super::api::is_conflict_or_gone;
use super::events::Takedown;
use super::tracked::Tracked;

type Labels = Vec<(&'static str, String)>;

pub struct Metrics {
    state: Family<Labels, Gauge>,
    remaining: Family<Labels, Gauge>,
    takedowns: Family<[(&'static str, &'static str); 2], Counter>,
}

impl Metrics {
    pub fn register(registry: &crate::metrics::Metrics) -> Self {
        Self {
            state: registry
                .register("rollout_state", "Where a StatefulSet's rollout stands, and why"),
            remaining: registry
                .register("rollout_remaining_pods", "Replicas that lack the new revision"),
            takedowns: registry.register("rollout_takedowns", "Requests to evict or delete a pod"),
        }
    }

    pub fn show(&self, set: &Tracked) {
        if let Some(report) = &set.set.report {
            self.state.get_or_create(&state_labels(set, report)).set(1);
            self.remaining
                .get_or_create(&labels(set))
                .set(report.replicas.saturating_sub(report.updated).into());
        }
    }

    pub fn forget(&self, set: &Tracked) {
        if let Some(report) = &set.set.report {
            self.state.remove(&state_labels(set, report));
            self.remaining.remove(&labels(set));
        }
    }

    pub fn count_takedown(&self, how: Takedown, outcome: &kube::Result<()>) {
        let outcome = match outcome {
            Ok(()) => "done",
            Err(error) if is_conflict_or_gone(error) => "overtaken",
            Err(kube::Error::Api(_)) => "refused",
            Err(_) => "unknown",
        };
        self.takedowns.get_or_create(&[("method", how.word()), ("outcome", outcome)]).inc();
    }
}

fn labels(set: &Tracked) -> Labels {
    vec![("namespace", set.group.namespace.clone()), ("statefulset", set.set.name.clone())]
}

fn state_labels(set: &Tracked, report: &Report) -> Labels {
    // The report is an annotation, which the set's owner can edit.
    let reason = report.reason.chars().filter(char::is_ascii_alphabetic).take(40).collect();
    [labels(set), vec![("state", format!("{:?}", report.state)), ("reason", reason)]].concat()
}

#[cfg(test)]
mod tests {
    use portwarden_rollout::annotation;
    use serde_json::json;

    use super::*;

    #[test]
    fn the_gauges_come_and_go_with_the_set() {
        let report = json!({"version": 1, "generation": 2, "state": "Stalled", "reason": "PodFailing",
            "message": "", "updated": 1, "replicas": 3, "startedAt": 0, "progressedAt": 0});
        let set = json!({
            "metadata": {"name": "db", "namespace": "shop", "uid": "u", "resourceVersion": "1", "generation": 2,
                "labels": {"portwarden.dev/rollout": "db"}, "annotations": {annotation::STATUS: report.to_string()}},
            "spec": {"selector": {"matchLabels": {"app": "db"}}, "template": {}},
        });
        let set = Tracked::new(&serde_json::from_value(set).unwrap()).unwrap();
        let registry = crate::metrics::Metrics::new();
        let metrics = Metrics::register(&registry);

        metrics.show(&set);
        let text = registry.encode().unwrap();
        for line in [
            r#"portwarden_rollout_state{namespace="shop",statefulset="db",state="Stalled",reason="PodFailing"} 1"#,
            r#"portwarden_rollout_remaining_pods{namespace="shop",statefulset="db"} 2"#,
        ] {
            assert!(text.contains(line), "{text}");
        }
        metrics.forget(&set);
        assert!(!registry.encode().unwrap().contains("shop"));
    }
}
