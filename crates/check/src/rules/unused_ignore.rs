// Whoever applies the ignores raises this; here it has only its page.
rule! {
    /// An ignore silences nothing, names no rule, or gives no reason.
    ///
    /// ## Why it matters
    /// An `ignore.portwarden.dev/RULE` annotation, or an `[[ignore]]` in `portwarden.toml`, that outlives its finding
    /// would hide the next one.
    ///
    /// ## Severity
    /// Always a warning.
    ///
    /// ## Example
    /// ```yaml
    /// annotations:
    ///   ignore.portwarden.dev/host-port-conflict: ""
    /// ```
    UnusedIgnore, |_, _| {}
}
