//! Finds who listens where, and the faults between them.
//!
//! ```text
//! objects ─extract─▶ facts ─rules─▶ findings
//! ```
//!
//! [`Facts`] serves one run over a set of objects; [`Index`] keeps facts and judges changes to them.
//! Nothing here does I/O.

mod catalogue;
mod dial;
mod evidence;
mod extract;
mod facts;
mod index;
mod listen;
mod rules;
mod settings;
mod store;
mod view;
mod world;

pub use catalogue::Program;
pub use facts::{Facts, Unknown, UnknownReason};
pub use index::Index;
pub use rules::{CONTROL_PLANE_LABELS, Rule};
pub use settings::{PortRange, ReservedPort, Settings};
pub use view::{Basis, HeldSocket, Listening, NodePort};
