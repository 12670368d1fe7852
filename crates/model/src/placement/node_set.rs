use fixedbitset::FixedBitSet;

/// Some nodes of a [`NodeTable`](super::NodeTable), by position.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NodeSet(pub(super) FixedBitSet);

impl NodeSet {
    /// How many nodes there are.
    pub fn len(&self) -> usize {
        self.0.count_ones(..)
    }

    /// Whether there is no node.
    pub fn is_empty(&self) -> bool {
        self.0.is_clear()
    }

    /// The positions of the nodes, in order.
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.0.ones()
    }

    /// The nodes that are in both sets.
    #[must_use]
    pub fn intersection(&self, other: &Self) -> Self {
        Self(&self.0 & &other.0)
    }

    /// The nodes that are in either set.
    #[must_use]
    pub fn union(&self, other: &Self) -> Self {
        Self(&self.0 | &other.0)
    }

    /// Whether each of these nodes is in `other`.
    pub fn is_subset(&self, other: &Self) -> bool {
        self.0.is_subset(&other.0)
    }
}
