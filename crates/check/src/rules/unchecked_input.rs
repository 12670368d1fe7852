// Whoever reads the input raises this; here it has only its page.
rule! {
    /// A part of the input could not be checked.
    ///
    /// ## Why it matters
    /// Any fault may be in it. This is raised for a file or directory that cannot be read, a chart or kustomization
    /// that does not render, and a container's config file of more than 256 KiB or 2,000 settings. Dashboards, alerting
    /// rules and files that cannot give the program a listener do not count.
    ///
    /// ## Severity
    /// Always an error. To go on without the input, `exclude` its path in `portwarden.toml`, or ignore the finding.
    ///
    /// ## Example
    /// ```yaml
    /// # A kustomization.yaml:
    /// resources: [missing.yaml]
    /// ```
    UncheckedInput, |_, _| {}
}
