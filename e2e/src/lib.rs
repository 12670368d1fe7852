//! The harness of the end-to-end tests, which share one running test cluster.
//!
//! A test reads as a user's session: apply YAML, wait for a condition, look at the result. Objects are named as kubectl
//! names them and come back as JSON. Whatever is not expected to fail panics; whatever a test may want to retry inside
//! [`eventually`] returns a `Result`.
//!
//! ```no_run
//! use portwarden_e2e::{Test, cluster, eventually};
//!
//! let t = Test::start();
//! t.apply(&std::fs::read_to_string("web.yaml").unwrap());
//! t.condition("workload/web", "Ready", "True");
//! let pod = &t.ready_pods("portwarden.dev/workload=web", 1)[0];
//! eventually("the pod answers", || cluster::http_get("node2", &format!("http://{}:8080/", pod.ip)));
//! ```

#![allow(
    clippy::expect_used,
    clippy::missing_panics_doc,
    clippy::panic,
    reason = "a panic is how a test fails"
)]

pub mod api;
pub mod cluster;
mod command;
mod namespace;
pub mod operator;
mod pod;
mod recording;
pub mod redpanda;
mod test;
mod turn;
mod wait;

pub use command::{Background, Run, portwarden};
pub use namespace::Namespace;
pub use pod::Pod;
pub use recording::Recording;
pub use test::Test;
pub use wait::{eventually, eventually_within, try_eventually};

use serde_json::Value;

/// The elements of a JSON array; none if it is absent.
pub fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

/// The element of a JSON array whose `key` is `value`, or null.
pub fn find<'a>(array: &'a Value, key: &str, value: &str) -> &'a Value {
    items(array).iter().find(|item| item[key] == value).unwrap_or(&Value::Null)
}

/// The text of a JSON string; empty if it is absent.
pub fn text(string: &Value) -> &str {
    string.as_str().unwrap_or_default()
}
