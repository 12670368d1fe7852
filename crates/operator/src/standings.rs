//! What the agents report about their nodes' memory.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use portwarden_agent::{NodeReport, Verdict};

/// By node.
pub(crate) type Standings = BTreeMap<String, Standing>;

/// What is kept of a report, besides its facts in the cluster.
pub(crate) struct Standing {
    pub verdict: Verdict,
    /// Without its sockets, its interfaces and most of its metadata.
    pub report: NodeReport,
}

impl Standing {
    pub fn of(whole: NodeReport) -> Self {
        let mut report = NodeReport { status: whole.status, ..NodeReport::new("", whole.spec) };
        report.metadata.uid = whole.metadata.uid;
        if let Some(sample) = &mut report.status {
            (sample.sockets, sample.interfaces) = (Vec::new(), Vec::new());
        }
        Self { verdict: report.verdict(Timestamp::now()), report }
    }
}
