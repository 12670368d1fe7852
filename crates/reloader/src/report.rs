//! What a pod tells the operator about its config.
//!
//! The reloader posts a [`Report`] as a signed Event on its own pod. The operator copies it to the pod's annotation, which
//! the reloader reads back through the downward API, and until then it posts the report again.

mod event;
mod hash;
mod key;
mod status;

pub use event::{FIELD_SELECTOR, PodIdentity, SignedReport};
pub use hash::{ConfigHash, Digest};
pub use key::ReportKey;
pub use status::{Problem, Report, Standing};
