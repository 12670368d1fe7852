//! The ports of one cluster.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use portwarden_check::{Facts, Listening, NodePort};
use portwarden_model::placement::Placement;
use portwarden_model::{Finding, ObjectRef, Rule, Span};
use serde::Serialize;

use crate::project::{Cluster, Outcome, Project};
use crate::report::{Place, count};

/// The rules about two claims on one port.
const CLASH_RULES: [Rule; 4] =
    [Rule::HostPortConflict, Rule::ReservedHostPort, Rule::NodePortConflict, Rule::PodPortConflict];

/// The basis of a socket that an agent found.
const OBSERVED: &str = "observed";

pub struct Listing<'a> {
    pub cluster: &'a str,
    /// The Nodes of the input, sorted.
    pub nodes: Vec<&'a str>,
    /// By port.
    pub rows: Vec<Row<'a>>,
}

/// In which network namespace a port is held.
#[derive(Clone, Copy, Default, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scope {
    Host,
    NodePort,
    LoadBalancer,
    #[default]
    Pod,
}

impl Scope {
    pub fn is_of_nodes(self) -> bool {
        matches!(self, Self::Host | Self::NodePort)
    }
}

#[derive(Default, Serialize)]
pub struct Row<'a> {
    /// On the node, unless the scope is the pod.
    pub port: u16,
    pub protocol: &'static str,
    pub scope: Scope,
    pub container_port: Option<u16>,
    pub address: Option<String>,
    pub object: String,
    pub container: Option<&'a str>,
    pub name: Option<&'a str>,
    pub declared: bool,
    pub basis: &'static str,
    /// Of a chart's port: `yours` or `chart default`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<&'a str>,
    pub origin: &'a [String],
    pub location: Option<Place<'a>>,
    /// There is a pod on each of the nodes, not only on some.
    pub every_node: bool,
    pub node_selector: String,
    /// Sorted; absent if the input has no Nodes.
    pub nodes: Option<Rc<[&'a str]>>,
    pub clashes: Vec<Clash<'a>>,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub cluster: &'a str,
    #[serde(skip)]
    pub placement: Option<&'a Placement>,
}

#[derive(Clone, Serialize)]
pub struct Clash<'a> {
    pub rule: &'static str,
    pub severity: &'static str,
    pub message: &'a str,
    /// Which finding it is.
    #[serde(skip)]
    pub id: usize,
}

type Clashes<'a> = HashMap<(&'a ObjectRef, i64), Vec<Clash<'a>>>;

impl<'a> Listing<'a> {
    pub fn of(cluster: &'a Cluster<'_>, project: &'a Project) -> Self {
        let Outcome { expansion, facts, findings, .. } = &cluster.outcome;
        let clashes = clashes(findings);
        let mut nodes = facts.node_names();
        let place = |span: Option<Span>| Place::of(project.relocate(span?), &project.input);
        let clashes_of = |object: &'a ObjectRef, port: u16| {
            clashes.get(&(expansion.owner(object), port.into())).cloned().unwrap_or_default()
        };

        let mut names_by_placement = HashMap::<&Placement, Rc<[&str]>>::new();
        let mut rows = Vec::new();
        let matters = |listening: &Listening<'_>| {
            listening.host_port.is_some()
                || listening.span.is_some()
                || project.live.as_ref().is_none_or(|live| live.is_in_focus(listening.object))
        };
        for listening in facts.listening().into_iter().filter(matters) {
            let names = listening.nodes.as_ref().map(|set| {
                let names = || {
                    sorted(set.iter().filter_map(|index| nodes.get(index).copied()).collect())
                        .into()
                };
                Rc::clone(names_by_placement.entry(listening.placement).or_insert_with(names))
            });
            let row = Row::listening(&listening);
            rows.push(Row {
                nodes: names,
                location: place(listening.span),
                clashes: clashes_of(listening.object, row.port),
                cluster: &cluster.name,
                ..row
            });
        }
        nodes = sorted(nodes);
        let all_nodes = (!nodes.is_empty()).then(|| Rc::from(nodes.as_slice()));
        for (chart, port) in
            expansion.charts.iter().flat_map(|it| it.ports.iter().map(move |port| (it, port)))
        {
            let row = super::chart::row(
                chart,
                port,
                clashes_of(chart.object.reference(), port.port.get()),
            );
            rows.push(Row {
                nodes: all_nodes.clone(),
                location: place(port.span),
                cluster: &cluster.name,
                ..row
            });
        }
        let of_charts: Vec<_> = expansion
            .charts
            .iter()
            .filter_map(|it| Some(it.service.as_ref()?.reference()))
            .collect();
        for node_port in facts.node_ports().into_iter().filter(|it| !of_charts.contains(&it.object))
        {
            let row = Row::node_port(&node_port);
            rows.push(Row {
                nodes: all_nodes.clone(),
                location: place(node_port.span),
                clashes: clashes_of(node_port.object, row.port),
                cluster: &cluster.name,
                ..row
            });
        }
        rows.extend(Row::held(facts).map(|row| Row { cluster: &cluster.name, ..row }));
        rows.sort_by(|a, b| {
            (a.port, a.protocol, a.scope, &a.object).cmp(&(b.port, b.protocol, b.scope, &b.object))
        });
        Self { cluster: &cluster.name, nodes, rows }
    }

    /// Keeps what can run on the node, and says whether the cluster has it.
    pub fn narrow_to(&mut self, node: &str) -> bool {
        self.nodes.retain(|name| *name == node);
        self.rows.retain(|row| row.is_on(node));
        !self.nodes.is_empty()
    }
}

