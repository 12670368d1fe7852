//! The faults within one release. Each rule's page is in the `check` crate.

pub(crate) mod advertised;
mod clashes;
pub(crate) mod defaults;
pub(crate) mod ignored;
mod names;
pub(crate) mod shape;

use portwarden_model::{Finding, Rule};

use crate::merged::Merged;

const ADVERTISED: Rule = Rule::AdvertisedPortMismatch;
const DEFAULT: Rule = Rule::ChartDefaultListener;
const IGNORED: Rule = Rule::IgnoredChartValue;
pub(crate) const INVALID: Rule = Rule::InvalidChartValue;
const PLAINTEXT: Rule = Rule::PlaintextListener;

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
