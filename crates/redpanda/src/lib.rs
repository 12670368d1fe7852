//! The listeners of Redpanda's Helm chart.
//!
//! ```text
//! values files, Redpanda, HelmRelease ─▶ Release ─merge with the chart's defaults─▶ listeners ─┬─▶ Review
//!                                                                                              └─▶ Import
//! ```
//!
//! The chart is never run: what it makes of its values is modelled here, for 5.7 and for the newest version.

mod chart;
mod import;
mod listener;
mod merged;
mod product;
mod release;
mod review;
mod rules;
mod values;

pub use chart::Version;
pub use import::Import;
pub use product::TABLE;
pub use release::Release;
