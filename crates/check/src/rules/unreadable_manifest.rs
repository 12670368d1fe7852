// Whoever reads the input raises this; here it has only its page.
rule! {
    /// A document cannot be read.
    ///
    /// ## Why it matters
    /// kubectl could not parse it either, or it is past one of the limits in `docs/check.md`. Nothing in it is checked;
    /// the other documents still are.
    ///
    /// ## Severity
    /// Always an error.
    ///
    /// ## Example
    /// ```yaml
    /// ports: [{containerPort: 8080}
    /// ```
    UnreadableManifest, |_, _| {}
}
