//! Keeps the [`Cluster`](portwarden_engine::Cluster) of every replica up to date.

mod transition;
mod truncate;
pub(crate) mod watches;

pub(crate) use self::transition::{Inventory, describe, is_conflict};
