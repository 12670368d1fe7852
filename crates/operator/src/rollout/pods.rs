//! The pods of a group, watched for as long as it rolls.

use std::collections::BTreeMap;

use futures::stream::{BoxStream, SelectAll};
use futures::{FutureExt, StreamExt};
use k8s_openapi::api::core::v1 as core;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, ResourceExt};
use portwarden_rollout::Pod;
use tracing::warn;

use super::tracked::Tracked;

type Change = (usize, watcher::Result<watcher::Event<core::Pod>>);

pub struct PodCache {
    sets: Vec<SetPods>,
    changes: SelectAll<BoxStream<'static, Change>>,
}

struct SetPods {
    uid: String,
    /// By name.
    pods: BTreeMap<String, Pod>,
    listed: bool,
}

impl PodCache {
    pub fn watch(api: &Api<core::Pod>, sets: &[Tracked]) -> Self {
        let watch = |(index, set): (usize, &Tracked)| {
            let events = watcher(api.clone(), watcher::Config::default().labels(&set.selector));
            events.default_backoff().map(move |event| (index, event)).boxed()
        };
        let empty =
            |set: &Tracked| SetPods { uid: set.uid.clone(), pods: BTreeMap::new(), listed: false };
        Self {
            sets: sets.iter().map(empty).collect(),
            changes: sets.iter().enumerate().map(watch).collect(),
        }
    }

    pub fn is_for(&self, sets: &[Tracked]) -> bool {
        self.sets.iter().map(|set| &set.uid).eq(sets.iter().map(|set| &set.uid))
    }

    /// The pods of each set, once all have been listed.
    pub fn snapshot(&self) -> Option<Vec<Vec<Pod>>> {
        self.sets
            .iter()
            .map(|set| set.listed.then(|| set.pods.values().cloned().collect()))
            .collect()
    }

    /// Waits for a change, and takes in all that have arrived. It is safe to cancel.
    pub async fn changed(&mut self) {
        match self.changes.next().await {
            Some(change) => self.apply(change),
            None => std::future::pending().await,
        }
        while let Some(Some(change)) = self.changes.next().now_or_never() {
            self.apply(change);
        }
    }

    fn apply(&mut self, (index, event): Change) {
        let Some(set) = self.sets.get_mut(index) else { return };
        match event {
            Ok(watcher::Event::Init) => (set.pods, set.listed) = (BTreeMap::new(), false),
            Ok(watcher::Event::InitDone) => set.listed = true,
            Ok(watcher::Event::InitApply(pod) | watcher::Event::Apply(pod)) => {
                match Pod::owned_by(&set.uid, &pod) {
                    Some(facts) => set.pods.insert(pod.name_any(), facts),
                    None => set.pods.remove(&pod.name_any()),
                };
            }
            Ok(watcher::Event::Delete(pod)) => _ = set.pods.remove(&pod.name_any()),
            Err(error) => warn!(%error, "cannot watch pods"),
        }
    }
}
