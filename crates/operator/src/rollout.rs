//! The rollout controller: observe a group of StatefulSets, ask [`portwarden_rollout::decide`], write.
//!
//! ```text
//! watch of opted-in sets ─▶ a task a group ─▶ decide on the cache ─▶ gates ─▶ uncached lists ─▶ decide ─▶ one write
//! ```

mod api;
mod events;
mod gate;
mod group;
mod metrics;
mod pass;
mod pods;
mod tracked;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use k8s_openapi::api::apps::v1::StatefulSet;
use portwarden_model::{ObjectRef, names::ROLLOUT_LABEL};
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};

use self::metrics::Metrics;
use self::pass::Shared;
use self::tracked::{GroupName, Tracked};
use crate::context::Context;
use crate::watch::{Watch, Watches};

/// Rolls every StatefulSet that has opted in, until dropped.
pub(crate) async fn run(context: &Arc<Context>) {
    let mut groups = Groups {
        shared: Arc::new(Shared {
            context: Arc::clone(context),
            metrics: Metrics::register(&context.metrics),
        }),
        sets: BTreeMap::new(),
        running: HashMap::new(),
        tasks: JoinSet::new(),
    };
    let opted_in = Watch::<StatefulSet>::typed(&context.client, "rollouts").labels(ROLLOUT_LABEL);
    let handle =
        &mut |name, set: Option<_>| groups.update(name, set.as_ref().and_then(Tracked::new));
    Watches::new(&context.metrics).follow(opted_in.within(context.args.scopes()), handle).await;
}

/// Each group has one task, so two of its sets never take pods down on the same facts.
struct Groups {
    shared: Arc<Shared>,
    sets: BTreeMap<ObjectRef, Tracked>,
    running: HashMap<GroupName, (watch::Sender<Vec<Tracked>>, AbortHandle)>,
    tasks: JoinSet<()>,
}

impl Groups {
    fn update(&mut self, key: ObjectRef, set: Option<Tracked>) {
        let mut touched = BTreeSet::new();
        if let Some(old) = self.sets.remove(&key) {
            self.shared.metrics.forget(&old);
            touched.insert(old.group);
        }
        if let Some(set) = set {
            self.shared.metrics.show(&set);
            touched.insert(set.group.clone());
            self.sets.insert(key, set);
        }
        for group in touched {
            self.publish(group);
        }
    }

    /// Hands a group's task its present members, starting or ending the task as needed.
    fn publish(&mut self, group: GroupName) {
        while self.tasks.try_join_next().is_some() {}
        let is_member = |set: &&Tracked| set.group == group && !set.is_rolled_elsewhere;
        let members: Vec<_> = self.sets.values().filter(is_member).cloned().collect();
        match self.running.get(&group) {
            _ if members.is_empty() => {
                self.running.remove(&group).inspect(|(_, task)| task.abort());
            }
            Some((sender, task)) if !task.is_finished() => _ = sender.send_replace(members),
            _ => {
                let (sender, receiver) = watch::channel(members);
                let task =
                    self.tasks.spawn(group::run(Arc::clone(&self.shared), group.clone(), receiver));
                self.running.insert(group, (sender, task));
            }
        }
    }
}
