//! The Services in front of a program. Their ports target the listeners by name.

use portwarden_workload::Mode;
use serde_json::{Value, json};

use super::{Component, Port, merge::merge};
use crate::{
    context::Context,
    names::BALANCED_LABEL,
    spec::{Labels, ServiceSpec, or},
};

pub(super) const ADDITIONAL_LABEL: &str = "operator.victoriametrics.com/additional-service";

/// On the Service behind a load balancer: the `job` that its pods would have without one.
pub(super) const JOB_LABEL: &str = "operator.victoriametrics.com/vmauthlb-proxy-job-name";

/// Where a program's main Service leads.
pub enum Exposure {
    /// To its pods. It is headless for a StatefulSet.
    ByMode,
    Headless,
    /// To the pods of a load balancer, which finds the program's through the headless Service `internal`.
    Balanced {
        internal: String,
        balancer: Labels,
    },
}

impl Component {
    /// The Service that selects its own pods.
    pub fn own_service(&self) -> &str {
        match &self.exposure {
            Exposure::Balanced { internal, .. } => internal,
            Exposure::ByMode | Exposure::Headless => &self.name,
        }
    }

    pub(super) fn add_services(&self, context: &mut Context) {
        let ports = self.service_ports(context);
        if ports.is_empty() && self.mode != Mode::StatefulSet && self.common.service_spec.is_none()
        {
            return;
        }
        let mut main = json!({"apiVersion": "v1", "kind": "Service", "spec": {"type": "ClusterIP", "ports": ports, "selector": self.selector(context)}});
        let plain = main.clone();
        main["spec"]["clusterIP"] = json!(self.is_headless().then_some("None"));
        main["spec"]["publishNotReadyAddresses"] = json!(self.has_peers.then_some(true));
        if let Exposure::Balanced { internal, balancer } = &self.exposure {
            self.add_internal_service(context, internal);
            // The balancer names its port as the program does, and speaks only HTTP.
            main["spec"]["ports"] = json!(ports.get(..1));
            if ports.len() > 1 {
                context.note(format!("the further ports of {} are in Service {internal}, as the load balancer takes only HTTP", self.name));
            }
            main["spec"]["selector"] = json!(balancer);
            main["metadata"]["labels"][BALANCED_LABEL] = json!(self.program.app.get("vm".len()..));
        }
        let field = format!("{}/serviceSpec", self.field);
        if let Some(written) = &self.common.service_spec {
            if written.use_as_default {
                self.override_main(context, &mut main, written);
                return self.add(context, main, &field);
            }
            let additional = self.additional(context, plain, written);
            self.add(context, additional, &field);
        }
        self.add(context, main, &self.admin().field);
    }

    fn add_internal_service(&self, context: &mut Context, name: &str) {
        let reachable = self.ports.iter().filter(|port| !port.is_loopback());
        let ports: Vec<_> =
            reachable.map(|port| entry(&port.service_name, port.number(), port)).collect();
        let service = json!({
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"name": name, "labels": {JOB_LABEL: self.name}},
            "spec": {"type": "ClusterIP", "clusterIP": "None", "ports": ports, "selector": self.selector(context)},
        });
        self.add(context, service, &self.admin().field);
    }

    fn is_headless(&self) -> bool {
        match self.exposure {
            Exposure::ByMode => self.mode == Mode::StatefulSet,
            Exposure::Headless => true,
            Exposure::Balanced { .. } => false,
        }
    }

    /// The number that the Service's clients dial. It stays on `port` when `extraArgs` move the program.
    pub fn service_port(&self, port: &Port) -> u16 {
        let written = port.declared.parse().ok().filter(|_| port.is_written && !self.is_headless());
        written.unwrap_or_else(|| port.number())
    }

    fn service_ports(&self, context: &mut Context) -> Vec<Value> {
        let mut entries = Vec::new();
        for (index, port) in self.ports.iter().enumerate() {
            if port.is_loopback() {
                context.note(format!(
                    "{} is in no Service on {}, which is loopback",
                    self.name, port.address
                ));
                continue;
            }
            let number = self.service_port(port);
            entries.push(entry(&port.service_name, number, port));
            let alias = self.alias.filter(|alias| index == 0 && *alias != number);
            entries.extend(alias.map(|alias| entry("http-alias", alias, port)));
        }
        entries
    }

    fn override_main(&self, context: &mut Context, service: &mut Value, written: &ServiceSpec) {
        if written.patch.type_.as_ref().is_some_and(|type_| type_ != "ClusterIP") {
            service["spec"]["clusterIP"] = Value::Null;
            if self.has_peers {
                context.note(format!(
                    "Service {} is not headless, so its pods have no DNS names",
                    self.name
                ));
            }
        }
        if or(&written.metadata.name, &self.name) != self.name {
            context.note(format!(
                "serviceSpec.metadata.name is not used: it changes Service {}",
                self.name
            ));
        }
        let selector = service["spec"]["selector"].take();
        merge(service, patch(written));
        service["spec"]["selector"] = selector;
    }

    fn additional(
        &self,
        context: &mut Context,
        mut service: Value,
        written: &ServiceSpec,
    ) -> Value {
        if written.metadata.name == self.name {
            let field = format!("{}/serviceSpec/metadata/name", self.field);
            context.invalid(
                field,
                "the main Service has this name",
                "choose another, or set useAsDefault",
            );
        }
        if written.patch.ports.is_some() {
            service["spec"]["ports"] = Value::Null;
        }
        if written.patch.selector.is_some() {
            service["spec"]["selector"] = Value::Null;
        }
        merge(&mut service, patch(written));
        service["metadata"]["labels"][ADDITIONAL_LABEL] = json!("managed");
        service["metadata"]["name"] =
            json!(or(&written.metadata.name, &format!("{}-additional-service", self.name)));
        service
    }
}

fn entry(name: &str, number: u16, port: &Port) -> Value {
    json!({"name": name, "port": number, "targetPort": port.name, "protocol": port.protocol})
}

fn patch(written: &ServiceSpec) -> Value {
    let metadata = &written.metadata.rest;
    json!({"metadata": {"labels": metadata.labels, "annotations": metadata.annotations}, "spec": written.patch})
}
