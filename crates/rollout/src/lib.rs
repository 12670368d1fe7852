//! Decides the next safe step of a StatefulSet rollout.
//!
//! ```text
//! StatefulSet, Pods ─extract─▶ Observed ─decide─▶ Step ─▶ Report
//! ```
//!
//! **The promises,** of which the earlier wins in a conflict:
//!
//! 1. [`decide`] never takes down an available pod when, by an uncached list read just before, that would leave more
//!    than the budget unavailable.
//! 2. A bad revision costs at most one pod.
//! 3. A corrected spec heals the set unaided.
//!
//! Nothing here reads a clock, talks to a cluster or remembers an earlier call. `tests/model` checks all three
//! against every interleaving of a small cluster.

pub mod annotation;
mod decide;
mod extract;
mod facts;
mod gate;
mod health;
mod policy;
mod read;
mod report;
mod step;

#[cfg(test)]
mod fixtures;

pub use decide::decide;
pub use facts::{Member, Observed, Pod, Seconds, Set, Source, Trouble};
pub use gate::{Gate, GateAnswer};
pub use health::Down;
pub use policy::{Budget, PodOrder, Policy};
pub use read::PolicyError;
pub use report::{Report, State};
pub use step::{Step, Target, Wait};
