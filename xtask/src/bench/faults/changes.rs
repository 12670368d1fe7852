//! Every place where a port is written, and whether changing it alone breaks something.
//!
//! The manifests are taken to work: whatever they dial is served. A change breaks them if it is at either end of such
//! a connection. `docs/accuracy.md` has the rule as a table.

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
    Offer,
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
            Self::Offer => "Service's port",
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
        let range = node.as_str().map_or(node.range(), |it| node.range_of(0..it.len()));
        if let Some(range) = range.filter(|_| node.as_text().is_some_and(|it| !it.is_empty())) {
            let kind = if is_name { Kind::Name } else { kind };
            self.add(Change { range, kind, is_name, breaks });
        }
    }

    /// Follows a number or a name to the pod's port. A declaration that it passes through is needed.
    fn dial(&mut self, pods: Target<'a>, port: Node<'a>, kind: Kind) -> Option<i64> {
        let reached = number(port).or_else(|| {
            let wanted = port.as_str()?;
            let declared = pods.declared().find(|it| text(it.get("name")) == wanted)?;
            self.field(declared.get("name"), Kind::Name, true);
            self.field(declared.get("containerPort"), Kind::Declared, true);
            number(declared.get("containerPort"))
        });
        self.field(port, kind, reached.is_some());
        reached
    }

    fn probed(&mut self, pods: Target<'a>) -> Vec<i64> {
        let probes = pods.containers().flat_map(|it| {
            ["livenessProbe", "readinessProbe", "startupProbe"].map(|key| it.get(key))
        });
        let ports = probes.flat_map(|it| ["httpGet", "tcpSocket", "grpc"].map(|key| it.get(key)));
        ports.filter_map(|it| self.dial(pods, it.get("port"), Kind::Probe)).collect()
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
            let is_near = namespace(service.object) == namespace(pods.object);
            if !is_near || selector.entries().len() == 0 || !pods.has_labels(selector) {
                continue;
            }
            used.extend(self.dial(pods, service.scrape(), Kind::Scrape));
            for offer in service.spec.get("ports").items() {
                self.field(offer.get("port"), Kind::Offer, false);
                let key = if offer.get("targetPort").exists() { "targetPort" } else { "port" };
                used.extend(self.dial(pods, offer.get(key), Kind::Target));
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
            let (scope, home) = (spec.get("namespaceSelector"), namespace(target.object));
            let is_near = if scope.get("matchNames").exists() {
                scope.get("matchNames").items().any(|it| text(it) == home)
            } else {
                scope.get("any").as_bool() == Some(true) || namespace(monitor) == home
            };
            monitor.kind() == kind && is_near && target.matches(spec.get("selector"))
        };
        self.objects
            .iter()
            .filter(picks)
            .flat_map(|it| it.root().get("spec").get(key).items())
            .collect()
    }

    /// Follows a number or a name to the Service's port.
    fn refer(&mut self, service: Target<'a>, port: Node<'a>, kind: Kind) {
        let key = if number(port).is_some() { "port" } else { "name" };
        let mut offers = service.spec.get("ports").items().map(|it| it.get(key));
        if let Some(offer) = offers.find(|it| it.exists() && it.as_text() == port.as_text()) {
            self.field(offer, Kind::Offer, true);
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
        let holders = descendants(object.root()).into_iter().map(|it| it.get(key));
        for reference in holders.flat_map(|it| it.items().chain([it])) {
            let home = reference.get("namespace").as_str().unwrap_or(namespace(object));
            let is_meant = |it: &&Target<'_>| {
                name(it.object) == text(reference.get("name")) && namespace(it.object) == home
            };
            let Some(&service) = self.services.iter().find(is_meant) else { continue };
            let port = reference.get("port");
            for port in descendants(port) {
                self.refer(service, port, Kind::Backend);
            }
            let offers = service.spec.get("ports").items().map(|it| it.get("port"));
            for offer in offers.filter(|it| !port.exists() && number(*it) == Some(443)) {
                self.field(offer, Kind::Offer, true);
            }
        }
    }

    fn policies(&mut self, pods: Target<'a>, served: &BTreeSet<i64>) {
        let applies = |it: &&Object| {
            it.kind() == "NetworkPolicy"
                && namespace(it) == namespace(pods.object)
                && pods.matches(it.root().get("spec").get("podSelector"))
        };
        let policies = self.objects.iter().filter(applies);
        let rules: Vec<_> =
            policies.flat_map(|it| it.root().get("spec").get("ingress").items()).collect();
        for rule in &rules {
            for opened in rule.get("ports").items() {
                let port = opened.get("port");
                let is_twin =
                    |it: Node<'_>| it.range() != opened.range() && it.to_json() == opened.to_json();
                let stays_open = rules.iter().any(|other| {
                    let (peers, mut ports) = (other.get("from"), other.get("ports").items());
                    (peers.items().len() == 0 || peers.to_json() == rule.get("from").to_json())
                        && (ports.len() == 0 || ports.any(is_twin))
                });
                let named =
                    || pods.declared().find(|it| it.get("name").as_text() == port.as_text());
                let reached = number(port).or_else(|| number(named()?.get("containerPort")));
                let is_served = reached.is_some_and(|it| served.contains(&it));
                self.field(port, Kind::Policy, is_served && !stays_open);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use portwarden_manifest::Source;
    use portwarden_model::SourceId;

    use super::Kind::{Client, Declared, Name, Offer, Probe, Setting, Target};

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
            .map(|it| (it.kind, yaml.get(it.range).unwrap(), it.breaks))
            .collect();
        let expected = [
            (Setting, "81", true),
            (Setting, "82", true),
            (Client, "80", true),
            (Name, "http", true),
            (Declared, "81", true),
            (Declared, "82", false),
            (Probe, "82", true),
            (Offer, "80", true),
            (Name, "http", true),
            (Offer, "90", false),
            (Target, "81", true),
        ];
        assert_eq!(seen, expected);
    }
}
