use portwarden_model::Finding;

use super::{Scope, stale::stale};

rule! {
    /// The declared port is not the one that the program binds.
    ///
    /// Probes, Services and scrapes that follow `containerPort` are refused, and under `hostNetwork` the scheduler reserves
    /// the wrong port. The port is paired with an undeclared listener by purpose, by name, or as the only one left.
    ///
    /// **Error** if the listener and the pairing are certain, the port is in use, and no other container may serve it;
    /// `--fix` then declares and dials the bound port. **Warning** otherwise.
    ///
    /// ```yaml
    /// args: ["--web.listen-address=:9115"]
    /// ports: [{name: http, containerPort: 80}]
    /// ```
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
            // Unlike in a conflict, going back to the declared port is a fix too.
            let help = format!("{}, or make the program listen on {declared}", finding.help);
            findings.push(finding.help(help));
        }
    }
}
