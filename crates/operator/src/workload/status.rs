//! A `Workload`'s next status, from the last one and what a reconcile found. The same facts always give the same status.

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use portwarden_model::names::WORKLOAD_LABEL;
use portwarden_workload::{Rendered, Workload, WorkloadStatus};

use super::{
    conditions::Succession,
    progress::{ConfigSpread, Progress},
    refusal::Refusal,
};

pub(super) fn next(
    workload: &Workload,
    rendered: Option<&Rendered>,
    refusal: Option<&Refusal>,
    progress: &Progress,
    config: Option<&ConfigSpread>,
    now: Timestamp,
) -> WorkloadStatus {
    let last = workload.status.clone().unwrap_or_default();
    let succession =
        Succession { last: &last.conditions, generation: workload.metadata.generation, now };
    let conditions = succession.standard(refusal, progress, config);

    // If nothing was rendered, the pods still run what was applied last.
    let (listeners, sidecar, notes) = match rendered {
        Some(rendered) => {
            (rendered.listeners.clone(), rendered.sidecar.clone(), rendered.notes.clone())
        }
        None => (last.listeners, last.sidecar, last.notes),
    };
    WorkloadStatus {
        observed_generation: workload.metadata.generation,
        conditions,
        replicas: progress.replicas,
        updated_replicas: progress.updated,
        ready_replicas: progress.ready,
        available_replicas: progress.available,
        selector: Some(format!("{WORKLOAD_LABEL}={}", workload.name_any())),
        listeners,
        addresses: last.addresses,
        address_revision: last.address_revision,
        config: config.map(|config| config.counts),
        sidecar,
        notes,
    }
}

#[cfg(test)]
mod tests {
    use portwarden_workload::{SidecarPin, WorkloadSpec};

    use super::*;
    use crate::{
        events::Level,
        workload::conditions::{ACCEPTED, READY, is_true, news},
    };

    fn step(
        workload: &mut Workload,
        outcome: Result<&Rendered, &Refusal>,
        second: i64,
    ) -> Vec<(Level, String)> {
        let status = next(
            workload,
            outcome.ok(),
            outcome.err(),
            &Progress::default(),
            None,
            Timestamp::from_second(second).unwrap(),
        );
        let last = workload.status.take().unwrap_or_default();
        let news = news(&last.conditions, &status.conditions)
            .into_iter()
            .map(|(level, it)| (level, it.reason.clone()))
            .collect();
        workload.status = Some(status);
        news
    }

    fn rendered() -> Rendered {
        let sidecar = Some(SidecarPin {
            image: "old".into(),
            pull_secrets: vec![],
            template_hash: "1".into(),
        });
        Rendered {
            objects: vec![],
            listeners: vec![],
            holds_host_ports: false,
            sidecar,
            notes: vec![],
        }
    }

    #[test]
    fn time_alone_changes_nothing() {
        let mut workload = Workload::new("web", WorkloadSpec::default());
        assert_eq!(
            step(&mut workload, Ok(&rendered()), 1),
            [(Level::Normal, "Available".to_owned())]
        );
        let first = workload.status.clone();
        assert_eq!(step(&mut workload, Ok(&rendered()), 2), []);
        assert_eq!(workload.status, first);
    }

    #[test]
    fn a_refusal_is_told_once_and_keeps_what_was_applied() {
        let mut workload = Workload::new("web", WorkloadSpec::default());
        step(&mut workload, Ok(&rendered()), 1);
        let refusal = Refusal::new("HostPortConflict", "taken".into());
        assert_eq!(
            step(&mut workload, Err(&refusal), 2),
            [(Level::Warning, refusal.reason.clone())]
        );
        assert_eq!(step(&mut workload, Err(&refusal), 3), []);
        let status = workload.status.unwrap();
        assert!(!is_true(&status.conditions, ACCEPTED) && !is_true(&status.conditions, READY));
        assert_eq!(status.sidecar, rendered().sidecar);
    }
}
