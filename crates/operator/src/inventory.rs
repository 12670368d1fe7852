//! Keeps the [`Cluster`](portwarden_engine::Cluster) of every replica up to date.

mod truncate;
pub(crate) mod watches;
