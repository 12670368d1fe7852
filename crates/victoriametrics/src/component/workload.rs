//! From a component to its `Workload`s.

use k8s_openapi::api::core::v1::PodTemplateSpec;
use kube::api::ObjectMeta;
use portwarden_workload::{Lowering, Mode, Strategy, Workload, WorkloadSpec, decode};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Component, SHARD, image::REQUESTED_ANNOTATION};
use crate::{context::Context, spec::Mapping};

const SHARD_LABEL: &str = "shard-num";

/// A `Workload`, and the fields of the resource behind it.
pub struct Lowered {
    pub workload: Workload,
    /// For its controller.
    pub annotation: (&'static str, String),
    amendments: Vec<(&'static str, Mapping)>,
    /// Pairs of JSON pointers: a part of the `Workload`, and the field behind it. The first that fits counts.
    origins: Vec<(String, String)>,
}

impl Lowered {
    /// Gives an object that the `Workload` renders the fields that only this resource has.
    pub fn amend(&self, object: &mut Value) {
        let Some((_, fields)) = self.amendments.iter().find(|(kind, _)| object["kind"] == *kind)
        else {
            return;
        };
        if let Some(spec) = object["spec"].as_object_mut() {
            spec.extend(fields.clone());
            spec.retain(|_, value| !value.is_null());
        }
    }

    /// The field of the resource behind a field of the `Workload`.
    pub fn origin(&self, pointer: &str) -> String {
        let is_within = |part: &str| {
            pointer.strip_prefix(part).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        let known = self.origins.iter().find(|(part, _)| is_within(part));
        known.map(|(_, field)| field.clone()).unwrap_or_default()
    }
}

impl Component {
    /// Adds the objects around the `Workload`s to `context`, and returns the `Workload`s.
    ///
    /// `revision` differs for each version of the spec.
    pub fn lower(mut self, context: &mut Context, revision: &str) -> Vec<Lowered> {
        self.enable_ipv6_if_needed(context);
        self.require_reload_key(context);
        self.add_license(context);
        let token = self.mount_token();
        let (inputs, mut live_volumes) = (self.mount_inputs(), self.live_volumes());
        let template = self.template(context);
        let mut template: PodTemplateSpec = self.typed(context, &template);
        let pod = template.spec.get_or_insert_default();
        for program in pod.containers.iter_mut().take(1 + self.sidecars.len()) {
            self.mask_credentials(context, program);
        }
        let mut lowering = Lowering {
            selector: self.selector(context),
            brings_headless_service: true,
            brings_account: context.has_own_account(),
            versioned_secret: self.extract_credentials(context, pod, revision),
            ..Lowering::default()
        };
        let access = self.access(context, pod);
        let config = self.config(context, inputs.clone(), &access, &mut lowering);
        live_volumes.extend(inputs.into_iter().chain(token));
        self.add_services(context);
        self.add_policies(context);
        self.add_self_scrape(context, &access.scraper);

        let stateful = self.mode == Mode::StatefulSet;
        let spec = WorkloadSpec {
            mode: self.mode,
            replicas: self.replicas(),
            listeners: self.listeners(context),
            config,
            live_volumes,
            min_ready_seconds: self.min_ready_seconds(),
            rollout: Some(self.rollout.clone()),
            disruption_budget: self
                .common
                .pod_disruption_budget
                .as_ref()
                .map(|budget| budget.limits.clone()),
            volume_claim_templates: self.typed(context, &json!(self.claims)),
            headless_service_name: stateful.then(|| self.own_service().to_owned()),
            lowering,
            ..WorkloadSpec::default()
        };
        let template = json!(template).to_string();
        let lower = |(shard, name)| self.shard(context, name, shard, spec.clone(), &template);
        (0..).zip(self.names()).map(lower).collect()
    }

    fn shard(
        &self,
        context: &mut Context,
        name: String,
        shard: i32,
        mut spec: WorkloadSpec,
        template: &str,
    ) -> Lowered {
        let template = serde_json::from_str(&template.replace(SHARD, &shard.to_string()));
        spec.template = self.typed(context, &template.unwrap_or_default());
        if self.shards.is_some() {
            spec.lowering.selector.insert(SHARD_LABEL.to_owned(), shard.to_string());
        }
        if let Some(rollout) =
            spec.rollout.as_mut().filter(|rollout| rollout.strategy == Some(Strategy::Portwarden))
        {
            rollout.group = Some(context.group());
            rollout.order = rollout.order.or(self.shards.map(|_| shard));
        }
        let metadata = ObjectMeta {
            name: Some(name),
            namespace: context.written_namespace.map(str::to_owned),
            ..ObjectMeta::default()
        };
        Lowered {
            workload: Workload { metadata, spec, status: None },
            annotation: (REQUESTED_ANNOTATION, self.requested_annotation(context)),
            amendments: self.amendments(context),
            origins: self.origins(),
        }
    }

    fn typed<T: DeserializeOwned + Default>(&self, context: &mut Context, json: &Value) -> T {
        decode(json).unwrap_or_else(|error| {
            context.invalid(
                &self.field,
                format!("the pod cannot be built: {}", error.message),
                "check the patches in containers",
            );
            T::default()
        })
    }

    fn origins(&self) -> Vec<(String, String)> {
        let mut origins = Vec::new();
        for (index, port) in self.ports.iter().enumerate() {
            origins.push((format!("/spec/listeners/{index}"), port.field.clone()));
        }
        for (part, field) in [
            ("replicas", "replicaCount"),
            ("disruptionBudget", "podDisruptionBudget"),
            ("template/spec/volumes", "volumes"),
            ("template/spec/initContainers", "initContainers"),
        ] {
            origins.push((format!("/spec/{part}"), format!("{}/{field}", self.field)));
        }
        origins.push(("/spec/config/reloaderAddress".to_owned(), self.reloader_address_field()));
        origins.push(("/metadata/name".to_owned(), "/metadata/name".to_owned()));
        origins.push((String::new(), self.field.clone()));
        origins
    }
}
