//! Posting the report until the operator has recorded it on the pod.

use std::{fs, time::Duration};

use backon::ExponentialBuilder;
use k8s_openapi::api::core::v1::Event;
use kube::{Api, api::PostParams};
use tokio::{sync::watch, time::timeout};

use crate::{
    Args, backoff,
    cluster::Cluster,
    report::{PodIdentity, Report},
    source::Wanted,
    state::{Slot, StateDir},
};

const AFTER_FAILURE: ExponentialBuilder =
    backoff::doubling(Duration::from_secs(1), Duration::from_mins(1));
/// The longest is well inside an Event's usual life of an hour, so an operator that returns finds one.
const UNTIL_RECORDED: ExponentialBuilder =
    backoff::doubling(Duration::from_secs(10), Duration::from_mins(15));
/// Somebody may remove the annotation.
const WHILE_RECORDED: Duration = Duration::from_mins(1);
const POST_TIMEOUT: Duration = Duration::from_secs(15);

/// Returns `None` at once if reports are off. The `source` has the key.
pub async fn run(
    args: &Args,
    state: &StateDir,
    cluster: &Cluster,
    source: &watch::Receiver<Wanted>,
    mut reports: watch::Receiver<Report>,
) -> Option<()> {
    let noted_file = args.noted_file.as_ref()?;
    let pod = PodIdentity {
        name: args.pod_name.clone()?,
        namespace: args.pod_namespace.clone()?,
        uid: args.pod_uid.clone()?,
    };
    let mut last = state.load(Slot::REPORT).unwrap_or_default();
    let (mut posts, mut failures) = (0_u32, 0_u32);
    let mut pause = Duration::MAX;
    while !matches!(timeout(pause, reports.changed()).await, Ok(Err(_closed))) {
        let recorded = fs::read_to_string(noted_file).ok().and_then(|text| Report::decode(&text));
        let report = numbered(reports.borrow_and_update().clone(), &last, recorded.as_ref());
        if report != last {
            state.save(Slot::REPORT, &report);
            (last, posts, failures) = (report, 0, 0);
        }
        let key = source.borrow().key;
        pause = if recorded.as_ref() == Some(&last) {
            (posts, failures) = (0, 0);
            WHILE_RECORDED
        } else if let Err(error) = post(cluster, &last.event(&pod, &key)).await {
            tracing::warn!(%error, "cannot post the report");
            failures = failures.saturating_add(1);
            backoff::after(AFTER_FAILURE, failures)
        } else {
            (posts, failures) = (posts.saturating_add(1), 0);
            backoff::after(UNTIL_RECORDED, posts)
        };
    }
    Some(())
}

async fn post(cluster: &Cluster, event: &Event) -> anyhow::Result<()> {
    let events = Api::<Event>::default_namespaced(cluster.client().await?);
    timeout(POST_TIMEOUT, events.create(&PostParams::default(), event)).await??;
    Ok(())
}

/// Gives `report` the number of `last` if it says the same, and otherwise one that the operator will take for newer.
/// The pod's annotation outlives a state directory in memory, so `recorded` may be ahead of `last`.
fn numbered(mut report: Report, last: &Report, recorded: Option<&Report>) -> Report {
    report.sequence = last.sequence;
    if report != *last {
        report.sequence = last.sequence.saturating_add(1);
    }
    if let Some(recorded) =
        recorded.filter(|recorded| recorded.sequence >= report.sequence && **recorded != report)
    {
        report.sequence = recorded.sequence.saturating_add(1);
    }
    report
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::{Digest, ReportKey};

    fn report(sequence: u64, running: &str) -> Report {
        let running = Some(ReportKey::TEST.hash(Digest::of([("key", running)])));
        Report { sequence, running, ..Report::default() }
    }

    #[test]
    fn only_a_changed_report_gets_a_new_number() {
        assert_eq!(numbered(report(0, "a"), &report(3, "a"), None), report(3, "a"));
        assert_eq!(
            numbered(report(0, "a"), &report(3, "a"), Some(&report(3, "a"))),
            report(3, "a")
        );
        assert_eq!(
            numbered(report(0, "b"), &report(3, "a"), Some(&report(2, "b"))),
            report(4, "b")
        );
    }

    #[test]
    fn after_losing_its_state_it_goes_on_from_the_annotation() {
        assert_eq!(
            numbered(report(0, "b"), &Report::default(), Some(&report(7, "a"))),
            report(8, "b")
        );
        assert_eq!(
            numbered(report(0, "b"), &Report::default(), Some(&report(1, "a"))),
            report(2, "b")
        );
    }
}
