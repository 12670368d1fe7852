//! A release's ports and findings.

use std::collections::HashSet;

use portwarden_manifest::{Object, Step};
use portwarden_model::{Port, Severity, dns::is_label};
use portwarden_product::{ChartPort, Reach, Review};
use serde_json::json;

use crate::{
    Release, Version,
    chart::SIDECAR_PORT,
    listener::{Listener, Number},
    merged::Merged,
    rules::{self, chart_default_listener::remedy},
};

const PORT_AS_NODE_PORT: &str =
    "without advertisedPorts, the chart asks for the listener's port as its node port";

impl Release<'_> {
    /// Merges the values with the chart's, and judges the result.
    pub fn review(&self) -> Review {
        let merged = Merged::of(self);
        let object = self.object.clone();
        let Some(mut findings) = rules::all(&merged) else {
            let unchecked = Some("a value is templated or encrypted");
            return Review { object, findings: vec![], ports: vec![], service: None, unchecked };
        };
        for finding in findings.iter_mut().filter(|_| self.is_partial) {
            finding.severity = Severity::Warning;
            finding.set_fix(None);
            finding.notes.push("its valuesFrom could not be read, and may change this".to_owned());
        }
        let gap = "it takes values from a Secret, or a ConfigMap that is not in the input";
        let (service, unchecked) =
            if self.is_partial { (None, Some(gap)) } else { (service(&merged), None) };
        Review { object, findings, ports: ports(&merged), service, unchecked }
    }
}

fn ports(merged: &Merged) -> Vec<ChartPort> {
    let chart_port = |listener: &Listener, number: Number, reach| ChartPort {
        port: number.port,
        reach,
        name: listener.service_port_name(),
        is_yours: number.is_yours,
        origin: vec![number.owner().to_owned(), number.value.path.clone()],
        span: number.value.span().filter(|_| number.value.is_written()),
        place: number.value.span(),
        note: (number.value.path.rsplit('.').next() == Some("port")).then_some(PORT_AS_NODE_PORT),
        remedy: listener.is_chart_default().then(|| remedy(listener)),
    };
    let mut ports = Vec::new();
    for listener in &merged.listeners {
        for reach in [Reach::Pod, Reach::NodePort, Reach::LoadBalancer] {
            let number = merged.port(listener, reach);
            ports.extend(number.map(|number| chart_port(listener, number, reach)));
        }
    }
    ports.extend(Port::new(SIDECAR_PORT).filter(|_| merged.version == Version::Newest).map(
        |port| ChartPort {
            port,
            reach: Reach::Pod,
            name: "sidecar".to_owned(),
            is_yours: false,
            origin: vec!["chart default".to_owned(), "the sidecar".to_owned()],
            span: None,
            place: None,
            note: None,
            remedy: None,
        },
    ));
    ports
}

fn service(merged: &Merged) -> Option<Object> {
    let mut listeners: Vec<_> = merged.external().collect();
    listeners.sort_by_key(|listener| listener.is_chart_default());
    let (mut taken, mut ports, mut spans) = (HashSet::new(), Vec::new(), Vec::new());
    for listener in listeners {
        let Some((own, node)) = listener.port().zip(merged.node_port(listener)) else { continue };
        if taken.insert((false, own.port)) && taken.insert((true, node.port)) {
            let name = Some(listener.service_port_name()).filter(|name| is_label(name));
            ports.push(json!({"name": name, "port": own.port.get(), "nodePort": node.port.get()}));
            spans.push(node.value.span());
        }
    }
    let json = json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": format!("{}-external", merged.service_name()), "namespace": merged.release.namespace},
        "spec": {"type": "NodePort", "ports": ports},
    });
    let span = |path: &[Step]| match path {
        [_, _, Step::Index(index), ..] => *spans.get(*index)?,
        _ => merged.values.span(),
    };
    (!ports.is_empty()).then(|| Object::from_json_with_spans(&json, span))
}
