use portwarden_model::{Finding, Severity};

use super::scope::Scope;

rule! {
    /// A Service's injected `NAME_PORT` variable overrides one that the program reads as its port.
    ///
    /// Pods that start after the Service exists get `NAME_PORT=tcp://...` and fail.
    ///
    /// **Error** if the catalogue lists the variable or a port setting expands it. **Warning** if inferred from
    /// `NAME_HOST=0.0.0.0`.
    ///
    /// ```yaml
    /// # Beside a Service named "shop":
    /// command: [sh, -c, "exec server --port ${SHOP_PORT:-8000}"]
    /// ```
    ///
    /// Set `enableServiceLinks: false`, set the variable, or rename the Service.
    ServiceLinkCollision, check
}

fn check(scope: &Scope<'_>, findings: &mut Vec<Finding>) {
    for site in scope.sites().filter(|site| site.pods.service_links) {
        for read in &site.container.port_variables {
            let (variable, certain) = &read.value;
            let name = variable.trim_end_matches("_PORT").to_ascii_lowercase().replace('_', "-");
            let service = scope.world.service(site.pods.namespace, &name);
            let service = service.filter(|own| own.link_variable(&name).as_ref() == Some(variable));
            let Some(service) = service else { continue };
            let message =
                format!("{service} sets {variable} to a URL, which {site} reads as its port");
            let label = format!("makes the kubelet set {variable}=tcp://...");
            let help =
                format!("set `enableServiceLinks: false` on the pod, or set {variable} yourself");
            let finding = Finding::new(RULE, Severity::error_if(*certain), message)
                .ports(service.ports.first().and_then(|offer| offer.port.number()))
                .at(site.pods.object, read.span, format!("reads {variable}"))
                .at(service.object, service.name_span, label)
                .note("pods that start after the Service exists fail");
            findings.push(finding.help(help));
        }
    }
}
