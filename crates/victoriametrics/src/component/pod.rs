//! The pod template, without what follows from the listeners and the config.

use k8s_openapi::api::core::v1::{Container, Probe};
use serde_json::{Value, json};

use super::{
    Component,
    listeners::has_own_handler,
    merge::{merge, merge_by},
    reload::UPSTREAM_SIDECAR,
};
use crate::{context::Context, program::Program, spec::or};

const PRE_STOP_SECONDS: u32 = 15;
const KUBERNETES_GRACE_SECONDS: i64 = 30;

impl Component {
    pub(super) fn template(&self, context: &mut Context) -> Value {
        let common = &self.common;
        let mut main = self.main_container(context);
        let mut others = Vec::new();
        for (index, container) in common.containers.iter().enumerate() {
            let field = format!("{}/containers/{index}", self.field);
            if container.name == self.program.container {
                refuse_arguments(context, container, &field);
                merge(&mut main, json!(container));
            } else if container.name != UPSTREAM_SIDECAR || self.files.is_none() {
                require_image(context, container, &field);
                others.push(json!(container));
            }
        }
        for (index, container) in common.init_containers.iter().enumerate() {
            require_image(context, container, &format!("{}/initContainers/{index}", self.field));
        }
        if main["lifecycle"]["preStop"].is_null()
            && let Some(seconds) = self.pre_stop_seconds(context)
        {
            main["lifecycle"]["preStop"] = json!({"sleep": {"seconds": seconds}});
        }
        let mut volumes = self.volumes.clone();
        let written = common.volumes.iter().map(|volume| json!(volume)).collect();
        merge_by(&mut volumes, written, |a, b| a["name"] == b["name"]);
        let mut pod = json!({
            "serviceAccountName": context.account(),
            "securityContext": common.security_context.as_ref().map(|both| &both.pod),
            "initContainers": non_empty(&common.init_containers),
            "containers": ([main].into_iter().chain(others).collect::<Vec<_>>()),
            "volumes": non_empty(&volumes),
        });
        merge(&mut pod, json!(common.pod));
        let annotations = Some(&common.pod_metadata.annotations).filter(|map| !map.is_empty());
        json!({"metadata": {"labels": common.pod_metadata.labels, "annotations": annotations}, "spec": pod})
    }

    fn main_container(&self, context: &Context) -> Value {
        let common = &self.common;
        let own = |probe: &Option<Probe>| probe.clone().filter(has_own_handler);
        let mut container = json!({
            "name": self.program.container,
            "image": self.image(context),
            "imagePullPolicy": or(&common.image.pull_policy, "IfNotPresent"),
            "args": self.flags.to_args(self.program.dialect.dashes),
            "env": non_empty(&self.env),
            "volumeMounts": non_empty(&self.mounts),
            "resources": self.resources(context),
            "terminationMessagePolicy": "FallbackToLogsOnError",
        });
        let written = json!({
            "env": non_empty(&common.extra_envs),
            "volumeMounts": non_empty(&common.volume_mounts),
            "securityContext": common.security_context.as_ref().map(|both| &both.container),
            "startupProbe": own(&common.startup_probe),
            "readinessProbe": own(&common.readiness_probe),
            "livenessProbe": own(&common.liveness_probe),
        });
        merge(&mut container, written);
        container
    }

    /// How long the program goes on serving after its pod is deleted, while Services and load balancers drop the pod.
    fn pre_stop_seconds(&self, context: &mut Context) -> Option<u32> {
        let grace = self.common.pod.termination_grace_period_seconds;
        let grace = grace.unwrap_or(KUBERNETES_GRACE_SECONDS);
        let fits = |seconds: u32| i64::from(seconds) < grace;
        let Some(seconds) = self.common.pre_stop_sleep_seconds else {
            let is_off =
                context.observed.defaults.get("VM_ENABLE_DEFAULT_PRESTOP_HOOK") == Some("false");
            return (self.program.behind_service && !is_off && fits(PRE_STOP_SECONDS))
                .then_some(PRE_STOP_SECONDS);
        };
        if seconds > 0 && !fits(seconds) {
            let message = format!("a sleep of {seconds} s uses up the grace period of {grace} s");
            let field = format!("{}/preStopSleepSeconds", self.field);
            context.invalid(field, message, "raise terminationGracePeriodSeconds");
        }
        (seconds > 0).then_some(seconds)
    }

    /// A resource gets its defaults only when neither its request nor its limit is given.
    fn resources(&self, context: &Context) -> Value {
        let mut resources = json!(self.common.resources);
        let by_default = self.operator_default(context, "USEDEFAULTRESOURCES") != Some("false");
        if !self.common.use_default_resources.unwrap_or(by_default) {
            return resources;
        }
        let Program { requests, limits, .. } = self.program;
        let sides = [("requests", "REQUEST", requests), ("limits", "LIMIT", limits)];
        for (index, resource, suffix) in [(0, "cpu", "CPU"), (1, "memory", "MEM")] {
            if sides.iter().any(|(side, ..)| !resources[side][resource].is_null()) {
                continue;
            }
            for (side, infix, amounts) in sides {
                let amount = self.operator_default(context, &format!("RESOURCE_{infix}_{suffix}"));
                let amount = amount.unwrap_or(amounts[index]);
                if amount != "unlimited" {
                    resources[side][resource] = json!(amount);
                }
            }
        }
        resources
    }
}

fn non_empty<T>(items: &[T]) -> Option<&[T]> {
    (!items.is_empty()).then_some(items)
}

/// They would replace every generated flag, and with them the one source of each address.
fn refuse_arguments(context: &mut Context, container: &Container, field: &str) {
    if container.args.is_some() {
        let message = format!("the arguments of container {} are generated", container.name);
        context.invalid(format!("{field}/args"), message, "use extraArgs");
    }
}

fn require_image(context: &mut Context, container: &Container, field: &str) {
    if container.image.as_ref().is_none_or(String::is_empty) {
        let message = format!(
            "container {:?} has no image, and patches no generated container",
            container.name
        );
        context.invalid(format!("{field}/image"), message, "give it an image, or remove it");
    }
}
