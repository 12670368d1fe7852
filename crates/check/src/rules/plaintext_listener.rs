// Whoever reads a chart's values raises this; here it has only its page.
rule! {
    /// An external Redpanda listener is plaintext although TLS is on.
    ///
    /// ## Why it matters
    /// In chart 5.7, a listener with no `tls` block inherits the certificate of its API. In the newest chart it has no
    /// TLS, so an upgrade exposes its traffic. Write `tls: {enabled: false}` where that is meant.
    ///
    /// ## Severity
    /// Always a warning.
    ///
    /// ## Example
    /// ```yaml
    /// listeners: {kafka: {external: {public: {port: 9095, advertisedPorts: [30095]}}}}
    /// ```
    PlaintextListener, |_, _| {}
}
