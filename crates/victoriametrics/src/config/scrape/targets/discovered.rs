//! The scrapes of Services, pods and nodes.

use serde_json::{Value, json};

use super::builder::Jobs;
use crate::config::{
    Text,
    field::{Field, Result, bail, given},
    mapping::{compact, join},
    scrape::{
        endpoint::Limits,
        labels::{copy, copy_labels, discard, job_from_label, keep, meta, set},
        spec::{
            Discovery, Endpoint, NodeScrapeSpec, PodScrapeSpec, ServiceRole, ServiceScrapeSpec,
        },
    },
    syntax,
};
use crate::version::Feature;

impl Jobs<'_, '_> {
    pub(super) fn services(&mut self, spec: &ServiceScrapeSpec) -> Result<Vec<Value>> {
        let (root, discovery) = (Field::spec(), &spec.discovery);
        let (role, prefix) = match spec.discovery_role.unwrap_or(ServiceRole::Endpoints) {
            ServiceRole::Endpoints => ("endpoints", "endpoint"),
            ServiceRole::Service => ("service", "service"),
            ServiceRole::Endpointslice | ServiceRole::Endpointslices => {
                ("endpointslice", "endpointslice")
            }
        };
        let has_pods = role != "service";
        let selector = self.matching("service", &discovery.selector, &root.at("selector"))?;
        let mut labels = if has_pods { address_labels(prefix) } else { Vec::new() };
        labels.extend([
            copy(&meta("namespace"), "namespace"),
            copy(&meta("service_name"), "service"),
        ]);
        labels.extend(copy_labels("service", &spec.target_labels));
        labels.extend(copy_labels("pod", &discovery.pod_target_labels));
        labels.push(copy(&meta("service_name"), "job"));
        labels.extend(job_from_label("service", given(&discovery.job_label)));

        let mut jobs = Vec::new();
        for (endpoint, field) in root.each("endpoints", &spec.endpoints) {
            let mut steps = selector.clone();
            if let Some(port) = text(endpoint.port.as_ref()) {
                steps.push(named_port(port, &format!("{prefix}_port_name"), &field)?);
            } else if let Some(port) = text(endpoint.target_port.as_ref()) {
                if !has_pods {
                    let message = "needs pods, which the role `service` does not find";
                    bail!(field.at("targetPort"), message, "use `port`");
                }
                steps.push(container_port(port, &field)?);
            }
            steps.extend_from_slice(&labels);
            let name = format!("serviceScrape/{}/{}", self.full_name(), jobs.len());
            jobs.push(self.endpoint(&name, role, discovery, endpoint, steps, &field)?);
        }
        Ok(jobs)
    }

    pub(super) fn pods(&mut self, spec: &PodScrapeSpec) -> Result<Vec<Value>> {
        let (root, discovery) = (Field::spec(), &spec.discovery);
        let selector = self.matching("pod", &discovery.selector, &root.at("selector"))?;
        let mut labels = vec![
            copy(&meta("namespace"), "namespace"),
            copy(&meta("pod_container_name"), "container"),
            copy(&meta("pod_name"), "pod"),
        ];
        labels.extend(copy_labels("pod", &discovery.pod_target_labels));
        labels.push(set("job", &self.full_name()));
        labels.extend(job_from_label("pod", given(&discovery.job_label)));

        let mut jobs = Vec::new();
        for (pod, field) in root.each("podMetricsEndpoints", &spec.pod_metrics_endpoints) {
            let (endpoint, mut steps) = (&pod.endpoint, selector.clone());
            if pod.filter_running != Some(false) {
                steps.insert(0, discard(&meta("pod_phase"), "(Failed|Succeeded)"));
            }
            if let Some(port) = text(endpoint.port.as_ref()) {
                steps.push(named_port(port, "pod_container_port_name", &field)?);
            } else if let Some(number @ 1..) = pod.port_number {
                steps.push(container_port(&number.to_string(), &field)?);
            } else if let Some(port) = text(endpoint.target_port.as_ref()) {
                steps.push(container_port(port, &field)?);
            }
            steps.extend_from_slice(&labels);
            let name = format!("podScrape/{}/{}", self.full_name(), jobs.len());
            jobs.push(self.endpoint(&name, "pod", discovery, endpoint, steps, &field)?);
        }
        Ok(jobs)
    }

