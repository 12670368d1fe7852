//! The faults within one release. Each rule's page is in the `check` crate.

pub(crate) mod advertised;
mod clashes;
pub(crate) mod defaults;
pub(crate) mod ignored;
mod names;
pub(crate) mod shape;

use portwarden_model::Finding;

use crate::merged::Merged;

const ADVERTISED: &str = "advertised-port-mismatch";
const DEFAULT: &str = "chart-default-listener";
const IGNORED: &str = "ignored-chart-value";
pub(crate) const INVALID: &str = "invalid-chart-value";
const PLAINTEXT: &str = "plaintext-listener";

/// `None` if a value that matters is still a template.
pub(crate) fn all(merged: &Merged) -> Option<Vec<Finding>> {
    let mut findings = shape::check(merged)?;
    // What follows from a malformed value would only be noise.
    if findings.is_empty() {
        let clashing = clashes::check(merged, &mut findings);
        defaults::check(merged, &clashing, &mut findings);
        names::check(merged, &mut findings);
        advertised::check(merged, &mut findings);
        ignored::check(merged, &mut findings);
    }
    Some(findings)
}
