//! The node agents' reports.

use k8s_openapi::jiff::Timestamp;
use portwarden_agent::NodeReport;
use portwarden_manifest::Object;

use super::reader::Reader;

/// Absent if the object is not a well-formed report.
pub fn node_report(object: &Object) -> Option<NodeReport> {
    serde_json::from_value(object.root().to_json()).ok()
}

/// The rules have no clock, and would take an old socket for one that is still bound.
pub(super) fn drop_stale(objects: &mut Vec<Object>, reader: &Reader) {
    let now = Timestamp::now();
    let is_stale = |object: &mut Object| {
        object.kind() == "NodeReport"
            && node_report(object).is_none_or(|report| report.fresh_sample(now).is_none())
    };
    for report in objects.extract_if(.., is_stale) {
        reader.note("this report is stale", report.reference().to_string(), None);
    }
}
