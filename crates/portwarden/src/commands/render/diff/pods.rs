//! How many pods a change to their controller restarts, starts and stops.

use std::ops::Range;

use portwarden_engine::is_hook;

use crate::live::controller::{Pace, Version, number};
use crate::live::template;
use crate::report::{count, list};

/// A change to one of these may also change which nodes a DaemonSet covers.
const PLACEMENT: [&str; 4] = ["affinity", "nodeName", "nodeSelector", "tolerations"];

#[derive(Default)]
pub struct PodChanges {
    pub restarted: usize,
    /// The lines describe a changed template.
    pub is_updated: bool,
    pub lines: Vec<String>,
}

impl PodChanges {
    /// Empty for a kind without pods.
    pub fn between(old: Option<Version<'_>>, new: Option<Version<'_>>) -> Self {
        let mut changes = Self::default();
        let Some(either) = old.or(new) else { return changes };
        match (either.object.group(), either.object.kind(), old, new) {
            ("apps", "DaemonSet" | "Deployment" | "ReplicaSet" | "StatefulSet", ..)
            | ("", "ReplicationController", ..)
            | ("argoproj.io", "Rollout", ..)
            | ("apps.openshift.io", "DeploymentConfig", ..) => {
                if let Some((old, new)) = old.zip(new) {
                    changes.roll(old, new);
                }
                changes.scale(old, new);
            }
            ("batch", "CronJob", Some(old), Some(new)) => {
                changes.update("restarts no pod, and alters its next Jobs", &differences(old, new));
            }
            ("batch", "Job", _, Some(new)) | ("", "Pod", _, Some(new)) => {
                changes.run_once(old, new);
            }
            _ => {}
        }
        changes
    }

    fn scale(&mut self, old: Option<Version<'_>>, new: Option<Version<'_>>) {
        let [before, after] =
            [old, new].map(|version| version.map_or(Some(0..0), Version::ordinals));
        let (started, stopped) = match (before, after) {
            (Some(before), Some(after)) => {
                let staying = shared(&before, &after).len();
                (after.len() - staying, before.len() - staying)
            }
            (Some(_), None) => {
                return self.lines.push("starts a pod on each of its nodes".to_owned());
            }
            (None, Some(_)) => (0, old.map_or(0, Version::running)),
            (None, None) => (0, 0),
        };
        self.report("starts", started);
        self.report("stops", stopped);
    }

    fn roll(&mut self, old: Version<'_>, new: Version<'_>) {
        let staying = old.ordinals().zip(new.ordinals()).map(|(old, new)| shared(&old, &new));
        let reached_by = |version: Version<'_>| {
            let reached =
                staying.as_ref().map(|range| shared(range, &(version.partition()..usize::MAX)));
            reached.map_or(usize::MAX, |range| range.len()).min(old.running())
        };
        let (fields, reached) = (differences(old, new), reached_by(new));
        if fields.is_empty() {
            // A lower partition, a resumption or another strategy lets a held rollout go on.
            let released = |version: Version<'_>| {
                if version.pace() == Pace::AtOnce { reached_by(version) } else { 0 }
            };
            self.restarted = released(new).saturating_sub(released(old)).min(old.outdated());
            if self.restarted > 0 {
                let pods = count(self.restarted, "pod");
                self.lines.push(format!("restarts {pods}, for an earlier change"));
            }
            return;
        }
        let may_move =
            staying.is_none() && fields.iter().any(|field| PLACEMENT.contains(&field.as_str()));
        // Going back to the template that some pods still run leaves those alone.
        let bound = if may_move || old.outdated() > 0 { "up to " } else { "" };
        let pods = format!("{bound}{}", count(reached, "pod"));
        let what = match new.pace() {
            Pace::AtOnce => {
                self.restarted = reached;
                format!("restarts {pods}")
            }
            Pace::OnceResumed => format!("restarts {pods} once it is resumed"),
            Pace::OnDeletion => format!("updates {pods} only when they are deleted"),
            Pace::OnRequest => format!("restarts {pods} at its next rollout"),
        };
        self.update(&what, &fields);
        self.lines
            .extend(may_move.then(|| "may start and stop pods, as its nodes change".to_owned()));
    }

    /// A Job or a Pod.
    fn run_once(&mut self, old: Option<Version<'_>>, new: Version<'_>) {
        // The stored version of a hook has its annotation too, so only the one from the files lacks a UID.
        let is_recreated =
            is_hook(new.object) && !new.object.root().get("metadata").get("uid").exists();
        let Some(old) = old.filter(|_| !is_recreated) else {
            let counts = ["parallelism", "completions"].map(|field| number(new.spec().get(field)));
            let at_once = counts[0].unwrap_or(1).min(counts[1].unwrap_or(usize::MAX));
            let is_suspended = new.spec().get("suspend").as_bool() == Some(true);
            self.is_updated = true;
            return self.report("starts", if is_suspended { 0 } else { at_once });
        };
        let mut fields =
            template::spec_differences(&old.template.to_json(), &new.template.to_json());
        if new.object.kind() == "Job" {
            return self.update("must be deleted and recreated", &fields);
        }
        // Admission adds much to a live pod, and of a container only the image can change in place.
        fields.retain(|field| field.ends_with("].image"));
        self.restarted = usize::from(!fields.is_empty());
        self.update("restarts 1 pod", &fields);
    }

    fn update(&mut self, what: &str, fields: &[String]) {
        if !fields.is_empty() {
            self.is_updated = true;
            self.lines.push(format!("{what}, for a change of {}", list(fields)));
        }
    }

    fn report(&mut self, verb: &str, pods: usize) {
        self.lines.extend((pods > 0).then(|| format!("{verb} {}", count(pods, "pod"))));
    }
}

fn differences(old: Version<'_>, new: Version<'_>) -> Vec<String> {
    template::differences(old.template.to_json(), new.template.to_json())
}

fn shared(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    a.start.max(b.start)..a.end.min(b.end)
}
