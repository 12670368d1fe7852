//! The writes that follow from what is known.

use k8s_openapi::jiff::Timestamp;
use portwarden_agent::{NodeLabel, is_wanted};
use portwarden_model::ObjectRef;
use portwarden_network::{
    Assignment,
    cluster::{Node, Progress, Standing, State},
    host_network_status,
};
use portwarden_workload::{items_of, text_of};
use serde_json::Value;

use super::known::{Known, TemplateObject};

/// hostplumber puts it on a template with bridges, and is no longer there to remove it.
pub(super) const FINALIZER: &str = "ovsFinalizer";

#[derive(Debug, thiserror::Error)]
pub(super) enum Write {
    #[error("create the NodeNetwork {node}")]
    Enrol { node: String, node_uid: String },
    #[error("delete the NodeNetwork {node}")]
    Dismiss { node: String },
    #[error("give {node} its turn")]
    Assign { node: String, resource_version: String, assignment: Box<Assignment> },
    #[error("write the HostNetwork {node}")]
    Report { node: String, owner_uid: String, exists: bool, status: Value },
    #[error("write the status of {template}")]
    Status { template: ObjectRef, status: Value },
    #[error("remove hostplumber's finalizer from {template}")]
    Release { template: ObjectRef, position: usize },
    #[error("post an Event about {about}")]
    Warn { about: ObjectRef, uid: String, reason: String, message: String },
}

#[derive(Default)]
pub(super) struct Plan {
    pub writes: Vec<Write>,
    pub census: Vec<(State, i64)>,
}

/// Until the templates have been listed, each would seem deleted.
pub(super) fn plan(
    known: &Known,
    labels: &[NodeLabel],
    has_templates: bool,
    now: Timestamp,
) -> Plan {
    let (cluster, mut writes) = (&known.cluster, enrolments(known, labels));
    // A node without a NodeNetwork would not count against a budget.
    let is_complete = writes.iter().all(|write| !matches!(write, Write::Enrol { .. }));
    if !has_templates || !is_complete {
        return Plan { writes, ..Plan::default() };
    }
    let verdicts = cluster.judge();
    let turns = cluster.turns(&verdicts);
    writes.extend(turns.assignments.iter().filter_map(|(node, assignment)| {
        let (_, resource_version) = known.versions.get(*node)?.clone();
        Some(Write::Assign {
            node: (*node).to_owned(),
            resource_version,
            assignment: assignment.clone().into(),
        })
    }));
    let progress = cluster.progress(&verdicts, &turns);
    for (name, template) in &known.templates {
        match progress.get(&**name) {
            Some(progress) => writes.extend(status(template, progress, now)),
            None if cluster.is_on_a_node(name) => {}
            None => {
                let position =
                    items_of(&template.metadata["finalizers"]).position(|own| own == FINALIZER);
                writes.extend(
                    position.map(|position| Write::Release {
                        template: template.name.clone(),
                        position,
                    }),
                );
            }
        }
    }
    let standings = cluster.standings(&verdicts, &turns);
    writes.extend(standings.iter().filter_map(|standing| warning(known, standing)));
    writes.extend(reports(known));
    let count = |state| standings.iter().map(|standing| i64::from(standing.state == state)).sum();
    Plan { writes, census: State::ALL.iter().map(|state| (*state, count(*state))).collect() }
}

/// Each node that is to have an agent has a NodeNetwork, and no other does.
fn enrolments(known: &Known, labels: &[NodeLabel]) -> Vec<Write> {
    let cluster = &known.cluster;
    let is_chosen = |node: &Node| {
        node.labels.get("kubernetes.io/os").is_some_and(|os| os == "linux")
            && is_wanted(labels, &node.labels)
    };
    let new = cluster
        .nodes
        .iter()
        .filter(|(name, node)| is_chosen(node) && !cluster.networks.contains_key(*name));
    let new =
        new.map(|(name, node)| Write::Enrol { node: name.clone(), node_uid: node.uid.clone() });
    let left =
        cluster.networks.keys().filter(|name| !cluster.nodes.get(*name).is_some_and(is_chosen));
    new.chain(left.map(|name| Write::Dismiss { node: name.clone() })).collect()
}

fn status(template: &TemplateObject, progress: &Progress, now: Timestamp) -> Vec<Write> {
    let TemplateObject { name, metadata, status: last, is_stored } = template;
    let status = progress.status(last, metadata["generation"].as_i64(), now);
    let complaint = |status: &Value| {
        let ready =
            items_of(&status["conditions"]).find(|condition| condition["type"] == "Ready")?;
        let (reason, message) = (text_of(&ready["reason"]), text_of(&ready["message"]));
        (!matches!(reason, "Current" | "Changing" | "Waiting"))
            .then(|| (reason.to_owned(), message.to_owned()))
    };
    let warning = complaint(&status).filter(|new| Some(new) != complaint(last).as_ref()).map(
        |(reason, message)| Write::Warn {
            about: name.clone(),
            uid: text_of(&metadata["uid"]).to_owned(),
            reason,
            message,
        },
    );
    let write =
        (status != *last || !is_stored).then(|| Write::Status { template: name.clone(), status });
    write.into_iter().chain(warning).collect()
}

/// A template that is deleted has no status, so its node tells why it cannot go.
fn warning(known: &Known, Standing { state, name, message }: &Standing) -> Option<Write> {
    let uid = known.cluster.networks.get(*name)?.uid.clone();
    (*state <= State::Stalled && known.complaints.get(&uid) != Some(message)).then(|| Write::Warn {
        about: ObjectRef::new("NodeNetwork", None, name),
        uid,
        reason: state.to_string(),
        message: message.clone(),
    })
}

fn reports(known: &Known) -> impl Iterator<Item = Write> {
    known.cluster.networks.iter().filter_map(|(node, network)| {
        let (status, live) =
            (host_network_status(&network.report.as_ref()?.host), known.host_networks.get(node));
        let (owner_uid, exists) = (network.uid.clone(), live.is_some());
        (live != Some(&status)).then(|| Write::Report {
            node: node.clone(),
            owner_uid,
            exists,
            status,
        })
    })
}
