//! The kinds of upstream's operator that Portwarden does not run. They are refused by name, never ignored.

use portwarden_workload::Fault;

/// The version, the kind and the plural of those that no parent selects. [`Kind`](super::Kind) has the others.
pub const UNSUPPORTED_KINDS: [(&str, &str, &str); 5] = [
    ("v1alpha1", "VLDistributed", "vldistributed"),
    ("v1beta1", "VLogs", "vlogs"),
    ("v1", "VMAnomaly", "vmanomalies"),
    ("v1", "VMAnomalyConfig", "vmanomalyconfigs"),
    ("v1alpha1", "VMDistributed", "vmdistributed"),
];

/// The fault of every object of a kind that Portwarden does not run.
pub fn unsupported(kind: &str) -> Fault {
    let help = "run it with a chart of its own, or keep upstream's operator for this kind";
    Fault::invalid("/kind", format!("Portwarden does not implement {kind}"), help)
}
