//! How many of a workload's pods the nodes can hold.

use portwarden_model::placement::{NODE_NAME, Operator, Placement};

use crate::{
    extract::HOSTNAME_LABEL,
    facts::{AntiAffinity, Named, Pods},
    world::World,
};

/// A Node with any of these runs the control plane.
pub const CONTROL_PLANE_LABELS: [&str; 3] = [
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/master",
    "node-role.kubernetes.io/controlplane",
];

/// A number of nodes, or of zones.
#[derive(Clone, Copy)]
pub(super) struct Capacity {
    pub count: usize,
    /// The manifest names them, so that adding nodes does not help.
    pub is_fixed: bool,
}

/// How many values of the label `key` there are among the pods' nodes.
pub(super) fn capacity(world: &World<'_>, pods: &Pods, key: &str) -> Option<Capacity> {
    let named = allowed_values(&pods.placement.value, key)
        .map(|values| Capacity { count: values.len(), is_fixed: true });
    let counted = world.eligible(pods).and_then(|nodes| match key {
        HOSTNAME_LABEL => Some(nodes.len()),
        _ => world.node_table()?.count_values(key, &nodes),
    });
    let counted = counted.map(|count| Capacity { count, is_fixed: false });
    named
        .into_iter()
        .chain(counted)
        .filter(|capacity| capacity.count > 0)
        .min_by_key(|capacity| capacity.count)
}

/// The values that the placement allows for a label, if it lists them. A node's name counts as its hostname.
pub(super) fn allowed_values<'a>(placement: &'a Placement, key: &str) -> Option<Vec<&'a str>> {
    let is_key = |own: &str| own == key || (key == HOSTNAME_LABEL && own == NODE_NAME);
    let mut all = Vec::new();
    for term in &placement.terms {
        let values = term.0.iter().find_map(|requirement| match &requirement.operator {
            Operator::In(values) if is_key(&requirement.key) => Some(values),
            _ => None,
        })?;
        all.extend(values.iter().map(AsRef::<str>::as_ref));
    }
    all.sort_unstable();
    all.dedup();
    Some(all)
}

/// The terms by which `pods` refuse to share a node with `other`.
pub(super) fn repelling<'a>(
    pods: Named<'a, Pods>,
    other: Named<'a, Pods>,
) -> impl Iterator<Item = &'a AntiAffinity> {
    pods.fact.anti_affinity.iter().filter(move |term| {
        term.namespaces.contains(other.namespace) && term.selector.matches(&other.labels)
    })
}

/// Whether the placement picks control-plane nodes and no others.
pub(super) fn wants_control_plane(placement: &Placement) -> bool {
    !placement.terms.is_empty()
        && placement.terms.iter().all(|term| {
            term.0.iter().any(|requirement| {
                CONTROL_PLANE_LABELS.contains(&requirement.key.as_str())
                    && matches!(requirement.operator, Operator::In(_) | Operator::Exists)
            })
        })
}

/// Whether the placement tolerates a taint with this key, whatever its value.
pub(super) fn tolerates_key(placement: &Placement, key: &str) -> bool {
    placement.tolerations.iter().any(|toleration| {
        toleration.key.as_deref().is_none_or(|own| own == key)
            && (toleration.key.is_some() || toleration.effect.as_deref() != Some("NoExecute"))
    })
}

pub(super) fn tolerates_control_plane(placement: &Placement) -> bool {
    CONTROL_PLANE_LABELS.iter().any(|key| tolerates_key(placement, key))
}

pub(super) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
