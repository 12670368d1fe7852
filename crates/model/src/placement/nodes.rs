use std::collections::HashMap;

use super::{Labels, Operator, Placement, Requirement, Taint};

/// A node as the scheduler sees it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    /// Its labels, with its name under [`NODE_NAME`](super::NODE_NAME).
    pub labels: Labels,
    /// Its taints.
    pub taints: Vec<Taint>,
}

/// Some nodes of a [`NodeTable`], by position.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NodeSet(Vec<u64>);

impl NodeSet {
    /// How many nodes there are.
    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// Whether there is no node.
    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|word| *word == 0)
    }

    /// The positions of the nodes, in order.
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.0.iter().enumerate().flat_map(|(index, &word)| {
            let without_lowest = |rest: &u64| Some(rest & (rest - 1)).filter(|rest| *rest != 0);
            std::iter::successors((word != 0).then_some(word), without_lowest)
                .map(move |rest| index * 64 + rest.trailing_zeros() as usize)
        })
    }

    /// The nodes that are in both sets.
    #[must_use]
    pub fn intersection(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a & b)
    }

    /// The nodes that are in either set.
    #[must_use]
    pub fn union(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a | b)
    }

    fn contains(&self, position: usize) -> bool {
        self.0.get(position / 64).is_some_and(|word| word >> (position % 64) & 1 == 1)
    }

    /// Whether each of these nodes is in `other`.
    pub fn is_subset(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(a, b)| a & !b == 0)
    }

    fn combine(&self, other: &Self, operation: fn(u64, u64) -> u64) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(a, b)| operation(*a, *b)).collect())
    }

    fn insert_all(&mut self, positions: &[usize]) {
        for position in positions {
            if let Some(word) = self.0.get_mut(position / 64) {
                *word |= 1 << (position % 64);
            }
        }
    }
}

/// Nodes indexed by label and taint, so that a placement is evaluated without visiting each node.
#[derive(Debug)]
pub struct NodeTable {
    none: NodeSet,
    all: NodeSet,
    untainted: NodeSet,
    labels: HashMap<String, LabelColumn>,
    /// The nodes that share one list of taints, under the key of its first taint.
    tainted: HashMap<String, HashMap<Vec<Taint>, Group>>,
}

#[derive(Debug)]
struct LabelColumn {
    present: NodeSet,
    values: HashMap<String, Group>,
}

/// Nodes with something in common. Large groups also keep a set, as it is quicker to combine.
#[derive(Debug, Default)]
struct Group {
    positions: Vec<usize>,
    dense: Option<NodeSet>,
}

impl Group {
    fn push(&mut self, position: usize, none: &NodeSet) {
        self.positions.push(position);
        if let Some(dense) = &mut self.dense {
            dense.insert_all(&[position]);
        } else if self.positions.len() > none.0.len() {
            self.dense.insert(none.clone()).insert_all(&self.positions);
        }
    }

    fn add_to(&self, set: &mut NodeSet) {
        match &self.dense {
            Some(dense) => *set = set.combine(dense, |a, b| a | b),
            None => set.insert_all(&self.positions),
        }
    }
}

impl NodeTable {
    /// Indexes nodes; each is known by its position from then on.
    pub fn new<'a>(nodes: impl ExactSizeIterator<Item = &'a Node>) -> Self {
        let none = NodeSet(vec![0; nodes.len().div_ceil(64)]);
        let (mut all, mut untainted) = (none.clone(), none.clone());
        let mut labels = HashMap::new();
        let mut tainted = HashMap::<_, HashMap<_, Group>>::new();
        for (position, node) in nodes.enumerate() {
            all.insert_all(&[position]);
            for (key, value) in node.labels.iter() {
                let column = labels.entry(key.to_owned()).or_insert_with(|| LabelColumn {
                    present: none.clone(),
                    values: HashMap::new(),
                });
                column.present.insert_all(&[position]);
                column.values.entry(value.to_owned()).or_default().push(position, &none);
            }
            match node.taints.first() {
                Some(first) => {
                    let groups = tainted.entry(first.key.clone()).or_default();
                    groups.entry(node.taints.clone()).or_default().push(position, &none);
                }
                None => untainted.insert_all(&[position]),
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
        self.selected(placement).intersection(&tolerated)
    }

    /// The nodes whose labels match, tainted or not.
    pub fn selected(&self, placement: &Placement) -> NodeSet {
        placement.terms.iter().fold(self.none.clone(), |any, term| {
            let meet = |all: NodeSet, requirement| all.intersection(&self.meeting(requirement));
            any.combine(&term.0.iter().fold(self.all.clone(), meet), |a, b| a | b)
        })
    }

    /// How many values the label `key` has among these nodes; absent if one of them lacks it.
    pub fn count_values(&self, key: &str, nodes: &NodeSet) -> Option<usize> {
        let column = self.labels.get(key).filter(|column| nodes.is_subset(&column.present))?;
        let is_among = |group: &&Group| match &group.dense {
            Some(dense) => !dense.intersection(nodes).is_empty(),
            None => group.positions.iter().any(|position| nodes.contains(*position)),
        };
        Some(column.values.values().filter(is_among).count())
    }

    fn meeting(&self, Requirement { key, operator }: &Requirement) -> NodeSet {
        let mut set = self.none.clone();
        if let Some(column) = self.labels.get(key) {
            match operator {
                Operator::In(values) | Operator::NotIn(values) => {
                    for group in values.iter().filter_map(|value| column.values.get(value)) {
                        group.add_to(&mut set);
                    }
                }
                Operator::Exists | Operator::DoesNotExist => set.clone_from(&column.present),
                Operator::Gt(_) | Operator::Lt(_) => {
                    for (_, group) in
                        column.values.iter().filter(|(value, _)| operator.accepts(Some(value)))
                    {
                        group.add_to(&mut set);
                    }
                }
            }
        }
        if operator.accepts(None) { self.all.combine(&set, |all, set| all & !set) } else { set }
    }
}
