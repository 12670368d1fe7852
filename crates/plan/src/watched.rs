//! What the operator's watches keep for all reconciles. They rebuild it after a restart.

use std::collections::{HashMap, HashSet};

use portwarden_model::ObjectRef;
use portwarden_reloader::report::{Digest, ReportKey, Standing};
use portwarden_workload::{Contents, Workload, state_secret_name};

use crate::{
    failed_creates::FailedCreate,
    owned::Owned,
    owner::{CONTROLLERS, Owner, runner_of},
    pod::PodState,
    progress::{ConfigSpread, Progress, Wait},
    refusal::Halt,
    snapshot::Snapshot,
};

/// The objects that resources own, reduced to what plans need.
#[derive(Default)]
pub struct Watched {
    /// By the resource that controls them.
    pub children: Owned<Child>,
    /// By the `Workload` in their label, which may exist only in memory.
    pub pods: Owned<PodState>,
    /// The pods that name a resource among their owners, by that resource, with the UID that they give for it.
    pub co_owned_pods: Owned<String>,
    /// Events, by the controller that they are about.
    pub failed_creates: Owned<FailedCreate>,
    /// By the Secret that holds them.
    pub report_keys: HashMap<ObjectRef, ReportKey>,
    /// The digest of the record that was last saved for a resource.
    pub recorded: HashMap<ObjectRef, String>,
    /// The kinds of children whose CRD is established.
    pub defined_kinds: HashSet<String>,
}

/// An object that a resource controls.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Child {
    /// Its own UID.
    pub uid: String,
    /// `None` for a cluster-scoped object, which belongs to whichever resource has the name.
    pub owner_uid: Option<String>,
}

impl Watched {
    /// The resources behind the controllers of a `Workload`.
    pub fn owners_of(&self, workload: &ObjectRef) -> impl Iterator<Item = ObjectRef> {
        let controllers = CONTROLLERS.iter().map(|kind| workload.with_kind(kind));
        controllers.filter_map(|controller| Some(self.children.get(&controller)?.0.clone()))
    }

    /// Drops an object that was just deleted, ahead of its watch.
    pub fn forget(&mut self, object: &ObjectRef) {
        self.children.set(object, None);
        self.co_owned_pods.set(object, None);
    }

    /// Drops the Events about the controllers of a resource that has rolled out since.
    pub fn forget_failed_creates(&mut self, resource: &ObjectRef) {
        let events =
            self.children.of(resource).flat_map(|(child, _)| self.failed_creates.of(child));
        for event in events.map(|(event, _)| event.clone()).collect::<Vec<_>>() {
            self.failed_creates.set(&event, None);
        }
    }

    /// The name of each pod of `workload`, and what it made of exactly this config.
    pub fn standings<'a>(
        &'a self,
        workload: &ObjectRef,
        config: Digest,
    ) -> impl Iterator<Item = (&'a str, Standing<'a>)> + use<'a> {
        let secret = workload.sibling("Secret", &state_secret_name(&workload.name));
        let hash = self.report_keys.get(&secret).map(|key| key.hash(config));
        self.pods.of(workload).map(move |(name, pod)| {
            let standing =
                pod.report.as_ref().zip(hash).map(|(report, hash)| report.standing(hash));
            (name.name.as_str(), standing.unwrap_or(Standing::Behind))
        })
    }

    /// How far `config` has spread among the pods of these `Workload`s.
    pub fn config_spread(&self, config: &Contents, workloads: &[ObjectRef]) -> ConfigSpread {
        let wanted = Digest::of(&config.data);
        let standings = workloads.iter().flat_map(|workload| self.standings(workload, wanted));
        let mut pods = workloads.iter().flat_map(|workload| self.pods.of(workload));
        // A pod that runs the config may still hold back a watched volume.
        let volume = pods.find_map(|(pod, state)| {
            let (volume, problem) = state.report.as_ref()?.rejected_volumes.first_key_value()?;
            let (pod, why) = (&pod.name, &problem.reason);
            let message = format!("pod {pod} rejected the change to volume {volume}: {why}");
            Some(Wait::new("ConfigRejected", message))
        });
        let spread = ConfigSpread::of(standings);
        ConfigSpread { wait: spread.wait.or(volume), ..spread }
    }

    /// Why `controller` cannot create its pods, unless it has created one since. An Event outlasts its cause.
    fn failed_create(&self, controller: &ObjectRef) -> Option<&str> {
        let uid = &self.children.get(controller)?.1.uid;
        let pods = self.pods.of(&controller.with_kind("Workload"));
        let newest_pod = pods.filter_map(|(_, pod)| pod.created).max();
        (self.failed_creates.of(controller).map(|(_, failure)| failure))
            .filter(|failure| failure.controller_uid == *uid && Some(failure.time) >= newest_pod)
            .max_by_key(|failure| failure.time)
            .map(|failure| failure.message.as_str())
    }
}

/// All that a plan may look at.
#[derive(Clone, Copy)]
pub struct Observed<'a> {
    /// What this reconcile reads, uncached.
    pub api: &'a Snapshot,
    /// What the watches show.
    pub watched: &'a Watched,
}

impl Observed<'_> {
    /// How far the pods of one of `owner`'s `Workload`s have come.
    pub fn progress(self, owner: &Owner, workload: &Workload) -> Result<Progress, Halt> {
        let reference = runner_of(workload);
        let controller = self.api.get(&reference)?.filter(|live| owner.controls(live));
        let mut pods = self.watched.pods.of(&reference.with_kind("Workload"));
        let trouble = pods.find_map(|(_, pod)| pod.trouble.as_deref());
        let mut progress = Progress::of(workload.spec.mode, controller, trouble);
        if let Some(why) = self.watched.failed_create(&reference).filter(|_| progress.is_rolling) {
            let counts =
                format!("{} of {} pods are up to date", progress.updated, progress.desired);
            progress.wait = Some(Wait::new(FailedCreate::REASON, format!("{counts}: {why}")));
        }
        Ok(progress)
    }
}