fn sorted(mut names: Vec<&str>) -> Vec<&str> {
    names.sort_unstable();
    names
}

fn clashes(findings: &[Finding]) -> Clashes<'_> {
    let mut clashes = Clashes::new();
    for (id, finding) in
        findings.iter().enumerate().filter(|(_, finding)| CLASH_RULES.contains(&finding.rule))
    {
        let clash = Clash {
            rule: finding.rule.name(),
            severity: finding.severity.as_str(),
            message: &finding.message,
            id,
        };
        for location in &finding.locations {
            for &port in &finding.ports {
                let known = clashes.entry((&location.object, port)).or_default();
                if known.last().is_none_or(|last| last.id != id) {
                    known.push(clash.clone());
                }
            }
        }
    }
    clashes
}

impl<'a> Row<'a> {
    fn listening(listening: &Listening<'a>) -> Self {
        Self {
            port: listening.host_port.unwrap_or(listening.port).get(),
            protocol: listening.protocol.as_str(),
            scope: if listening.host_port.is_some() { Scope::Host } else { Scope::Pod },
            container_port: Some(listening.port.get()),
            address: listening.host.map(|host| {
                Some(host.to_string())
                    .filter(|text| !text.is_empty())
                    .unwrap_or_else(|| "*".to_owned())
            }),
            object: listening.object.to_string(),
            container: Some(listening.container),
            name: listening.name,
            declared: listening.declared,
            basis: listening.basis.as_str(),
            origin: listening.origin,
            every_node: listening.on_every_node,
            node_selector: selector(listening.placement),
            placement: Some(listening.placement),
            ..Self::default()
        }
    }

    fn node_port(node_port: &NodePort<'a>) -> Self {
        Self {
            port: node_port.port.get(),
            protocol: node_port.protocol.as_str(),
            scope: Scope::NodePort,
            object: node_port.object.to_string(),
            declared: true,
            basis: "declared",
            every_node: true,
            ..Self::default()
        }
    }

    /// One for each socket that agents report and no pod accounts for, with all the nodes that have it.
    fn held(facts: &'a Facts) -> impl Iterator<Item = Self> {
        let mut nodes = BTreeMap::<_, Vec<_>>::new();
        for held in facts.held_sockets() {
            nodes.entry(held.socket).or_default().push(held.report.name.as_str());
        }
        nodes.into_iter().map(|(socket, nodes)| Self {
            port: socket.port.get(),
            protocol: socket.protocol.as_str(),
            scope: Scope::Host,
            address: Some(socket.host.to_string()),
            object: "(unknown owner)".to_owned(),
            basis: OBSERVED,
            every_node: true,
            nodes: Some(sorted(nodes).into()),
            ..Self::default()
        })
    }

    /// Whether it is a socket of one node alone, as are those whose port the kernel chose.
    pub fn is_stray(&self) -> bool {
        self.basis == OBSERVED && self.nodes.as_ref().is_some_and(|nodes| nodes.len() == 1)
    }

    pub fn has_port(&self, port: u16) -> bool {
        self.port == port || self.container_port == Some(port)
    }

    pub fn is_on(&self, node: &str) -> bool {
        self.nodes.as_ref().is_some_and(|nodes| nodes.binary_search(&node).is_ok())
    }

    pub const HEADINGS: [&'static str; 7] =
        ["Port", "Scope", "Address", "Object", "Container", "Nodes", "Origin"];

    /// The text under each of [`Self::HEADINGS`].
    pub fn cells(&self) -> [String; 7] {
        let scope = match (self.scope, self.container_port) {
            (Scope::Host, Some(inner)) if inner != self.port => format!("host, to {inner}"),
            (Scope::Host, _) => "host".to_owned(),
            (Scope::NodePort, _) => "node port".to_owned(),
            (Scope::LoadBalancer, _) => "load balancer".to_owned(),
            (Scope::Pod, _) => "pod".to_owned(),
        };
        let steps =
            if self.origin.is_empty() { self.basis.to_owned() } else { self.origin.join(" > ") };
        let place = self.location.as_ref().map(|place| format!(" at {place}")).unwrap_or_default();
        let or_dash = |text: Option<&str>| text.unwrap_or("-").to_owned();
        let port = format!("{}/{}", self.port, self.protocol);
        [
            port,
            scope,
            or_dash(self.address.as_deref()),
            self.object.clone(),
            or_dash(self.container),
            self.nodes_text(),
            steps + &place,
        ]
    }

    fn nodes_text(&self) -> String {
        let (all, some) = match self.nodes.as_deref() {
            Some([]) => return "none".to_owned(),
            Some([node]) => return (*node).to_owned(),
            Some(nodes) if nodes.len() <= 3 => {
                (nodes.join(", "), format!("some of {}", nodes.join(", ")))
            }
            Some(nodes) => (count(nodes.len(), "node"), format!("some of {}", nodes.len())),
            None if self.node_selector.is_empty() => ("all".to_owned(), "some".to_owned()),
            None => (
                format!("all with {}", self.node_selector),
                format!("some with {}", self.node_selector),
            ),
        };
        if self.every_node { all } else { some }
    }
}

/// In the syntax of `kubectl --selector`; empty for every node.
fn selector(placement: &Placement) -> String {
    placement.terms.iter().map(ToString::to_string).collect::<Vec<_>>().join(" or ")
}
