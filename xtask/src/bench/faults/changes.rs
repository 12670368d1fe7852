//! Every place where a port is written, and whether changing it alone breaks something.
//!
//! The manifests are taken to work: whatever they dial is served. A change breaks them if it is at either end of such
//! a connection:
//!
//! | Changed | Breaks if |
//! |---|---|
//! | a probe's port | always |
//! | a Service's target, a monitor's port, `prometheus.io/port` | it leads to a workload in the input |
//! | `containerPort`, or its name | one of those reaches it by name, or it has a `hostPort` |
//! | a Service's port, or its name | a backend, a monitor or a client's address refers to it |
//! | a backend's port, or `SERVICE:PORT` in a setting | that Service is in the input |
//! | any other local port in a setting | the pod is dialled there, also by one of its own containers |
//! | a NetworkPolicy's ingress port | traffic leads there, and no other entry opens it to those peers |
//!
//! Numbers are recognised by value, so some harmless changes count too, such as one in a script that never runs.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use portwarden_manifest::{Node, Object};

use super::objects::{Target, descendants, name, namespace, number, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Setting,
    File,
    Declared,
    Probe,
    Target,
    ServicePort,
    Backend,
    Client,
    Scrape,
    Policy,
    Name,
}

impl Kind {
    pub fn label(self) -> &'static str {
        match self {
            Self::Setting => "flag, variable, command",
            Self::File => "mounted file",
            Self::Declared => "containerPort",
            Self::Probe => "probe",
            Self::Target => "Service's target",
            Self::ServicePort => "Service's port",
            Self::Backend => "backend",
            Self::Client => "client's address",
            Self::Scrape => "scrape",
            Self::Policy => "NetworkPolicy",
            Self::Name => "port name, either end",
        }
    }
}

pub struct Change {
    pub range: Range<usize>,
    pub kind: Kind,
    pub is_name: bool,
    pub breaks: bool,
}

pub(super) struct Survey<'a> {
    pub objects: &'a [Object],
    pub services: Vec<Target<'a>>,
    changes: BTreeMap<usize, Change>,
}

pub fn find(objects: &[Object]) -> Vec<Change> {
    let services = objects.iter().filter_map(Target::service).collect();
    let mut survey = Survey { objects, services, changes: BTreeMap::new() };
    for object in objects {
        survey.backends(object);
    }
    for pods in objects.iter().filter_map(Target::pods) {
        let mut used = survey.served(pods);
        survey.policies(pods, &used);
        used.extend(survey.probed(pods));
        survey.settings(pods, &used);
    }
    survey.changes.into_values().collect()
}

impl<'a> Survey<'a> {
    pub fn add(&mut self, change: Change) {
        if self.changes.get(&change.range.start).is_none_or(|known| !known.breaks) {
            self.changes.insert(change.range.start, change);
        }
    }

    pub fn field(&mut self, node: Node<'_>, kind: Kind, breaks: bool) {
        let is_name = number(node).is_none();
        let range = node.as_str().map_or(node.range(), |value| node.range_of(0..value.len()));
        if let Some(range) = range.filter(|_| node.as_text().is_some_and(|value| !value.is_empty()))
        {
            let kind = if is_name { Kind::Name } else { kind };
            self.add(Change { range, kind, is_name, breaks });
        }
    }

    /// Follows a number or a name to the pod's port. A declaration that it passes through is needed.
    fn dial(&mut self, pods: Target<'a>, port: Node<'a>, kind: Kind) -> Option<i64> {
        let reached = number(port).or_else(|| {
            let wanted = port.as_str()?;
            let declared = pods.declared().find(|declared| text(declared.get("name")) == wanted)?;
            self.field(declared.get("name"), Kind::Name, true);
            self.field(declared.get("containerPort"), Kind::Declared, true);
            number(declared.get("containerPort"))
        });
        self.field(port, kind, reached.is_some());
        reached
    }

    fn probed(&mut self, pods: Target<'a>) -> Vec<i64> {
        let probes = pods.containers().flat_map(|container| {
            ["livenessProbe", "readinessProbe", "startupProbe"].map(|key| container.get(key))
        });
        let ports =
            probes.flat_map(|probe| ["httpGet", "tcpSocket", "grpc"].map(|key| probe.get(key)));
        ports.filter_map(|handler| self.dial(pods, handler.get("port"), Kind::Probe)).collect()
    }

    /// The ports that Services, scrapes and host ports lead to.
    fn served(&mut self, pods: Target<'a>) -> BTreeSet<i64> {
        let mut used = BTreeSet::new();
        for declared in pods.declared() {
            let is_mapped = declared.get("hostPort").exists();
            self.field(declared.get("containerPort"), Kind::Declared, is_mapped);
            used.extend(number(declared.get("containerPort")).filter(|_| is_mapped));
        }
        used.extend(self.dial(pods, pods.scrape(), Kind::Scrape));
        for endpoint in self.endpoints("PodMonitor", "podMetricsEndpoints", pods) {
            for key in ["port", "portNumber", "targetPort"] {
                used.extend(self.dial(pods, endpoint.get(key), Kind::Scrape));
            }
        }
        for service in self.services.clone() {
            let selector = service.spec.get("selector");
            let is_in_scope = namespace(service.object) == namespace(pods.object);
            if !is_in_scope || selector.entries().len() == 0 || !pods.has_labels(selector) {
                continue;
            }
            used.extend(self.dial(pods, service.scrape(), Kind::Scrape));
            for service_port in service.spec.get("ports").items() {
                self.field(service_port.get("port"), Kind::ServicePort, false);
                let key =
                    if service_port.get("targetPort").exists() { "targetPort" } else { "port" };
                used.extend(self.dial(pods, service_port.get(key), Kind::Target));
            }
            for endpoint in self.endpoints("ServiceMonitor", "endpoints", service) {
                self.refer(service, endpoint.get("port"), Kind::Scrape);
                used.extend(self.dial(pods, endpoint.get("targetPort"), Kind::Scrape));
            }
        }
        used
    }

