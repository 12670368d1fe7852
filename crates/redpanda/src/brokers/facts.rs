//! What a step is decided from.

use portwarden_plan::Halt;
use portwarden_rollout::{Pod, Seconds, Set, Target, Wait};
use serde::{Deserialize, Serialize};

use super::{objection, silence};
use crate::admin::NodeId;

/// The one reason for ill health that a drain itself may cause for a moment.
pub(crate) const PARTITIONS_AT_RISK: &str = "PartitionsAtRisk";

/// A cluster at one instant.
#[derive(Clone, Debug)]
pub(crate) struct Cluster {
    pub now: Seconds,
    pub set: Set,
    pub pods: Vec<BrokerPod>,
    /// As the controller sees it, or why it could not be asked.
    pub overview: Result<Overview, String>,
    /// How many brokers the spec asks for. `None` while no spec is applied: nothing is begun then.
    pub wanted: Option<u32>,
    pub intent: Intent,
    /// What a new pod would lack, such as a certificate.
    pub lack: Option<String>,
    /// Whether a broker's data outlives its pod.
    pub keeps_data: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct BrokerPod {
    pub pod: Pod,
    /// What it says itself, if it answers.
    pub id: Option<NodeId>,
    /// Whether the broker's container has passed its startup probe.
    pub is_started: bool,
    /// Whether a cluster property waits for its restart.
    pub needs_restart: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Overview {
    pub nodes: Vec<Node>,
    /// A partition that has no leader.
    pub leaderless: Option<String>,
    /// Whatever else the cluster finds wrong.
    pub complaint: Option<String>,
}

/// A member of the cluster.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Node {
    pub id: NodeId,
    /// That of the pod in its address, if the pod is one of ours.
    pub ordinal: Option<u32>,
    pub is_alive: bool,
    pub is_leaving: bool,
    pub in_maintenance: bool,
}

/// What the operator has begun.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Intent {
    pub drain: Option<Drain>,
    pub leaver: Option<Leaver>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Drain {
    pub id: NodeId,
    /// The UID of the pod that is to be evicted.
    pub pod: String,
    pub since: Seconds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Leaver {
    pub id: NodeId,
    pub ordinal: u32,
}

/// The questions that are too costly to ask of every broker each time. The inner error is what to wait for.
pub(crate) trait Probes {
    /// Would the API server evict this pod, and would no partition suffer by it?
    fn may_restart(&self, pod: &Target, ordinal: u32) -> Result<Result<(), Wait>, Halt>;
    /// Has it handed over all that it led?
    fn is_drained(&self, ordinal: u32) -> Result<Result<bool, Wait>, Halt>;
    /// Has it caught up since its restart? The error is how far it is.
    fn has_caught_up(&self, ordinal: u32) -> Result<Result<(), String>, Halt>;
    /// The topic with the most replicas, and their number.
    fn widest_topic(&self) -> Result<Result<Option<(String, usize)>, Wait>, Halt>;
    /// How far a decommission is.
    fn progress(&self, id: NodeId) -> Result<String, Halt>;
}

impl Overview {
    pub fn node(&self, id: NodeId) -> Option<&Node> {
        self.nodes.iter().find(|node| node.id == id)
    }

    pub(super) fn has_leaders(&self) -> Result<(), Wait> {
        at_risk(self.leaderless.as_ref().map(|name| format!("partition {name} has no leader")))
    }

    pub(super) fn has_no_complaint(&self) -> Result<(), Wait> {
        at_risk(self.complaint.clone())
    }

    /// The member that a pod runs. A pod that lost its disk shares its address with a dead member.
    pub fn node_of(&self, pod: &BrokerPod) -> Option<&Node> {
        if let Some(id) = pod.id {
            return self.node(id);
        }
        let at_its_address = self.nodes.iter().filter(|node| node.ordinal == Some(pod.pod.ordinal));
        at_its_address.max_by_key(|node| (node.is_alive, node.id))
    }
}

fn at_risk(trouble: Option<String>) -> Result<(), Wait> {
    trouble.map_or(Ok(()), |trouble| Err(objection(PARTITIONS_AT_RISK, trouble)))
}

impl Cluster {
    pub(super) fn pod(&self, ordinal: u32) -> Option<&BrokerPod> {
        self.pods.iter().find(|pod| pod.pod.ordinal == ordinal)
    }

    /// Whether another broker runs in the place of this one.
    pub(super) fn is_replaced(&self, overview: &Overview, node: &Node) -> bool {
        let successor = node.ordinal.and_then(|ordinal| overview.node(self.pod(ordinal)?.id?));
        !node.is_alive && successor.is_some_and(|successor| successor.is_alive)
    }

    /// Passes if every member is up and at work, but for one that we are draining.
    pub fn is_whole(&self) -> Result<(), Wait> {
        let overview = self.overview.as_ref().map_err(silence)?;
        overview.nodes.iter().try_for_each(|node| self.is_at_work(overview, node))?;
        for pod in self.pods.iter().filter(|pod| overview.node_of(pod).is_none()) {
            if pod.is_started || self.wanted > Some(pod.pod.ordinal) {
                let message =
                    format!("the broker in pod {} is no member of the cluster", pod.pod.name);
                return Err(objection("BrokerDown", message));
            }
        }
        overview.has_leaders().and(overview.has_no_complaint())
    }

    pub(super) fn is_at_work(&self, overview: &Overview, node: &Node) -> Result<(), Wait> {
        let (id, name) = (node.id, self.describe(node));
        let is_ours = self.intent.drain.as_ref().is_some_and(|drain| drain.id == id);
        Err(if node.is_leaving {
            objection("Decommissioning", format!("{name} is being decommissioned"))
        } else if self.is_replaced(overview, node) {
            let help = format!(
                "if its disk is gone for good, run `rpk redpanda admin brokers decommission {id}`"
            );
            objection("BrokerDown", format!("{name} is down, and its pod runs another; {help}"))
        } else if !node.is_alive {
            objection("BrokerDown", format!("{name} is down"))
        } else if node.in_maintenance && !is_ours {
            let help = format!("`rpk cluster maintenance disable {id}` ends it");
            objection(
                "InMaintenance",
                format!("{name} is in maintenance mode, which the operator did not start; {help}"),
            )
        } else {
            return Ok(());
        })
    }

    /// Such as `broker 4 (pod redpanda-2)`.
    pub fn describe(&self, node: &Node) -> String {
        let pod = node.ordinal.map(|ordinal| format!(" (pod {}-{ordinal})", self.set.name));
        format!("broker {}{}", node.id, pod.unwrap_or_default())
    }
}
