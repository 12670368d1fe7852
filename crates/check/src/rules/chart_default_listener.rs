// Whoever reads a chart's values raises this; here it has only its page.
rule! {
    /// One of the Redpanda chart's `default` listeners stays open beside a listener of yours.
    ///
    /// ## Why it matters
    /// Helm adds your listener to the chart's, and removes nothing. The default is published on its own port, without the
    /// authentication that you gave yours. `check --fix --disable-defaults` switches it off. To keep it, set its
    /// `enabled` to true.
    ///
    /// ## Severity
    /// Always a warning. A default that clashes with your listener is a conflict instead.
    ///
    /// ## Example
    /// ```yaml
    /// listeners: {kafka: {external: {public: {port: 9095, advertisedPorts: [30095], authenticationMethod: sasl}}}}
    /// ```
    ChartDefaultListener, |_, _| {}
}
