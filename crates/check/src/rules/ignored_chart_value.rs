// Whoever reads a chart's values raises this; here it has only its page.
rule! {
    /// The Redpanda chart ignores a setting where it stands.
    ///
    /// ## Why it matters
    /// The values seem to say something that is not so. Examples are `nodePort` or `sourceRanges` with `NodePort`, a
    /// `prefixTemplate` that no address uses, a misspelt key, and an API that is disabled but keeps its node port.
    ///
    /// ## Severity
    /// Always a warning.
    ///
    /// ## Example
    /// ```yaml
    /// listeners: {kafka: {external: {default: {nodePort: 32000}}}}
    /// ```
    IgnoredChartValue, |_, _| {}
}
