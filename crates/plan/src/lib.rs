//! The pure parts of a reconcile: what it has observed, the writes that it can plan, and how it finds them.
//!
//! A plan is a function of a [`Snapshot`]. When it reads something that has not been fetched, the snapshot notes the
//! request and the plan stops with [`Halt::Pending`]. The operator fetches all that was noted and runs the plan again.
//! A test answers the requests from a list.

mod call;
pub mod conditions;
mod contents;
pub mod diff;
mod failed_creates;
pub mod last_good;
mod links;
mod managed_fields;
mod owned;
mod owner;
mod pod;
mod progress;
mod record;
mod refusal;
mod snapshot;
pub mod storage;
mod takeover;
mod watched;
mod write;

pub use call::{Call, NoReply, Peer, PeerTls, Reply};
pub use contents::contents;
pub use failed_creates::FailedCreate;
pub use links::Links;
pub use owned::Owned;
pub use owner::{
    CONTROLLERS, OWNER_ANNOTATION, Owner, controller_of, is_controller, namesakes, runner_of,
};
pub use pod::PodState;
pub use progress::{ConfigSpread, Progress, Wait};
pub use record::{Accepted, HOLDS_PORTS_ANNOTATION, Record};
pub use refusal::{Halt, Refusal, all, all_flat, refusal_of};
pub use snapshot::{Answer, Request, Snapshot};
pub use takeover::Predecessor;
pub use watched::{Child, Observed, Watched};
pub use write::{Action, FIELD_MANAGER, Level, Write};
