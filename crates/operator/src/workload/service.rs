//! The change that a Service cannot take in place: to or from headless.

use kube::ResourceExt;
use serde_json::Value;

use super::{plan::Pair, write::Write};

/// The writes that make it anew, if it needs that. The API server refuses one direction, and ignores the other.
pub(super) fn replacement(Pair { reference, desired, live }: &Pair) -> Option<Vec<Write>> {
    let is_headless = |service: &Value| service["spec"]["clusterIP"] == "None";
    let live = live.as_ref().filter(|live| {
        reference.kind == "Service" && is_headless(&live.data) != is_headless(desired)
    })?;
    Some(vec![
        Write::Prune { object: reference.clone(), uid: live.uid()? },
        Write::Apply { object: reference.clone(), json: desired.clone(), uid: None },
    ])
}
