//! The ports and probes that upstream's operator would give a program, so that `check` can say what goes wrong there.
//!
//! It declares, probes and serves `port` and 8435, wherever the arguments move the processes.

use portwarden_workload::{Mode, RenderedObject, Strategy};
use serde_json::{Value, json};

use super::{
    Component, Port,
    listeners::has_own_handler,
    merge::merge,
    reload::{ADDRESS_ARGUMENT, UPSTREAM_SIDECAR},
};
use crate::context::Context;

const RELOADER_IMAGE: &str = "victoriametrics/operator:config-reloader-v0.74.1";
const RELOADER_PORT: u16 = 8435;

impl Component {
    pub fn as_upstream_runs_it(&self, context: &Context) -> Vec<RenderedObject> {
        let selector = self.selector(context);
        let (mut containers, mut origins) = (vec![self.upstream_container(context)], Vec::new());
        let container = |index: usize| format!("/spec/template/spec/containers/{index}");
        for (index, argument) in self.flags.to_args("").iter().enumerate() {
            let port = self.own_ports().find(|port| argument.contains(&port.variable()));
            origins.extend(
                port.map(|port| (format!("{}/args/{index}", container(0)), port.field.clone())),
            );
        }
        origins.push((container(0), format!("{}/port", self.field)));
        if self.files.is_some() {
            containers.push(self.upstream_sidecar());
            origins.push((container(1), self.reloader_address_field()));
        }
        for (index, patch) in self.common.containers.iter().enumerate() {
            if let Some(generated) =
                containers.iter_mut().find(|container| container["name"] == patch.name)
            {
                merge(generated, json!(patch));
            } else {
                let field = format!("{}/containers/{index}", self.field);
                origins.push((container(containers.len()), field));
                containers.push(json!(patch));
            }
        }
        origins.push(("/spec/template/spec".to_owned(), self.field.clone()));
        origins.push((String::new(), self.field.clone()));

        let mut pod = json!({"containers": containers, "initContainers": self.common.init_containers, "volumes": self.common.volumes});
        merge(&mut pod, json!(self.common.pod));
        let mut labels = self.common.pod_metadata.labels.clone();
        labels.extend(selector.clone());
        let mut spec = json!({
            "replicas": (self.mode != Mode::DaemonSet).then(|| self.replicas()),
            "selector": {"matchLabels": selector},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        });
        merge(&mut spec, self.upstream_strategy());
        let controller = |name: String| {
            let metadata = json!({"name": name, "namespace": context.written_namespace});
            let json = json!({"apiVersion": "apps/v1", "kind": self.mode.kind(), "metadata": metadata, "spec": spec});
            RenderedObject::beside(&name, json, origins.clone())
        };
        self.names().into_iter().map(controller).collect()
    }

    fn own_ports(&self) -> impl Iterator<Item = &Port> {
        self.ports.iter().filter(|port| port.sidecar.is_none())
    }

    fn upstream_strategy(&self) -> Value {
        let limits = json!({"rollingUpdate": {"maxSurge": self.rollout.max_surge, "maxUnavailable": self.rollout.max_unavailable}});
        match self.mode {
            Mode::Deployment if self.rollout.strategy == Some(Strategy::Recreate) => {
                json!({"strategy": {"type": "Recreate"}})
            }
            Mode::Deployment => json!({"strategy": limits}),
            Mode::DaemonSet => json!({"updateStrategy": limits}),
            Mode::StatefulSet => json!({"updateStrategy": {"type": "OnDelete"}}),
        }
    }

    fn upstream_container(&self, context: &Context) -> Value {
        let number =
            |port: &Port| port.declared.parse::<i64>().unwrap_or_else(|_| port.number().into());
        let declare = |port: &Port| json!({"name": port.name, "containerPort": number(port), "protocol": port.protocol});
        let mut args = self.flags.to_args(self.program.dialect.dashes);
        for port in self.own_ports() {
            let variable = port.variable();
            for arg in &mut args {
                *arg = arg.replace(&variable, &port.address);
            }
        }
        let generated = json!({"httpGet": {"path": self.path(self.program.dialect.health_path), "port": number(self.admin())}});
        json!({
            "name": self.program.container,
            "image": self.image(context),
            "args": args,
            "env": self.common.extra_envs,
            "envFrom": self.common.extra_envs_from,
            "volumeMounts": self.common.volume_mounts,
            "ports": self.own_ports().map(declare).collect::<Vec<_>>(),
            "readinessProbe": self.common.readiness_probe.clone().filter(has_own_handler).map_or(generated, |probe| json!(probe)),
        })
    }

    fn upstream_sidecar(&self) -> Value {
        let usual = format!(":{RELOADER_PORT}");
        json!({
            "name": UPSTREAM_SIDECAR,
            "image": RELOADER_IMAGE,
            "args": [format!("--{ADDRESS_ARGUMENT}={}", self.reloader_address().unwrap_or(&usual))],
            "ports": [{"name": "reloader-http", "containerPort": RELOADER_PORT}],
            "readinessProbe": {"httpGet": {"path": "/health", "port": RELOADER_PORT}},
        })
    }
}
