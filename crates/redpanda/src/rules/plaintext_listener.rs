use portwarden_model::Finding;

use crate::{Version, listener::Listener, merged::Merged};

portwarden_model::page! {
    /// An external Redpanda listener is plaintext although TLS is on.
    ///
    /// Without a `tls` block it inherits its API's certificate in chart 5.7, but not in the newest chart.
    ///
    /// **Warning.** Write `tls: {enabled: false}` if that is intended.
    ///
    /// ```yaml
    /// listeners: {kafka: {external: {public: {port: 9095, advertisedPorts: [30095]}}}}
    /// ```
    PlaintextListener
}

pub(super) fn check(merged: &Merged, listener: &Listener) -> Option<Finding> {
    let inherited = merged.tls(listener, Version::V5_7)?.cert;
    let has_tls = merged.tls(listener, merged.version).is_some();
    if has_tls || !listener.is_bound() || listener.is_chart_default() {
        return None;
    }
    let message = format!("{} is plaintext, although TLS is on", listener.describe());
    let finding = merged
        .warning(RULE, &listener.value, "it has no tls block", message)
        .ports(listener.port().map(|number| number.port))
        .note(format!("chart 5.7 gave such a listener the certificate {inherited:?}; the newest chart gives it none"));
    let help = "add `tls: {cert: external}`, or `tls: {enabled: false}` if plaintext is meant";
    Some(finding.help(help))
}
