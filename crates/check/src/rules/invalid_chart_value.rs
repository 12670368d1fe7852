// Whoever reads a chart's values raises this; here it has only its page.
rule! {
    /// The Redpanda chart, or `import`, cannot use a value.
    ///
    /// ## Why it matters
    /// Helm stops, or the brokers do not start: a value has the wrong type or is missing, a list is shorter than the
    /// brokers, or a listener is called `internal`.
    ///
    /// ## Severity
    /// Always an error.
    ///
    /// ## Example
    /// ```yaml
    /// statefulset: {replicas: 3}
    /// external: {addresses: [one, two]}
    /// ```
    InvalidChartValue, |_, _| {}
}
