// Whoever reads a chart's values raises this; here it has only its page.
rule! {
    /// Redpanda's brokers advertise a port that their Service does not open.
    ///
    /// ## Why it matters
    /// A client connects, is told where the brokers are, and then cannot reach them. The chart opens only the first of
    /// `advertisedPorts`; with `LoadBalancer`, `nodePort` moves the Service's port alone, and the newest chart falls back
    /// to the internal listener's port. It also goes on advertising a listener that is disabled.
    ///
    /// ## Severity
    /// An error; a warning for a disabled listener.
    ///
    /// ## Example
    /// ```yaml
    /// listeners: {kafka: {external: {default: {advertisedPorts: [31092, 31093, 31094]}}}}
    /// ```
    AdvertisedPortMismatch, |_, _| {}
}
