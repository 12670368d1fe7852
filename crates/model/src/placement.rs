//! The nodes that a pod may land on.
//!
//! A [`Placement`] is compared with real nodes through a [`NodeTable`], or with another placement
//! from the terms alone, which yields the labels of a node that both accept.

mod labels;
mod node_set;
mod pod;
mod selector;
mod solve;
mod table;
mod taint;
#[cfg(test)]
mod tests;

pub use labels::Labels;
pub use node_set::NodeSet;
pub use pod::{NODE_NAME, Node, Placement};
pub use selector::{Operator, Requirement, Selector};
pub use table::NodeTable;
pub use taint::{Taint, Toleration};
