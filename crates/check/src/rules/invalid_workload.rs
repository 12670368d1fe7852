// Whoever renders a `Workload` raises this; here it has only its page.
rule! {
    /// A `Workload` cannot be rendered.
    ///
    /// ## Why it matters
    /// It has an unknown field, a value of the wrong type, or settings that contradict each other. The operator would
    /// refuse it and leave what runs untouched. `docs/workload.md` lists the fields.
    ///
    /// ## Severity
    /// Always an error.
    ///
    /// ## Example
    /// ```yaml
    /// listeners:
    /// - {name: http, adress: ":8080"}
    /// ```
    InvalidWorkload, |_, _| {}
}
