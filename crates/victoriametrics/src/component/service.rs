//! The Services in front of a program. Their ports target the listeners by name.

use portwarden_workload::Mode;
use serde_json::{Value, json};

use super::{Component, Port, merge::merge};
use crate::{
    context::Context,
    spec::{ServiceSpec, or},
};

pub(super) const ADDITIONAL_LABEL: &str = "operator.victoriametrics.com/additional-service";

impl Component {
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

    fn is_headless(&self) -> bool {
        self.mode == Mode::StatefulSet
    }

    /// The number that the Service's clients dial. It stays on `port` when `extraArgs` move the program.
    pub fn service_port(&self, port: &Port) -> u16 {
        let written = port.declared.parse().ok().filter(|_| port.is_written && !self.is_headless());
        written.unwrap_or_else(|| port.number())
    }

    fn service_ports(&self, context: &mut Context) -> Vec<Value> {
        let entry = |name: &str, number: u16, port: &Port| json!({"name": name, "port": number, "targetPort": port.name, "protocol": port.protocol});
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
            entries.push(entry(port.service_name, number, port));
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
        merge(service, patch(written));
        service["spec"]["selector"] = json!(self.selector(context));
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

fn patch(written: &ServiceSpec) -> Value {
    let metadata = &written.metadata.rest;
    json!({"metadata": {"labels": metadata.labels, "annotations": metadata.annotations}, "spec": written.patch})
}
