//! The names that the chart derives from a listener's.

use std::collections::HashMap;

use portwarden_model::{
    Finding, Rule,
    dns::{is_label, is_port_name},
};

use crate::{chart::INTERNAL_LISTENER, listener::Listener, merged::Merged};

pub(super) fn check(merged: &Merged, findings: &mut Vec<Finding>) {
    let mut taken = HashMap::<String, &Listener>::new();
    for listener in merged.external() {
        let refuse = |rule, fault: &str, help: &str| {
            let message = format!("{} {fault}", listener.describe());
            let finding = merged.error(rule, &listener.value, "", message).help(help);
            finding.ports(listener.port().map(|number| number.port))
        };
        if listener.name == INTERNAL_LISTENER && listener.is_bound() {
            let fault = "repeats the name of the API's own listener";
            findings.push(refuse(Rule::InvalidChartValue, fault, "rename it"));
        }
        let (short, long) = (listener.container_port_name(), listener.service_port_name());
        let is_declared = merged.is_declared(listener);
        if is_declared && !is_port_name(&short) {
            let fault =
                format!("gets the container port name {short:?}, which the API server refuses");
            let help = "rename it: its first eight characters must be letters, digits and single hyphens, and not end in one";
            findings.push(refuse(Rule::InvalidPort, &fault, help));
        } else if let Some(other) = taken.get(&short).filter(|_| is_declared) {
            let fault = format!(
                "and {} are both shortened to the container port name {short:?}",
                other.describe()
            );
            let help = "make the names differ in their first eight characters";
            let finding = refuse(Rule::InvalidPort, &fault, help);
            let finding = finding.at(merged.release.object.reference(), other.value.span(), "");
            findings.push(finding.note("the API server refuses the pods"));
        } else if merged.is_in_service(listener) && !is_label(&long) {
            let fault =
                format!("gets the Service port name {long:?}, which the API server refuses");
            let help = "rename it, with lower-case letters, digits and hyphens";
            findings.push(refuse(Rule::InvalidPort, &fault, help));
        }
        if is_declared {
            taken.entry(short).or_insert(listener);
        }
    }
}
