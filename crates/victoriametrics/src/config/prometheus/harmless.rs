//! The Prometheus-only settings that ask for what vmagent does anyway.

use portwarden_workload::items_of;
use serde_json::Value;

/// Whether leaving out the field `name` loses nothing.
pub(super) fn is_harmless(name: &str, value: &Value) -> bool {
    // vmagent asks for text, and parses any answer as text.
    let is_text = |protocol: &Value| protocol.as_str().is_some_and(|name| name.contains("Text"));
    match name {
        "fallbackScrapeProtocol" => is_text(value),
        "scrapeProtocols" => items_of(value).any(is_text),
        // Classic histograms are the only ones in text, and either mechanism selects the same targets.
        "scrapeClassicHistograms" | "selectorMechanism" => true,
        "enableHttp2"
        | "enableHTTP2"
        | "trackTimestampsStaleness"
        | "scrapeNativeHistograms"
        | "convertClassicHistogramsToNHCB"
        | "proxyFromEnvironment" => value == false,
        "targetLimit"
        | "labelLimit"
        | "labelNameLengthLimit"
        | "labelValueLengthLimit"
        | "keepDroppedTargets"
        | "nativeHistogramBucketLimit" => value == 0,
        _ => false,
    }
}
