//! Decides the next safe step of a StatefulSet rollout.
//!
//! ```text
//! StatefulSet, Pods ─extract─▶ Set, Pods ─as_replica─▶ Replicas ─decide─▶ Step ─▶ Report
//! ```
//!
//! The budget, the canary, stalls and the report see a member only as a [`Replica`]. A kind of member implements
//! [`AsReplica`], as [`Pod`] does.
//!
//! **The promises,** of which the earlier wins in a conflict:
//!
//! 1. [`decide`] never takes down an available pod when, by an uncached list read just before, that would leave more
//!    than the budget unavailable.
//! 2. A bad revision costs at most one pod.
//! 3. A corrected spec heals the set without manual steps.
//!
//! Nothing here reads a clock, talks to a cluster or remembers an earlier call. `tests/model` checks all three
//! against every interleaving of a small cluster.

pub mod annotation;
mod census;
mod decide;
mod extract;
mod gate;
mod member;
mod pod;
mod policy;
mod read;
mod replica;
mod report;
mod set;
mod status;
mod step;
mod time;

#[cfg(test)]
mod fixtures;

pub use decide::{Observed, Source, decide, may_change};
pub use gate::{Gate, GateAnswer};
pub use member::Member;
pub use pod::{Pod, Trouble};
pub use policy::{Budget, PodOrder, Policy};
pub use read::PolicyError;
pub use replica::{AsReplica, Outage, Replica, Stage, Termination};
pub use report::{Report, State};
pub use set::Set;
pub use step::{Down, Step, Target, Wait};
pub use time::Seconds;
