//! What a controller's spec and status say about its pods.

use std::collections::HashMap;
use std::ops::Range;

use portwarden_manifest::{Node, Object};
use portwarden_model::{ObjectRef, names::ROLLOUT_LABEL};
use portwarden_rollout::annotation;

/// An object before or after the change.
#[derive(Clone, Copy)]
pub struct Version<'a> {
    pub object: &'a Object,
    /// Of its pods.
    pub template: Node<'a>,
}

/// When a controller brings its pods to a new template.
#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    AtOnce,
    OnceResumed,
    OnDeletion,
    OnRequest,
}

impl<'a> Version<'a> {
    pub fn of(name: &ObjectRef, all: &HashMap<&ObjectRef, &'a Object>) -> Option<Self> {
        let object = *all.get(name)?;
        // An Argo Rollout may take its template from another object.
        let lender = object.root().get("spec").get("workloadRef");
        let lender = lender.get("kind").as_str().zip(lender.get("name").as_str());
        let lender = lender.map(|(kind, lender)| name.sibling(kind, lender));
        let root = lender.and_then(|lender| all.get(&lender).copied()).unwrap_or(object).root();
        let template = match object.kind() {
            "Pod" => root,
            "CronJob" => root.get("spec").get("jobTemplate").get("spec").get("template"),
            _ => root.get("spec").get("template"),
        };
        Some(Self { object, template })
    }

    pub fn spec(self) -> Node<'a> {
        self.object.root().get("spec")
    }

    /// The pods that it wants, numbered as a StatefulSet's are. `None` for a DaemonSet.
    pub fn ordinals(self) -> Option<Range<usize>> {
        let first = number(self.spec().get("ordinals").get("start")).unwrap_or(0);
        let replicas = number(self.spec().get("replicas")).unwrap_or(1);
        (self.object.kind() != "DaemonSet").then(|| first..first.saturating_add(replicas))
    }

    /// The first ordinal that an update reaches.
    pub fn partition(self) -> usize {
        let strategy = self.spec().get("updateStrategy");
        let is_rolling = strategy.get("type").as_str() != Some("OnDelete");
        let held_back =
            number(strategy.get("rollingUpdate").get("partition")).filter(|_| is_rolling);
        self.ordinals().map_or(0, |all| all.start.saturating_add(held_back.unwrap_or(0)))
    }

    pub fn pace(self) -> Pace {
        let (kind, metadata, spec) =
            (self.object.kind(), self.object.root().get("metadata"), self.spec());
        let is_on_delete = spec.get("updateStrategy").get("type").as_str() == Some("OnDelete");
        let is_rolled_by_us = kind == "StatefulSet"
            && is_on_delete
            && metadata.get("labels").get(ROLLOUT_LABEL).exists();
        let is_paused = if is_rolled_by_us {
            metadata.get("annotations").get(annotation::PAUSED).as_str() == Some("true")
        } else {
            spec.get("paused").as_bool() == Some(true)
        };
        let triggers = spec.get("triggers");
        let is_triggered = !triggers.exists()
            || triggers.items().any(|trigger| trigger.get("type").as_str() == Some("ConfigChange"));
        match kind {
            "ReplicaSet" | "ReplicationController" => Pace::OnDeletion,
            _ if is_on_delete && !is_rolled_by_us => Pace::OnDeletion,
            _ if is_paused => Pace::OnceResumed,
            "DeploymentConfig" if !is_triggered => Pace::OnRequest,
            _ => Pace::AtOnce,
        }
    }

    /// Whether a changed template leaves this pod of its as it is, until somebody acts.
    pub fn spares(self, pod: &str) -> bool {
        let ordinal = pod.rsplit_once('-').and_then(|(_, ordinal)| ordinal.parse::<usize>().ok());
        let is_held_back = |all: Range<usize>| {
            ordinal.is_some_and(|own| all.contains(&own) && own < self.partition())
        };
        let has_pods = self.ordinals().is_none_or(|all| !all.is_empty());
        has_pods && (self.pace() != Pace::AtOnce || self.ordinals().is_some_and(is_held_back))
    }

    pub fn running(self) -> usize {
        self.counted("currentNumberScheduled", "replicas")
    }

    /// The pods that still run an earlier template.
    pub fn outdated(self) -> usize {
        if matches!(self.object.kind(), "ReplicaSet" | "ReplicationController") {
            return 0;
        }
        self.running().saturating_sub(self.counted("updatedNumberScheduled", "updatedReplicas"))
    }

    fn counted(self, by_daemon_sets: &str, by_others: &str) -> usize {
        let field = if self.object.kind() == "DaemonSet" { by_daemon_sets } else { by_others };
        number(self.object.root().get("status").get(field)).unwrap_or(0)
    }
}

pub fn number(node: Node<'_>) -> Option<usize> {
    node.as_i64()?.try_into().ok()
}
