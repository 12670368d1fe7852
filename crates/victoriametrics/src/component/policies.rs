//! The objects and fields that govern a program's pods from outside: autoscalers, network policy and budget.

use portwarden_workload::{Mode, drop_nulls};
use serde_json::{Value, json};

use super::Component;
use crate::{API_VERSION, ParentKind, config::compact, context::Context, spec::Mapping};

impl Component {
    pub(super) fn add_policies(&self, context: &mut Context) {
        let target = self.scale_target(context);
        if let Some(written) = &self.autoscaler {
            let field = format!("{}/hpa", self.field);
            if written.max_replicas < written.min_replicas.unwrap_or(1).max(1) {
                context.invalid(
                    format!("{field}/maxReplicas"),
                    "it is missing or below minReplicas",
                    "raise it",
                );
            }
            let mut spec = json!(written);
            spec["scaleTargetRef"] = target.clone();
            self.add_policy(context, ("autoscaling/v2", "HorizontalPodAutoscaler"), spec, &field);
        }
        if let Some(written) = &self.common.vpa {
            let mut spec = json!(written);
            spec["targetRef"] = target;
            let field = format!("{}/vpa", self.field);
            self.add_policy(
                context,
                ("autoscaling.k8s.io/v1", "VerticalPodAutoscaler"),
                spec,
                &field,
            );
        }
        if let Some(written) = &self.common.network_policy {
            let directions = [("Ingress", &written.ingress), ("Egress", &written.egress)];
            let types =
                directions.iter().filter(|(_, rules)| !rules.is_empty()).map(|(name, _)| name);
            let spec = compact(json!({
                "podSelector": {"matchLabels": self.selector(context)},
                "policyTypes": types.collect::<Vec<_>>(),
                "ingress": written.ingress,
                "egress": written.egress,
            }));
            let field = format!("{}/networkPolicy", self.field);
            self.add_policy(context, ("networking.k8s.io/v1", "NetworkPolicy"), spec, &field);
        }
    }

    fn add_policy(
        &self,
        context: &mut Context,
        (version, kind): (&str, &str),
        mut spec: Value,
        field: &str,
    ) {
        drop_nulls(&mut spec);
        self.add(context, json!({"apiVersion": version, "kind": kind, "spec": spec}), field);
    }

    /// More pods of one shard would each scrape all its targets, so an agent scales by its number of shards.
    fn scales_by_shards(&self, context: &Context) -> bool {
        context.kind == ParentKind::VMAgent && self.mode != Mode::DaemonSet
    }

    fn scale_target(&self, context: &Context) -> Value {
        if self.scales_by_shards(context) {
            json!({"apiVersion": API_VERSION, "kind": context.kind.as_str(), "name": context.name})
        } else {
            json!({"apiVersion": "apps/v1", "kind": self.mode.kind(), "name": self.name})
        }
    }

    /// The fields to set in the specs of what a `Workload` renders, by kind. A null removes one.
    pub(super) fn amendments(&self, context: &mut Context) -> Vec<(&'static str, Mapping)> {
        let common = &self.common;
        let mut retention = common.persistent_volume_claim_retention_policy.as_ref();
        if retention.take_if(|_| self.mode != Mode::StatefulSet).is_some() {
            context.note(format!(
                "persistentVolumeClaimRetentionPolicy is not used: {} is no StatefulSet",
                self.name
            ));
        }
        let mut controller = given(json!({
            "revisionHistoryLimit": common.revision_history_limit_count,
            "persistentVolumeClaimRetentionPolicy": retention,
        }));
        controller.extend(self.controller_fields.clone());
        if self.autoscaler.is_some() && !self.scales_by_shards(context) {
            controller.insert("replicas".to_owned(), Value::Null);
        }
        let budget = common.pod_disruption_budget.as_ref().map(|budget| {
            given(json!({
                "selector": compact(json!({"matchLabels": budget.selector_labels})),
                "unhealthyPodEvictionPolicy": budget.unhealthy_pod_eviction_policy,
            }))
        });
        vec![(self.mode.kind(), controller), ("PodDisruptionBudget", budget.unwrap_or_default())]
    }
}

fn given(fields: Value) -> Mapping {
    match compact(fields) {
        Value::Object(fields) => fields,
        _ => Mapping::new(),
    }
}