    fn endpoint(
        &mut self,
        name: &str,
        role: &str,
        discovery: &Discovery,
        endpoint: &Endpoint,
        mut steps: Vec<Value>,
        field: &Field,
    ) -> Result<Value> {
        let (own, shared) = (&endpoint.attach_metadata, &discovery.attach_metadata);
        let layers = [Some(own), self.class.map(|class| class.attach_metadata), Some(shared)];
        let layers = || layers.into_iter().flatten();
        let node = layers().find_map(|layer| layer.node).filter(|wanted| *wanted);
        let namespace = layers().find_map(|layer| layer.namespace).filter(|wanted| *wanted);
        let owner = if own.namespace.is_some() { field } else { &Field::spec() };
        self.scope.version.gate(owner)(
            "attach_metadata/namespace",
            namespace.is_some(),
            Feature::NamespaceMetadata,
        )?;
        let source = join([
            self.discover(role, &discovery.namespace_selector, &Field::spec())?,
            json!({
                "attach_metadata": compact(json!({"node": node, "namespace": namespace})),
                "selectors": self.selectors(role, &discovery.selector, &Field::spec())?,
            }),
        ]);
        let port = text(endpoint.port.as_ref()).or(text(endpoint.target_port.as_ref()));
        steps.extend(port.map(|port| set("endpoint", port)));
        Ok(join([
            json!({"job_name": name, "kubernetes_sd_configs": [source]}),
            endpoint.request.build(discovery.limits, self.class, self.scope, field)?,
            endpoint.relabeling.build(steps, self.class, self.scope.version, field)?,
        ]))
    }

    pub(super) fn nodes(&mut self, spec: &NodeScrapeSpec) -> Result<Value> {
        let root = Field::spec();
        let mut steps = self.matching("node", &spec.selector, &root.at("selector"))?;
        steps.push(copy(&meta("node_name"), "node"));
        steps.extend(copy_labels("node", &spec.target_labels));
        steps.push(set("job", &self.full_name()));
        steps.extend(job_from_label("node", given(&spec.job_label)));
        if let Some(port) = text(spec.port.as_ref()) {
            let port = port.parse::<u16>().map_err(|_| {
                root.at("port").fault("is not a port number", "nodes have no named ports")
            })?;
            steps.push(json!({
                "source_labels": ["__address__"],
                "regex": "(.*):.*",
                "target_label": "__address__",
                "replacement": format!("${{1}}:{port}"),
            }));
        }
        let selectors = self.selectors("node", &spec.selector, &root)?;
        let source = compact(json!({"role": "node", "selectors": selectors}));
        Ok(join([
            json!({"job_name": format!("nodeScrape/{}", self.full_name()), "kubernetes_sd_configs": [source]}),
            spec.request.build(Limits::default(), self.class, self.scope, &root)?,
            spec.relabeling.build(steps, self.class, self.scope.version, &root)?,
        ]))
    }
}

/// Labels a target with the node or pod behind its address.
fn address_labels(prefix: &str) -> Vec<Value> {
    let sources = ["kind", "name"].map(|part| meta(&format!("{prefix}_address_target_{part}")));
    let owner = |kind, label| json!({"source_labels": sources, "regex": format!("{kind};(.*)"), "target_label": label});
    vec![
        owner("Node", "node"),
        owner("Pod", "pod"),
        copy(&meta("pod_name"), "pod"),
        copy(&meta("pod_container_name"), "container"),
    ]
}

fn text(port: Option<&Text>) -> Option<&str> {
    port.map(|port| port.0.as_str()).filter(|port| !matches!(*port, "" | "0"))
}

/// Upstream matches a port's name as a regular expression, and people rely on it.
fn named_port(port: &str, label: &str, field: &Field) -> Result<Value> {
    if let Ok(number) = port.parse::<u16>() {
        // A Service's port may have a number for its name.
        return Ok(json!({
            "action": "keep",
            "source_labels": [meta(label), "__address__"],
            "regex": format!("{number};.*|.*:{number}"),
        }));
    }
    syntax::regex(port, &field.at("port")).map(|()| keep(&meta(label), port))
}

fn container_port(port: &str, field: &Field) -> Result<Value> {
    let suffix = if port.parse::<u16>().is_ok() { "number" } else { "name" };
    let label = meta(&format!("pod_container_port_{suffix}"));
    syntax::regex(port, &field.at("targetPort")).map(|()| keep(&label, port))
}
