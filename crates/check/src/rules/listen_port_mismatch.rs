use portwarden_model::Finding;

use super::{Scope, stale::stale};

rule! {
    /// The declared port is not the one that the program is told to bind.
    ///
    /// ## Why it matters
    /// `containerPort` opens nothing. Probes, Services and scrapes that follow it are refused, and under `hostNetwork`
    /// the scheduler sets the wrong port aside.
    ///
    /// A declared port that no setting accounts for is paired with a listener that is not declared: one for the same
    /// purpose (`metrics` with `--metrics-bind-address`), one named like it, or, if nothing dials it, the program's main
    /// listener or the one left over from a repeated setting.
    ///
    /// ## Severity
    /// An error if the listener is certain, the pairing is beyond doubt, something uses the declared port, and no other
    /// container may serve it. Otherwise a warning.
    ///
    /// ## Example
    /// ```yaml
    /// args: ["--web.listen-address=:9115"]
    /// ports: [{name: http, containerPort: 80}]
    /// ```
    ///
    /// ## Fix
    /// For an error, declares and dials the port that is bound.
    ListenPortMismatch, check
}

fn check(scope: &Scope<'_, '_>, findings: &mut Vec<Finding>) {
    for pods in scope.pods() {
        for stale in pods.fact.running().flat_map(|container| stale(scope.world, pods, container)) {
            let (declared, bound) = (stale.declared_port, stale.bound.port);
            let message = format!(
                "container {} of {pods} declares port {declared} but listens on {bound}",
                stale.container.name
            );
            let finding = stale.explain(Finding::new(RULE, stale.severity, message), pods);
            // In a clash, going back to the old port would mend nothing; here it does.
            let help = format!("{}, or make the program listen on {declared}", finding.help);
            findings.push(finding.help(help));
        }
    }
}
