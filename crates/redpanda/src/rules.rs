//! The chart's own rules, one per file. `clashes` and `names` raise general rules.

mod advertised_port_mismatch;
pub(crate) mod chart_default_listener;
pub(crate) mod clashes;
mod ignored_chart_value;
pub(crate) mod invalid_chart_value;
mod names;
mod plaintext_listener;

use portwarden_model::{Finding, Page};

use crate::merged::Merged;

/// The manual pages of the rules that only this crate raises.
pub const RULES: &[Page] = &[
    chart_default_listener::PAGE,
    advertised_port_mismatch::PAGE,
    plaintext_listener::PAGE,
    ignored_chart_value::PAGE,
    invalid_chart_value::PAGE,
];

/// `None` if a value that matters is still a template.
pub(crate) fn all(merged: &Merged) -> Option<Vec<Finding>> {
    let mut findings = invalid_chart_value::check(merged)?;
    // What follows from a malformed value would only be noise.
    if findings.is_empty() {
        let clashing = clashes::check(merged, &mut findings);
        chart_default_listener::check(merged, &clashing, &mut findings);
        findings.extend(
            merged.external().filter_map(|listener| plaintext_listener::check(merged, listener)),
        );
        names::check(merged, &mut findings);
        advertised_port_mismatch::check(merged, &mut findings);
        findings.extend(ignored_chart_value::check(merged));
    }
    Some(findings)
}
