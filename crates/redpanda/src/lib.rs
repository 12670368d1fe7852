//! Redpanda's resource and its Helm chart, whose values are the resource's `clusterSpec`.
//!
//! ```text
//!                                                       ┌─▶ review: what upstream would make of them
//! values, Redpanda, HelmRelease ─▶ Release ─▶ Merged ───┤            ┌─▶ import
//!                                                       └─▶ lower ───┴─▶ resource ─▶ render, or the operator ─▶ brokers
//! ```
//!
//! The chart is never run: what it makes of its values is modelled here, for 5.7 and for the newest version.

mod admin;
mod brokers;
mod chart;
mod import;
mod key;
mod listener;
mod lower;
mod merged;
mod product;
mod release;
mod resource;
mod review;
mod rules;
mod running;
mod values;
mod version;

pub use chart::Version;
pub use product::TABLE;
use release::Release;
