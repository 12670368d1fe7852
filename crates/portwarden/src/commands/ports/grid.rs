//! Nodes against the ports that are held on them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use portwarden_model::placement::Placement;

use super::listing::Listing;
use super::row::Row;

/// Past this many, nodes that hold the same ports share a line.
const MOST_SINGLE_NODES: usize = 50;

pub struct Grid<'a> {
    /// Port and protocol.
    pub columns: Vec<(u16, &'static str)>,
    pub lines: Vec<Line<'a>>,
}

/// A node, nodes that are alike, or the nodes that a selector chooses.
pub struct Line<'a> {
    pub names: Vec<&'a str>,
    /// One for each column.
    pub cells: Vec<Cell<'a>>,
}

#[derive(Default)]
pub struct Cell<'a> {
    pub holders: Vec<(&'a Row<'a>, Reach)>,
    pub has_clash: bool,
}

/// On how many of a line's nodes a holder may run.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub enum Reach {
    Some,
    All,
}

/// By index of row.
type Presence = Vec<(usize, Reach)>;

impl<'a> Grid<'a> {
    pub fn of(listing: &'a Listing<'a>) -> Self {
        // Each node has some, so with them there would be a line and a column for every node.
        let is_noise =
            |row: &Row<'_>| row.is_ephemeral() && listing.nodes.len() > MOST_SINGLE_NODES;
        let rows: Vec<&Row<'_>> =
            listing.rows.iter().filter(|row| row.scope.is_of_nodes() && !is_noise(row)).collect();
        let columns: BTreeSet<_> = rows.iter().map(|row| (row.port, row.protocol)).collect();
        let columns = Vec::from_iter(columns);
        let groups = if listing.nodes.is_empty() {
            by_selector(&rows)
        } else {
            by_node(&rows, &listing.nodes)
        };
        let overall = count_clashing(rows.iter().copied());
        let line = |(names, presence): (Vec<&'a str>, Presence)| {
            let mut cells: Vec<Cell<'_>> = columns.iter().map(|_| Cell::default()).collect();
            for (index, reach) in presence {
                let row = rows[index];
                if let Ok(column) = columns.binary_search(&(row.port, row.protocol)) {
                    cells[column].holders.push((row, reach));
                }
            }
            for cell in &mut cells {
                // A clash between two shows only where both are.
                let here = count_clashing(cell.holders.iter().map(|(row, _)| *row));
                let mut holders = cell.holders.iter();
                let is_certain =
                    holders.any(|(row, reach)| *reach == Reach::All && !row.clashes.is_empty());
                let is_complete =
                    |(key, &count): (_, &usize)| count > 1 || overall.get(key) == Some(&1);
                cell.has_clash = is_certain && here.iter().any(is_complete);
            }
            Line { names, cells }
        };
        let lines = groups.into_iter().map(line).collect();
        Self { columns, lines }
    }
}

/// How many of these rows take part in each clash on each port.
fn count_clashing<'a>(rows: impl Iterator<Item = &'a Row<'a>>) -> HashMap<(usize, u16), usize> {
    let mut counts = HashMap::new();
    for row in rows {
        row.clashes.iter().for_each(|clash| *counts.entry((clash.id, row.port)).or_default() += 1);
    }
    counts
}

fn by_node<'a>(rows: &[&Row<'_>], nodes: &[&'a str]) -> Vec<(Vec<&'a str>, Presence)> {
    let presence = |node| {
        let on_node = rows.iter().enumerate().filter(|(_, row)| row.is_on(node));
        on_node.map(|(index, _)| (index, Reach::All)).collect()
    };
    if nodes.len() <= MOST_SINGLE_NODES {
        return nodes.iter().map(|&node| (vec![node], presence(node))).collect();
    }
    let mut alike = BTreeMap::<Presence, Vec<&str>>::new();
    for &node in nodes {
        alike.entry(presence(node)).or_default().push(node);
    }
    let mut groups: Vec<_> = alike.into_iter().map(|(presence, names)| (names, presence)).collect();
    groups.sort();
    groups
}

fn by_selector<'a>(rows: &[&'a Row<'a>]) -> Vec<(Vec<&'a str>, Presence)> {
    let anywhere = Placement::default();
    let selectors: BTreeMap<&str, &Placement> = rows
        .iter()
        .map(|row| (row.node_selector.as_str(), row.placement.unwrap_or(&anywhere)))
        .collect();
    let group = |(selector, nodes): (&'a str, &Placement)| {
        let presence = rows.iter().enumerate().filter_map(|(index, row)| match row.placement {
            Some(own) if own.overlap(nodes).is_none() => None,
            Some(own) if !own.covers(nodes) => Some((index, Reach::Some)),
            _ => Some((index, Reach::All)),
        });
        (vec![if selector.is_empty() { "any node" } else { selector }], presence.collect())
    };
    selectors.into_iter().map(group).collect()
}
