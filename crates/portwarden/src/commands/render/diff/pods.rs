//! How many pods a change to their controller restarts, starts and stops.

use std::ops::Range;

use crate::live::controller::{Pace, Version, number};
use crate::live::{is_hook, template};
use crate::report::{count, list};

/// A change to one of these may also change which nodes a DaemonSet covers.
const PLACEMENT: [&str; 4] = ["affinity", "nodeName", "nodeSelector", "tolerations"];

#[derive(Default)]
pub struct Turnover {
    pub restarted: usize,
    /// The words say what becomes of a changed template.
    pub is_updated: bool,
    pub words: Vec<String>,
}

impl Turnover {
    /// Empty for a kind without pods.
    pub fn between(old: Option<Version<'_>>, new: Option<Version<'_>>) -> Self {
        let mut turnover = Self::default();
        let Some(either) = old.or(new) else { return turnover };
        match (either.object.group(), either.object.kind(), old, new) {
            ("apps", "DaemonSet" | "Deployment" | "ReplicaSet" | "StatefulSet", ..)
            | ("", "ReplicationController", ..)
            | ("argoproj.io", "Rollout", ..)
            | ("apps.openshift.io", "DeploymentConfig", ..) => {
                if let Some((old, new)) = old.zip(new) {
                    turnover.roll(old, new);
                }
                turnover.scale(old, new);
            }
            ("batch", "CronJob", Some(old), Some(new)) => {
                turnover
                    .update("restarts no pod, and alters its next Jobs", &differences(old, new));
            }
            ("batch", "Job", _, Some(new)) | ("", "Pod", _, Some(new)) => {
                turnover.run_once(old, new);
            }
            _ => {}
        }
        turnover
    }

    fn scale(&mut self, old: Option<Version<'_>>, new: Option<Version<'_>>) {
        let [before, after] = [old, new].map(|it| it.map_or(Some(0..0), Version::ordinals));
        let (started, stopped) = match (before, after) {
            (Some(before), Some(after)) => {
                let staying = shared(&before, &after).len();
                (after.len() - staying, before.len() - staying)
            }
            (Some(_), None) => {
                return self.words.push("starts a pod on each of its nodes".to_owned());
            }
            (None, Some(_)) => (0, old.map_or(0, Version::running)),
            (None, None) => (0, 0),
        };
        self.tell("starts", started);
        self.tell("stops", stopped);
    }

    fn roll(&mut self, old: Version<'_>, new: Version<'_>) {
        let staying = old.ordinals().zip(new.ordinals()).map(|(old, new)| shared(&old, &new));
        let reached_by = |version: Version<'_>| {
            let reached = staying.as_ref().map(|it| shared(it, &(version.partition()..usize::MAX)));
            reached.map_or(usize::MAX, |it| it.len()).min(old.running())
        };
        let (fields, reached) = (differences(old, new), reached_by(new));
        if fields.is_empty() {
            // A lower partition, a resumption or another strategy lets a held rollout go on.
            let released =
                |it: Version<'_>| if it.pace() == Pace::AtOnce { reached_by(it) } else { 0 };
            self.restarted = released(new).saturating_sub(released(old)).min(old.outdated());
            if self.restarted > 0 {
                self.words.push(format!(
                    "restarts {}, for an earlier change",
                    count(self.restarted, "pod")
                ));
            }
            return;
        }
        let may_move =
            staying.is_none() && fields.iter().any(|it| PLACEMENT.contains(&it.as_str()));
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
        self.words
            .extend(may_move.then(|| "may start and stop pods, as its nodes change".to_owned()));
    }

    /// A Job or a Pod.
    fn run_once(&mut self, old: Option<Version<'_>>, new: Version<'_>) {
        // The stored version of a hook has its annotation too, so only the one from the files lacks a UID.
        let is_made_anew =
            is_hook(new.object) && !new.object.root().get("metadata").get("uid").exists();
        let Some(old) = old.filter(|_| !is_made_anew) else {
            let counts = ["parallelism", "completions"].map(|it| number(new.spec().get(it)));
            let at_once = counts[0].unwrap_or(1).min(counts[1].unwrap_or(usize::MAX));
            let is_suspended = new.spec().get("suspend").as_bool() == Some(true);
            self.is_updated = true;
            return self.tell("starts", if is_suspended { 0 } else { at_once });
        };
        let mut fields =
            template::spec_differences(&old.template.to_json(), &new.template.to_json());
        if new.object.kind() == "Job" {
            return self.update("must be deleted and made anew", &fields);
        }
        // Admission adds much to a live pod, and of a container only the image can change in place.
        fields.retain(|field| field.ends_with("].image"));
        self.restarted = usize::from(!fields.is_empty());
        self.update("restarts 1 pod", &fields);
    }

    fn update(&mut self, what: &str, fields: &[String]) {
        if !fields.is_empty() {
            self.is_updated = true;
            self.words.push(format!("{what}, for a change of {}", list(fields)));
        }
    }

    fn tell(&mut self, verb: &str, pods: usize) {
        self.words.extend((pods > 0).then(|| format!("{verb} {}", count(pods, "pod"))));
    }
}

fn differences(old: Version<'_>, new: Version<'_>) -> Vec<String> {
    template::differences(old.template.to_json(), new.template.to_json())
}

fn shared(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    a.start.max(b.start)..a.end.min(b.end)
}
