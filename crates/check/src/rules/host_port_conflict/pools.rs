//! Avoids comparing every holder of a port with every other.

use std::collections::HashMap;

use portwarden_model::placement::{NODE_NAME, NodeSet, Operator};

use super::holder::Holder;
use crate::{extract::HOSTNAME_LABEL, rules::capacity::allowed_values};

/// Holders, sorted by the values that they allow for the label which tells most of them apart.
pub(super) struct Pools<'a> {
    holders: &'a [Holder<'a>],
    key: &'a str,
    /// Positions by whether the scheduler spreads the holder, and by pool.
    lists: HashMap<(bool, Pool<'a>), Vec<usize>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Pool<'a> {
    Every,
    Unrestricted,
    Only(&'a str),
}

impl<'a> Pools<'a> {
    pub(super) fn new(holders: &'a [Holder<'a>]) -> Self {
        let requirements = holders
            .iter()
            .flat_map(|holder| &holder.pods.fact.placement.value.terms)
            .flat_map(|term| &term.0);
        let mut labels: Vec<_> = requirements
            .filter_map(|requirement| match &requirement.operator {
                Operator::In(values) => Some((
                    if requirement.key == NODE_NAME { HOSTNAME_LABEL } else { &requirement.key },
                    values,
                )),
                _ => None,
            })
            .collect();
        labels.sort_unstable();
        labels.dedup();
        let most_varied = labels.chunk_by(|a, b| a.0 == b.0).max_by_key(|group| group.len());
        let key = most_varied.and_then(<[_]>::first).map_or("", |(key, _)| key);
        let mut pools = Self { holders, key, lists: HashMap::new() };
        for (position, holder) in holders.iter().enumerate() {
            let own = pools.of(holder).unwrap_or_else(|| vec![Pool::Unrestricted]);
            for pool in own.into_iter().chain([Pool::Every]) {
                pools.lists.entry((is_spread(holder), pool)).or_default().push(position);
            }
        }
        pools
    }

    fn of(&self, holder: &Holder<'a>) -> Option<Vec<Pool<'a>>> {
        let values = allowed_values(&holder.pods.fact.placement.value, self.key)?;
        Some(values.into_iter().map(Pool::Only).collect())
    }

    /// The holders before position `end` that this one could be in conflict with.
    pub(super) fn rivals(
        &self,
        holder: &Holder<'a>,
        end: usize,
    ) -> impl Iterator<Item = &'a Holder<'a>> {
        let pools = self
            .of(holder)
            .map_or_else(|| vec![Pool::Every], |own| [own, vec![Pool::Unrestricted]].concat());
        let classes: &[bool] = if is_spread(holder) { &[false] } else { &[false, true] };
        let keys: Vec<_> =
            classes.iter().flat_map(|class| pools.iter().map(|pool| (*class, *pool))).collect();
        let lists = keys.into_iter().filter_map(|key| self.lists.get(&key));
        lists
            .flat_map(move |list| list.iter().take_while(move |at| **at < end))
            .filter_map(|at| self.holders.get(*at))
    }
}

fn is_spread(holder: &Holder<'_>) -> bool {
    let is_counted = |claim| !holder.pods.is_sidecars_alone(claim);
    !holder.is_daemon() && holder.is_declared() && holder.claims.iter().all(is_counted)
}

/// The nodes of the holders so far.
#[derive(Default)]
pub(super) struct Taken {
    nodes: Option<NodeSet>,
    /// Some holder's nodes are not known.
    is_open: bool,
}

impl Taken {
    /// Returns whether these nodes are known to have been free.
    pub(super) fn add(&mut self, nodes: Option<&NodeSet>) -> bool {
        self.is_open |= nodes.is_none();
        let Some(nodes) = nodes.filter(|_| !self.is_open) else { return false };
        let were_free =
            self.nodes.as_ref().is_none_or(|taken| taken.intersection(nodes).is_empty());
        self.nodes = Some(self.nodes.as_ref().unwrap_or(nodes).union(nodes));
        were_free
    }
}
