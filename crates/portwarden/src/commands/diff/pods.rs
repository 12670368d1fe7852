//! How many pods a change to their controller restarts, starts and stops.

use portwarden_manifest::{Node, Object};
use portwarden_model::names::ROLLOUT_LABEL;
use portwarden_rollout::annotation;

use super::template;
use crate::report::{count, list};

#[derive(Default)]
pub struct Turnover {
    pub restarted: usize,
    pub words: Vec<String>,
}

impl Turnover {
    /// Empty for a kind that does not replace its pods.
    pub fn between(old: Option<&Object>, new: Option<&Object>) -> Self {
        let mut turnover = Self::default();
        if old
            .or(new)
            .is_none_or(|it| !matches!(it.kind(), "DaemonSet" | "Deployment" | "StatefulSet"))
        {
            return turnover;
        }
        let (running, wanted) = (old.map_or(Some(0), replicas), new.map_or(Some(0), replicas));
        if let Some((old, new)) = old.zip(new) {
            turnover.roll(old, new, pods_of(old).min(wanted.unwrap_or(usize::MAX)));
        }
        turnover.words.extend(match (running, wanted) {
            (Some(0), None) => Some("starts a pod on each of its nodes".to_owned()),
            (None, Some(0)) => Some(format!("stops {}", count(old.map_or(0, pods_of), "pod"))),
            (Some(from), Some(to)) if from < to => {
                Some(format!("starts {}", count(to - from, "pod")))
            }
            (Some(from), Some(to)) if from > to => {
                Some(format!("stops {}", count(from - to, "pod")))
            }
            _ => None,
        });
        turnover
    }

    fn roll(&mut self, old: &Object, new: &Object, staying: usize) {
        let [before, after] = [old, new].map(|it| it.root().get("spec").get("template").to_json());
        let fields = template::differences(before, after);
        if fields.is_empty() {
            return;
        }
        let (metadata, spec) = (new.root().get("metadata"), new.root().get("spec"));
        let strategy = spec.get("updateStrategy");
        // `rollout pause` sets this on the live object, and an apply leaves it there.
        let is_paused = [old, new].iter().any(|it| {
            it.root().get("metadata").get("annotations").get(annotation::PAUSED).as_str()
                == Some("true")
        }) || spec.get("paused").as_bool() == Some(true);
        let is_manual = strategy.get("type").as_str() == Some("OnDelete")
            && !metadata.get("labels").get(ROLLOUT_LABEL).exists();
        let partition = number(strategy.get("rollingUpdate").get("partition")).unwrap_or(0);
        let pods = staying.saturating_sub(partition);
        let what = if is_manual {
            format!("updates {} only when they are deleted", count(pods, "pod"))
        } else if is_paused {
            format!("restarts {} once it is resumed", count(pods, "pod"))
        } else {
            self.restarted = pods;
            format!("restarts {}", count(pods, "pod"))
        };
        self.words.push(format!("{what}, for a change of {}", list(&fields)));
    }
}

/// `None` for a DaemonSet.
fn replicas(controller: &Object) -> Option<usize> {
    let written = number(controller.root().get("spec").get("replicas"));
    (controller.kind() != "DaemonSet").then(|| written.unwrap_or(1))
}

fn pods_of(controller: &Object) -> usize {
    let field =
        if controller.kind() == "DaemonSet" { "currentNumberScheduled" } else { "replicas" };
    number(controller.root().get("status").get(field)).unwrap_or(0)
}

fn number(node: Node<'_>) -> Option<usize> {
    node.as_i64()?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn set(image: &str, replicas: u8, strategy: &Value, labels: &Value) -> Object {
        let template = json!({"spec": {"containers": [{"name": "db", "image": image}]}});
        Object::from_json(&json!({
            "apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "db", "labels": labels},
            "spec": {"replicas": replicas, "updateStrategy": strategy, "template": template},
            "status": {"replicas": replicas},
        }))
    }

    #[test]
    fn the_strategy_and_the_replicas_decide_how_many_restart() {
        let (none, on_delete) = (json!({}), json!({"type": "OnDelete"}));
        let old = set("db:1", 5, &none, &none);
        for (new, restarted, words) in [
            (set("db:1", 7, &none, &none), 0, "starts 2 pods"),
            (set("db:2", 3, &none, &none), 3, "containers[db].image; stops 2 pods"),
            (
                set("db:2", 5, &json!({"rollingUpdate": {"partition": 4}}), &none),
                1,
                "restarts 1 pod,",
            ),
            (set("db:2", 5, &on_delete, &none), 0, "only when they are deleted"),
            (set("db:2", 5, &on_delete, &json!({ROLLOUT_LABEL: "db"})), 5, "restarts 5 pods"),
        ] {
            let turnover = Turnover::between(Some(&old), Some(&new));
            assert_eq!(turnover.restarted, restarted, "{words}");
            assert!(turnover.words.join("; ").contains(words), "{:?}", turnover.words);
        }
        assert_eq!(Turnover::between(Some(&old), None).words, ["stops 5 pods"]);
    }
}
