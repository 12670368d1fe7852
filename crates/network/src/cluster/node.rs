//! What matters of a Node, and of its NodeNetwork.

use std::{
    collections::BTreeMap,
    net::{IpAddr, SocketAddr},
};

use portwarden_workload::{items_of, text_of};
use serde::Deserialize;
use serde_json::Value;

use crate::{Assignment, Ending, Failure, Outcome, RETRY_ANNOTATION, Report, Revision, Spec};

const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";

/// A Node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    /// `metadata.uid`.
    pub uid: String,
    /// `metadata.labels`.
    pub labels: BTreeMap<String, String>,
    /// Those in its status.
    pub addresses: Vec<IpAddr>,
    /// Where its kubelet listens.
    pub kubelet: Option<SocketAddr>,
    /// Its condition `Ready`. There is none while its kubelet is not heard from.
    pub is_ready: Option<bool>,
}

impl Node {
    /// Reads a Node.
    pub fn from_json(json: &Value) -> Self {
        let status = &json["status"];
        let ip = |entry: &Value| text_of(&entry["address"]).parse::<IpAddr>().ok();
        let addresses = || items_of(&status["addresses"]);
        let internal = addresses().filter(|entry| entry["type"] == "InternalIP").find_map(ip);
        let port = u16::deserialize(&status["daemonEndpoints"]["kubeletEndpoint"]["Port"]).ok();
        let ready = items_of(&status["conditions"]).find(|own| own["type"] == "Ready");
        Self {
            uid: text_of(&json["metadata"]["uid"]).to_owned(),
            labels: BTreeMap::deserialize(&json["metadata"]["labels"]).unwrap_or_default(),
            addresses: addresses().filter_map(ip).collect(),
            kubelet: internal.zip(port.filter(|port| *port != 0)).map(SocketAddr::from),
            is_ready: ready.and_then(|own| text_of(&own["status"]).to_lowercase().parse().ok()),
        }
    }

    pub(super) fn is_control_plane(&self) -> bool {
        self.labels.contains_key(CONTROL_PLANE)
    }
}

/// A NodeNetwork.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeNetwork {
    /// `metadata.uid`.
    pub uid: String,
    /// The value of its retry annotation.
    pub retry: String,
    /// Its node's last turn.
    pub assignment: Option<Assignment>,
    /// Its status, if an agent has written one that can be read.
    pub report: Option<Report>,
}

impl NodeNetwork {
    /// Reads a NodeNetwork.
    pub fn from_json(json: &Value) -> Self {
        let (spec, metadata) = (Spec::deserialize(&json["spec"]), &json["metadata"]);
        Self {
            uid: text_of(&metadata["uid"]).to_owned(),
            retry: text_of(&metadata["annotations"][RETRY_ANNOTATION]).to_owned(),
            // If the turn cannot be read, neither can the answer to it.
            report: Report::deserialize(&json["status"])
                .ok()
                .filter(|_| spec.is_ok() || json["spec"].is_null()),
            assignment: spec.ok().and_then(|spec| spec.assignment),
        }
    }

    /// The templates that the node has.
    pub fn kept(&self) -> &[Revision] {
        self.report.as_ref().map_or(&[], |report| &report.templates)
    }

    /// The turns that were undone, as far as they are remembered.
    pub(super) fn failures(&self) -> Vec<Failure> {
        let Some(last) = &self.assignment else { return Vec::new() };
        let latest = self.ended(Ending::Undone).map(|outcome| Failure {
            changes: last.changes.clone(),
            message: outcome.message.clone(),
            retry: last.retry.clone(),
        });
        last.failures.iter().cloned().chain(latest).collect()
    }

    /// The templates that the node had before this object was made, and that had not been seen at its last turn.
    pub(super) fn orphans(&self) -> Vec<String> {
        let all = || self.kept().iter().map(|revision| revision.name.clone()).collect();
        self.assignment.as_ref().map_or_else(all, |last| last.orphans.clone())
    }

    /// That of the present assignment.
    pub(super) fn outcome(&self) -> Option<&Outcome> {
        let outcome = self.report.as_ref()?.outcome.as_ref()?;
        (outcome.assignment == self.assignment.as_ref()?.id).then_some(outcome)
    }

    /// The outcome of the present assignment, if it has ended so.
    pub(super) fn ended(&self, result: Ending) -> Option<&Outcome> {
        self.outcome().filter(|outcome| outcome.result == result)
    }

    /// The assignment that the agent has not answered yet.
    pub(super) fn under_way(&self) -> Option<&Assignment> {
        self.assignment.as_ref().filter(|_| self.outcome().is_none())
    }
}
