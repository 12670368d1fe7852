//! Why a StatefulSet or DaemonSet cannot create its pods, such as a quota or Pod Security.
//!
//! A Deployment has a condition for that. These two tell only in Events.

use k8s_openapi::{api::core::v1::Event, jiff::Timestamp};
use kube::{Api, runtime::watcher::Config as Selection};
use portwarden_model::ObjectRef;
use portwarden_workload::Workload;

use crate::watch::{Change, Key};
use crate::workload::{
    State,
    memory::Memory,
    observe,
    progress::{Progress, Wait},
};

const REASON: &str = "FailedCreate";

pub(in crate::workload) struct FailedCreate {
    controller_uid: String,
    time: Timestamp,
    message: String,
}

impl FailedCreate {
    /// With the controller that failed.
    fn of(event: Event) -> Option<(ObjectRef, Self)> {
        let about = event.involved_object;
        let kind = about.kind.filter(|kind| kind == "StatefulSet" || kind == "DaemonSet")?;
        let failure = Self {
            controller_uid: about.uid?,
            time: event.last_timestamp.or(event.metadata.creation_timestamp)?.0,
            message: event.message?,
        };
        Some((ObjectRef::new(&kind, event.metadata.namespace.as_deref(), &about.name?), failure))
    }
}

pub(in crate::workload) async fn watch(state: &State) {
    let handle = |(key, event): Change<Event>| {
        state.update(|memory| {
            let controllers = memory.failed_creates.set(&key, event.and_then(FailedCreate::of));
            let children = controllers.iter().filter_map(|name| memory.children.get(name));
            children.map(|(owner, _)| owner.clone()).collect::<Vec<_>>()
        });
    };
    let (scopes, api) = (state.context.args.scopes(), Api::all(state.context.client.clone()));
    let selection = Selection::default().fields(&format!("reason={REASON}"));
    state.watches.follow_in(&scopes, "failures to create pods", api, selection, handle).await;
}

/// Makes the controller's last failure the reason to wait, unless that is over. An Event outlasts its cause.
pub(in crate::workload) fn explain(
    memory: &mut Memory,
    workload: &Workload,
    progress: &mut Progress,
) {
    let controller = &observe::controller_of(workload);
    if !progress.is_rolling {
        let over: Vec<_> =
            memory.failed_creates.of(controller).map(|(event, _)| event.clone()).collect();
        for event in over {
            memory.failed_creates.set(&event, None);
        }
        return;
    }
    let uid = memory.children.get(controller).map(|(_, child)| &child.uid);
    let newest_pod = memory.pods.of(&Key::of(workload)).filter_map(|(_, pod)| pod.created).max();
    let failures = memory.failed_creates.of(controller).map(|(_, failure)| failure);
    let standing = failures
        .filter(|failure| Some(&failure.controller_uid) == uid && Some(failure.time) >= newest_pod)
        .max_by_key(|failure| failure.time);
    if let Some(FailedCreate { message, .. }) = standing {
        let counts = format!("{} of {} pods are up to date", progress.updated, progress.desired);
        progress.wait = Some(Wait::new(REASON, format!("{counts}: {message}")));
    }
}
