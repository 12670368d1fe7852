//! The kinds of upstream's operator that Portwarden does not run. They are refused by name, never ignored.

use portwarden_workload::Fault;

use super::{Outcome, Verdict};

/// The version, the kind and the plural of those that no parent selects. [`Kind`](super::Kind) has the others.
pub const UNSUPPORTED_KINDS: [(&str, &str, &str); 10] = [
    ("v1", "VLAgent", "vlagents"),
    ("v1", "VLCluster", "vlclusters"),
    ("v1alpha1", "VLDistributed", "vldistributed"),
    ("v1beta1", "VLogs", "vlogs"),
    ("v1", "VLSingle", "vlsingles"),
    ("v1", "VMAnomaly", "vmanomalies"),
    ("v1", "VMAnomalyConfig", "vmanomalyconfigs"),
    ("v1alpha1", "VMDistributed", "vmdistributed"),
    ("v1", "VTCluster", "vtclusters"),
    ("v1", "VTSingle", "vtsingles"),
];

/// The fault of every object of a kind that Portwarden does not run.
pub fn unsupported(kind: &str) -> Fault {
    let help = match kind {
        "Probe" => "write it as a VMProbe",
        "ScrapeConfig" | "VMScrapeConfig" => "move its job to the agent's `inlineScrapeConfig`",
        "AlertmanagerConfig" | "VMAlertmanagerConfig" => {
            "move its routes and receivers to the Alertmanager's `configSecret`"
        }
        _ => "run it with a chart of its own, or keep upstream's operator for this kind",
    };
    Fault::invalid("/kind", format!("Portwarden does not implement {kind}"), help)
}

/// The fault of a parent that selects such objects, if it does. The rest of its config runs without them.
pub fn omission(verdicts: &[Verdict]) -> Option<Fault> {
    let lacking = verdicts.iter().filter(|verdict| {
        !verdict.child.kind.is_supported() && matches!(verdict.outcome, Outcome::Refused(_))
    });
    let names: Vec<_> = lacking.map(|verdict| verdict.child.to_string()).collect();
    let message = format!(
        "selects objects of a kind that Portwarden does not implement: {}",
        names.join(", ")
    );
    let help = "replace them as docs/victoriametrics.md says, or leave them out with a selector";
    (!names.is_empty()).then(|| Fault::invalid("/spec", message, help))
}