    fn endpoints(&self, kind: &str, key: &str, target: Target<'_>) -> Vec<Node<'a>> {
        let picks = |monitor: &&Object| {
            let spec = monitor.root().get("spec");
            let (scope, target_namespace) =
                (spec.get("namespaceSelector"), namespace(target.object));
            let is_in_scope = if scope.get("matchNames").exists() {
                scope.get("matchNames").items().any(|listed| text(listed) == target_namespace)
            } else {
                scope.get("any").as_bool() == Some(true) || namespace(monitor) == target_namespace
            };
            monitor.kind() == kind && is_in_scope && target.matches(spec.get("selector"))
        };
        self.objects
            .iter()
            .filter(picks)
            .flat_map(|monitor| monitor.root().get("spec").get(key).items())
            .collect()
    }

    /// Follows a number or a name to the Service's port.
    fn refer(&mut self, service: Target<'a>, port: Node<'a>, kind: Kind) {
        let key = if number(port).is_some() { "port" } else { "name" };
        let mut service_ports = service.spec.get("ports").items().map(|entry| entry.get(key));
        if let Some(service_port) = service_ports
            .find(|service_port| service_port.exists() && service_port.as_text() == port.as_text())
        {
            self.field(service_port, Kind::ServicePort, true);
            self.field(port, kind, true);
        }
    }

    fn backends(&mut self, object: &'a Object) {
        let key = match object.kind() {
            "HTTPRoute" | "GRPCRoute" => "backendRefs",
            "Ingress" | "APIService" => "service",
            kind if kind.ends_with("WebhookConfiguration") => "service",
            _ => return,
        };
        let holders = descendants(object.root()).into_iter().map(|node| node.get(key));
        for reference in holders.flat_map(|holder| holder.items().chain([holder])) {
            let target_namespace = reference.get("namespace").as_str().unwrap_or(namespace(object));
            let is_referenced = |service: &&Target<'_>| {
                name(service.object) == text(reference.get("name"))
                    && namespace(service.object) == target_namespace
            };
            let Some(&service) = self.services.iter().find(is_referenced) else { continue };
            let port = reference.get("port");
            for port in descendants(port) {
                self.refer(service, port, Kind::Backend);
            }
            let service_ports = service.spec.get("ports").items().map(|entry| entry.get("port"));
            for service_port in service_ports
                .filter(|service_port| !port.exists() && number(*service_port) == Some(443))
            {
                self.field(service_port, Kind::ServicePort, true);
            }
        }
    }

    fn policies(&mut self, pods: Target<'a>, served: &BTreeSet<i64>) {
        let applies = |policy: &&Object| {
            policy.kind() == "NetworkPolicy"
                && namespace(policy) == namespace(pods.object)
                && pods.matches(policy.root().get("spec").get("podSelector"))
        };
        let policies = self.objects.iter().filter(applies);
        let rules: Vec<_> =
            policies.flat_map(|policy| policy.root().get("spec").get("ingress").items()).collect();
        for rule in &rules {
            for opened in rule.get("ports").items() {
                let port = opened.get("port");
                let is_duplicate = |other: Node<'_>| {
                    other.range() != opened.range() && other.to_json() == opened.to_json()
                };
                let stays_open = rules.iter().any(|other| {
                    let (peers, mut ports) = (other.get("from"), other.get("ports").items());
                    (peers.items().len() == 0 || peers.to_json() == rule.get("from").to_json())
                        && (ports.len() == 0 || ports.any(is_duplicate))
                });
                let named = || {
                    pods.declared()
                        .find(|declared| declared.get("name").as_text() == port.as_text())
                };
                let reached = number(port).or_else(|| number(named()?.get("containerPort")));
                let is_served = reached.is_some_and(|port| served.contains(&port));
                self.field(port, Kind::Policy, is_served && !stays_open);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use portwarden_manifest::Source;
    use portwarden_model::SourceId;

    use super::Kind::{Client, Declared, Name, Probe, ServicePort, Setting, Target};

    #[test]
    fn a_change_breaks_only_what_is_connected() {
        let yaml = "
kind: Pod
apiVersion: v1
metadata: {name: web, labels: {app: web}}
spec:
  containers:
  - args: [--listen=:81, --health=:82, --spare=:83, --db=elsewhere:81, --self=web:80]
    ports: [{name: http, containerPort: 81}, {containerPort: 82}]
    livenessProbe: {tcpSocket: {port: 82}}
---
kind: Service
apiVersion: v1
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 80, targetPort: http}, {port: 90, targetPort: 81}]}
";
        let source = Source::decode(SourceId(0), "input", yaml.as_bytes()).unwrap();
        let changes = super::find(&source.read().objects);
        let seen: Vec<_> = changes
            .into_iter()
            .map(|change| (change.kind, yaml.get(change.range).unwrap(), change.breaks))
            .collect();
        let expected = [
            (Setting, "81", true),
            (Setting, "82", true),
            (Client, "80", true),
            (Name, "http", true),
            (Declared, "81", true),
            (Declared, "82", false),
            (Probe, "82", true),
            (ServicePort, "80", true),
            (Name, "http", true),
            (ServicePort, "90", false),
            (Target, "81", true),
        ];
        assert_eq!(seen, expected);
    }
}
