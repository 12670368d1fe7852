//! The pod template, without what follows from the listeners and the config.

use k8s_openapi::api::core::v1::{Container, Probe, ResourceRequirements};
use serde_json::{Value, json};

use super::{
    Component,
    listeners::has_own_handler,
    merge::{merge, merge_by},
    reload::{UPSTREAM_PREPARER, UPSTREAM_SIDECAR},
};
use crate::{context::Context, program::Program, spec::or};

impl Component {
    pub(super) fn template(&self, context: &mut Context) -> Value {
        let common = &self.common;
        let generated =
            [self.main_container(context)].into_iter().chain(self.sidecars.clone()).collect();
        let mut containers = self.patched(context, generated, "containers", &common.containers);
        let preparers = self.patched(
            context,
            self.preparers.clone(),
            "initContainers",
            &common.init_containers,
        );
        if let Some(main) =
            containers.first_mut().filter(|main| main["lifecycle"]["preStop"].is_null())
            && let Some(seconds) = self.pre_stop_seconds(context)
        {
            main["lifecycle"]["preStop"] = json!({"sleep": {"seconds": seconds}});
        }

        let mut volumes = self.volumes.clone();
        let written = common.volumes.iter().map(|volume| json!(volume)).collect();
        merge_by(&mut volumes, written, |a, b| a["name"] == b["name"]);
        let mut pod = json!({
            "serviceAccountName": context.account(),
            "automountServiceAccountToken": common.disable_automount_service_account_token.then_some(false),
            "securityContext": self.pod_security(context),
            "terminationGracePeriodSeconds": self.grace_seconds(),
            "initContainers": non_empty(&preparers),
            "containers": containers,
            "volumes": non_empty(&volumes),
        });
        merge(&mut pod, json!(common.pod));
        // Without a selector, a constraint would count no pod.
        let constraints = pod.get_mut("topologySpreadConstraints").and_then(Value::as_array_mut);
        for constraint in
            constraints.into_iter().flatten().filter(|each| each["labelSelector"].is_null())
        {
            constraint["labelSelector"] = json!({"matchLabels": self.selector(context)});
        }
        let annotations = Some(&common.pod_metadata.annotations).filter(|map| !map.is_empty());
        json!({"metadata": {"labels": common.pod_metadata.labels, "annotations": annotations}, "spec": pod})
    }

    /// The `generated` containers with the user's patches, and then the user's own.
    fn patched(
        &self,
        context: &mut Context,
        mut generated: Vec<Value>,
        list: &str,
        written: &[Container],
    ) -> Vec<Value> {
        let mut own = Vec::new();
        for (index, container) in written.iter().enumerate() {
            let (name, field) = (container.name.as_str(), format!("{}/{list}/{index}", self.field));
            match generated.iter_mut().find(|known| known["name"] == name) {
                Some(known) => {
                    refuse_arguments(context, container, &field);
                    merge(known, json!(container));
                }
                None if name == UPSTREAM_SIDECAR && self.files.is_some() => {}
                None if name == UPSTREAM_PREPARER && self.files.is_some() => {
                    context.note(format!("the patch of {name} is not used: {} runs Portwarden's reloader", self.name));
                }
                // Kubernetes would refuse the whole pod for it.
                None if container.image.as_ref().is_none_or(String::is_empty) => context.warn(&format!(
                    "container {name:?} of {} cannot run, as it has no image and patches no generated container",
                    self.name
                )),
                None => own.push(json!(container)),
            }
        }
        [generated, own].concat()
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
            "resources": resources(context, self.program, &common.resources, common.use_default_resources),
            "terminationMessagePolicy": "FallbackToLogsOnError",
        });
        let written = json!({
            "env": non_empty(&common.extra_envs),
            "volumeMounts": non_empty(&common.volume_mounts),
            "envFrom": non_empty(&common.extra_envs_from),
            "securityContext": self.container_security(context),
            "startupProbe": own(&common.startup_probe),
            "readinessProbe": own(&common.readiness_probe),
            "livenessProbe": own(&common.liveness_probe),
        });
        merge(&mut container, written);
        container
    }
}

/// A resource gets its defaults only when neither its request nor its limit is given.
pub(super) fn resources(
    context: &Context,
    program: &Program,
    written: &ResourceRequirements,
    wants_defaults: Option<bool>,
) -> Value {
    let (mut resources, defaults) = (json!(written), &context.observed.defaults);
    if !wants_defaults.unwrap_or(defaults.of(program, "USEDEFAULTRESOURCES") != Some("false")) {
        return resources;
    }
    let sides = [("requests", "REQUEST", program.requests), ("limits", "LIMIT", program.limits)];
    for (index, resource, suffix) in [(0, "cpu", "CPU"), (1, "memory", "MEM")] {
        if sides.iter().any(|(side, ..)| !resources[side][resource].is_null()) {
            continue;
        }
        for (side, infix, amounts) in sides {
            let amount = defaults.of(program, &format!("RESOURCE_{infix}_{suffix}"));
            let amount = amount.unwrap_or(amounts[index]);
            if amount != "unlimited" {
                resources[side][resource] = json!(amount);
            }
        }
    }
    resources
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
