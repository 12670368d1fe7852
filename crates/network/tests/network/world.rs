//! A cluster whose operator and agents act only when they are told to.

use k8s_openapi::jiff::Timestamp;
use portwarden_network::{
    Ending, Host, Item, Link, Outcome, Report, Step,
    cluster::{Cluster, Node, NodeNetwork, Template},
    plan,
};
use serde_json::{Value, json};

/// An MTU that cuts a node off. So does any above it.
pub const FATAL: u32 = 20_000;

pub fn template(name: &str, spec: &str, annotations: &Value) -> Template {
    let spec: Value = serde_saphyr::from_str(spec).unwrap();
    Template::from_json(name, &json!({"metadata": {"annotations": annotations}, "spec": spec}))
}

pub fn mtu(link: &str, mtu: u32) -> String {
    format!("interfaceConfig: [{{name: {link}, mtu: {mtu}}}]")
}

pub struct World(pub Cluster);

impl World {
    /// With the nodes `a`, `b` and so on, each with `eth0` and `eth1`, and labelled `name`.
    pub fn new(count: usize) -> Self {
        let mut cluster = Cluster::default();
        for name in ('a'..).take(count).map(String::from) {
            let labels = [("name".to_owned(), name.clone())].into();
            cluster
                .nodes
                .insert(name.clone(), Node { labels, is_ready: Some(true), ..Node::default() });
            let links = ["eth0", "eth1"]
                .map(|link| (link.to_owned(), Link { mtu: 1500, is_up: true, ..Link::default() }));
            let report = Report {
                host: Host { links: links.into(), ..Host::default() },
                ..Report::default()
            };
            cluster
                .networks
                .insert(name, NodeNetwork { report: Some(report), ..NodeNetwork::default() });
        }
        Self(cluster)
    }

    pub fn apply(&mut self, name: &str, spec: &str) {
        self.apply_with(name, spec, "max-unavailable", "1");
    }

    pub fn apply_with(&mut self, name: &str, spec: &str, key: &str, value: &str) {
        self.0.templates.insert(
            name.to_owned(),
            template(name, spec, &json!({format!("portwarden.dev/{key}"): value})),
        );
    }

    pub fn network(&mut self, node: &str) -> &mut NodeNetwork {
        self.0.networks.get_mut(node).unwrap()
    }

    pub fn host(&mut self, node: &str) -> &mut Host {
        &mut self.network(node).report.as_mut().unwrap().host
    }

    /// Gives turns until there is none to give, and returns their nodes.
    pub fn give_turns(&mut self) -> String {
        let mut nodes = String::new();
        loop {
            let verdicts = self.0.judge();
            let turns: Vec<_> = self
                .0
                .turns(&verdicts)
                .assignments
                .into_iter()
                .map(|(node, own)| (node.to_owned(), own))
                .collect();
            if turns.is_empty() {
                return nodes;
            }
            for (node, assignment) in turns {
                nodes += &node;
                self.network(&node).assignment = Some(assignment);
            }
        }
    }

    /// The agent acts on its assignment, if that is new. Returns the steps that it tried.
    pub fn act(&mut self, node: &str) -> Vec<Step> {
        let NodeNetwork { assignment: Some(assignment), report: Some(report), .. } =
            self.network(node)
        else {
            return Vec::new();
        };
        if report.outcome.as_ref().is_some_and(|outcome| outcome.assignment == assignment.id) {
            return Vec::new();
        }
        let mut plan = plan(&report.host, &report.done, &assignment.templates, &[]).unwrap();
        let result = if assignment.changes.is_empty() && !plan.steps.is_empty() {
            plan.steps.clear();
            Ending::NeedsTurn
        } else if plan.steps.iter().any(|step| matches!(step, Step::SetMtu { to: FATAL.., .. })) {
            Ending::Undone
        } else {
            for step in &plan.steps {
                match step {
                    Step::SetMtu { link, to, .. } => {
                        report.host.links.get_mut(link).unwrap().mtu = *to;
                    }
                    Step::Add(Item::Address(address)) => {
                        report.host.addresses.push(address.clone());
                    }
                    Step::Remove(Item::Address(address)) => {
                        report.host.addresses.retain(|own| own != address);
                    }
                    other => unreachable!("{other}"),
                }
            }
            (report.templates, report.done) = (assignment.templates.clone(), plan.done);
            Ending::Kept
        };
        report.outcome = Some(Outcome {
            assignment: assignment.id.clone(),
            result,
            message: "the cause".to_owned(),
        });
        plan.steps
    }

    /// Runs until nothing more happens, and returns the nodes that were given turns together.
    pub fn settle(&mut self) -> Vec<String> {
        let mut waves = Vec::new();
        loop {
            for node in self.0.nodes.clone().into_keys() {
                self.act(&node);
            }
            match self.give_turns() {
                wave if wave.is_empty() => return waves,
                wave => waves.push(wave),
            }
            assert!(waves.len() < 100, "{waves:?}");
        }
    }

    pub fn mtus(&self, link: &str) -> Vec<u32> {
        self.0
            .networks
            .values()
            .map(|network| network.report.as_ref().unwrap().host.links[link].mtu)
            .collect()
    }

    /// Its condition `Ready`, as `REASON: MESSAGE`.
    pub fn ready(&self, template: &str) -> String {
        let verdicts = self.0.judge();
        let status = self.0.progress(&verdicts, &self.0.turns(&verdicts))[template].status(
            &Value::Null,
            None,
            Timestamp::UNIX_EPOCH,
        );
        ["reason", "message"].map(|key| status["conditions"][1][key].as_str().unwrap()).join(": ")
    }
}
