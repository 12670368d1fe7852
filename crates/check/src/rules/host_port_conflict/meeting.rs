//! Whether the pods of two workloads end up on one node.

use std::cell::OnceCell;

use portwarden_model::{
    Port, Protocol,
    placement::{Labels, NODE_NAME, NodeSet, Operator, Placement},
};

use crate::{
    extract::{HOSTNAME_LABEL, OS_LABEL},
    facts::{Controller, HostClaim, Named, Pods},
    rules::room::{self, CONTROL_PLANE_LABELS},
    world::World,
};

/// A workload with its claims on one port.
pub(super) struct Holder<'a> {
    pub pods: Named<'a, Pods>,
    pub claims: Vec<HostClaim<'a>>,
    nodes: OnceCell<Option<NodeSet>>,
    on_linux: OnceCell<Placement>,
}

impl<'a> Holder<'a> {
    pub(super) fn new(pods: Named<'a, Pods>, port: Port, protocol: Protocol) -> Option<Self> {
        let claims: Vec<_> = pods
            .fact
            .host_claims()
            .filter(|it| (it.port, it.protocol) == (port, protocol))
            .collect();
        (!claims.is_empty()).then(|| Self {
            pods,
            claims,
            nodes: OnceCell::new(),
            on_linux: OnceCell::new(),
        })
    }

    pub(super) fn nodes(&self, world: &World<'_>) -> Option<&NodeSet> {
        self.nodes.get_or_init(|| world.eligible(&self.pods)).as_ref()
    }

    fn terms(&self) -> &Placement {
        self.on_linux.get_or_init(|| self.pods.placement.value.clone().assuming(OS_LABEL, "linux"))
    }

    pub(super) fn is_daemon(&self) -> bool {
        self.pods.controller == Controller::Daemon
    }

    pub(super) fn is_declared(&self) -> bool {
        self.claims.iter().any(|claim| claim.declared.is_some_and(|it| it.host_ip.is_none()))
    }

    pub(super) fn is_same_workload(&self, other: &Self) -> bool {
        let owner = self.pods.owners.last();
        self.pods.is(other.pods)
            || (owner.is_some()
                && owner == other.pods.owners.last()
                && self.pods.namespace == other.pods.namespace)
    }

    /// Whether some other port that both declare keeps them apart.
    pub(super) fn is_spread_from(&self, other: &Self) -> bool {
        self.pods.host_claims().any(|a| {
            other.pods.host_claims().any(|b| {
                (a.port, a.protocol) == (b.port, b.protocol) && super::scheduler_refuses(&a, &b)
            })
        })
    }
}

pub(super) struct Meeting {
    pub is_certain: bool,
    /// Completes "on ...".
    pub place: String,
    pub witness: Option<String>,
}

impl Meeting {
    pub(super) fn of(
        world: &World<'_>,
        a: &Holder<'_>,
        b: &Holder<'_>,
        scheduled: bool,
    ) -> Option<Self> {
        if room::repelling(a.pods, b.pods).chain(room::repelling(b.pods, a.pods)).next().is_some() {
            return None;
        }
        // From here on, `a` is a DaemonSet if either is.
        let (a, b) = if a.is_daemon() { (a, b) } else { (b, a) };
        match a.nodes(world).zip(b.nodes(world)) {
            Some(nodes) => Self::among_nodes(world, [a, b], nodes, scheduled),
            None => Self::by_terms(a, b),
        }
    }

    fn among_nodes(
        world: &World<'_>,
        [a, b]: [&Holder<'_>; 2],
        (ours, theirs): (&NodeSet, &NodeSet),
        scheduled: bool,
    ) -> Option<Self> {
        let shared = ours.intersection(theirs);
        let first = &world.machines(&shared).next()?.object.name;
        let elsewhere = theirs.len() - shared.len();
        if scheduled && !b.is_daemon() && elsewhere >= b.pods.replicas.value as usize {
            return None;
        }
        let place = match shared.len() {
            1 => format!("node {first}"),
            count => format!("{count} nodes, such as {first}"),
        };
        Some(Self {
            is_certain: a.is_daemon() && (b.is_daemon() || elsewhere == 0),
            place,
            witness: None,
        })
    }

    fn by_terms(a: &Holder<'_>, b: &Holder<'_>) -> Option<Self> {
        let (ours, theirs) = (a.terms(), b.terms());
        let labels = ours.overlap(theirs)?;
        let two_names = labels
            .get(NODE_NAME)
            .zip(labels.get(HOSTNAME_LABEL))
            .is_some_and(|(name, host)| name != host);
        if two_names || is_fenced_off(ours, theirs) || is_fenced_off(theirs, ours) {
            return None;
        }
        let covers = |daemon: &Holder<'_>, other: &Holder<'_>| {
            let same_nodes = || other.is_daemon() && other.terms().covers(daemon.terms());
            daemon.is_daemon()
                && daemon.terms().covers(other.terms())
                && (tolerates_as_much(daemon.terms(), other.terms()) || same_nodes())
        };
        let is_certain = covers(a, b) || covers(b, a);
        let labels = describe(&labels);
        let place = if [ours, theirs].into_iter().any(room::wants_control_plane) {
            "control-plane nodes"
        } else if labels.is_empty() && b.is_daemon() {
            "every node"
        } else {
            "the same node"
        };
        let witness =
            (!labels.is_empty()).then(|| format!("they meet on a node with the labels {labels}"));
        Some(Self { is_certain, place: place.to_owned(), witness })
    }
}

/// Whether `dedicated` runs on nodes that are by convention tainted against `other`.
fn is_fenced_off(dedicated: &Placement, other: &Placement) -> bool {
    let selects_too =
        |key: &str| other.terms.iter().flat_map(|term| &term.0).any(|it| it.key == key);
    if room::wants_control_plane(dedicated) {
        let tolerant =
            |placement| CONTROL_PLANE_LABELS.iter().any(|key| room::tolerates_key(placement, key));
        return tolerant(dedicated) && !tolerant(other) && !room::wants_control_plane(other);
    }
    let mut fences = dedicated
        .tolerations
        .iter()
        .filter(|it| it.key.as_deref().is_some_and(|key| !room::tolerates_key(other, key)));
    fences.any(|fence| dedicated.terms.iter().all(|term| term.0.iter().any(|it| {
        let same_value = matches!((&it.operator, &fence.value), (Operator::In(values), Some(value)) if values.contains(value) && value != "true");
        (Some(&it.key) == fence.key.as_ref() || same_value) && !it.operator.eq(&Operator::DoesNotExist) && !selects_too(&it.key)
    })))
}

/// Kubernetes gives every DaemonSet's pods the tolerations for a node's conditions.
fn tolerates_as_much(daemon: &Placement, other: &Placement) -> bool {
    other.tolerations.iter().all(|toleration| match toleration.key.as_deref() {
        Some(key) => {
            key.starts_with("node.kubernetes.io/")
                || key == "CriticalAddonsOnly"
                || room::tolerates_key(daemon, key)
        }
        None => room::tolerates_key(daemon, ""),
    })
}

fn describe(labels: &Labels) -> String {
    let telling = labels.iter().filter(|label| *label != (OS_LABEL, "linux"));
    let pairs: Vec<_> = telling
        .map(|(key, value)| {
            format!("{}={value}", if key == NODE_NAME { HOSTNAME_LABEL } else { key })
        })
        .collect();
    pairs.join(", ")
}
