use std::collections::HashMap;

use fixedbitset::FixedBitSet;

use super::{
    node_set::NodeSet,
    pod::{Node, Placement},
    selector::{Operator, Requirement},
    taint::Taint,
};

/// Nodes indexed by label and taint, so that a placement is evaluated without visiting each node.
#[derive(Debug)]
pub struct NodeTable {
    none: FixedBitSet,
    all: FixedBitSet,
    untainted: FixedBitSet,
    labels: HashMap<String, LabelColumn>,
    /// The nodes that share one list of taints, under the key of its first taint.
    tainted: HashMap<String, HashMap<Vec<Taint>, Group>>,
}

#[derive(Debug)]
struct LabelColumn {
    present: FixedBitSet,
    values: HashMap<String, Group>,
}

/// Nodes with something in common. Large groups also keep a set, as it is quicker to combine.
#[derive(Debug, Default)]
struct Group {
    positions: Vec<usize>,
    dense: Option<FixedBitSet>,
}

impl Group {
    fn push(&mut self, position: usize, none: &FixedBitSet) {
        self.positions.push(position);
        if let Some(dense) = &mut self.dense {
            dense.insert(position);
        } else if self.positions.len() > none.as_slice().len() {
            self.dense.insert(none.clone()).extend(self.positions.iter().copied());
        }
    }

    fn add_to(&self, set: &mut FixedBitSet) {
        match &self.dense {
            Some(dense) => set.union_with(dense),
            None => set.extend(self.positions.iter().copied()),
        }
    }
}

impl NodeTable {
    /// Indexes nodes; each is known by its position from then on.
    pub fn new<'a>(nodes: impl ExactSizeIterator<Item = &'a Node>) -> Self {
        let none = FixedBitSet::with_capacity(nodes.len());
        let (mut all, mut untainted) = (none.clone(), none.clone());
        let mut labels = HashMap::new();
        let mut tainted = HashMap::<_, HashMap<_, Group>>::new();
        for (position, node) in nodes.enumerate() {
            all.insert(position);
            for (key, value) in node.labels.iter() {
                let column = labels.entry(key.to_owned()).or_insert_with(|| LabelColumn {
                    present: none.clone(),
                    values: HashMap::new(),
                });
                column.present.insert(position);
                column.values.entry(value.to_owned()).or_default().push(position, &none);
            }
            match node.taints.first() {
                Some(first) => {
                    let groups = tainted.entry(first.key.clone()).or_default();
                    groups.entry(node.taints.clone()).or_default().push(position, &none);
                }
                None => untainted.insert(position),
            }
        }
        Self { none, all, untainted, labels, tainted }
    }

    /// The nodes that a pod may land on.
    pub fn eligible(&self, placement: &Placement) -> NodeSet {
        let mut tolerated = self.untainted.clone();
        for toleration in &placement.tolerations {
            let candidates: Vec<_> = match &toleration.key {
                Some(key) => self.tainted.get(key).into_iter().collect(),
                None => self.tainted.values().collect(),
            };
            for (taints, group) in candidates.into_iter().flatten() {
                if taints.iter().all(|taint| placement.tolerates(taint)) {
                    group.add_to(&mut tolerated);
                }
            }
        }
        NodeSet(&self.selected(placement).0 & &tolerated)
    }

    /// The nodes whose labels match, tainted or not.
    pub fn selected(&self, placement: &Placement) -> NodeSet {
        let mut any = self.none.clone();
        for term in &placement.terms {
            let mut all = self.all.clone();
            for requirement in &term.0 {
                all.intersect_with(&self.meeting(requirement));
            }
            any.union_with(&all);
        }
        NodeSet(any)
    }

    /// How many values the label `key` has among these nodes; absent if one of them lacks it.
    pub fn count_values(&self, key: &str, NodeSet(nodes): &NodeSet) -> Option<usize> {
        let column = self.labels.get(key).filter(|column| nodes.is_subset(&column.present))?;
        let is_among = |group: &&Group| match &group.dense {
            Some(dense) => !dense.is_disjoint(nodes),
            None => group.positions.iter().any(|position| nodes.contains(*position)),
        };
        Some(column.values.values().filter(is_among).count())
    }

    fn meeting(&self, Requirement { key, operator }: &Requirement) -> FixedBitSet {
        let mut set = self.none.clone();
        if let Some(column) = self.labels.get(key.as_str()) {
            match operator {
                Operator::In(values) | Operator::NotIn(values) => {
                    let groups = values.iter().filter_map(|value| column.values.get(&**value));
                    groups.for_each(|group| group.add_to(&mut set));
                }
                Operator::Exists | Operator::DoesNotExist => set.clone_from(&column.present),
                Operator::Gt(_) | Operator::Lt(_) => {
                    let groups = column.values.iter();
                    let accepted = groups.filter(|(value, _)| operator.accepts(Some(value)));
                    accepted.for_each(|(_, group)| group.add_to(&mut set));
                }
            }
        }
        if operator.accepts(None) {
            set.toggle_range(..);
        }
        set
    }
}
