//! What Helm deletes when it upgrades a release.

use std::collections::{BTreeSet, HashSet};

use portwarden_manifest::Object;
use portwarden_model::ObjectRef;

use super::owner::{controller_of, key};
use super::snapshot::Live;

#[derive(Default)]
pub struct Leftovers {
    /// The release's objects that the files no longer have, and all that those own.
    pub deleted: BTreeSet<ObjectRef>,
    /// Its Services among them, without their selectors. Helm makes the new objects first, and a pod can wait for a
    /// host port, but a Service is refused a node port that is still taken.
    pub node_ports: Vec<Object>,
}

impl Leftovers {
    pub fn of(live: &Live, files: &[Object]) -> Self {
        let Some(release) = &live.upgraded_release else { return Self::default() };
        let kept: HashSet<_> = files.iter().map(key).collect();
        let is_left_over = |object: &&Object| {
            let annotation =
                |name| object.root().get("metadata").get("annotations").get(name).as_str();
            annotation("meta.helm.sh/release-name") == Some(release)
                && annotation("meta.helm.sh/release-namespace") == Some(&live.namespace)
                && annotation("helm.sh/resource-policy") != Some("keep")
                // Some controllers copy their annotations to what they make.
                && controller_of(object).is_none()
                && !kept.contains(&key(object))
        };
        let left_over = || live.objects.iter().filter(is_left_over);
        let mut deleted: BTreeSet<_> =
            left_over().map(|object| object.reference().clone()).collect();
        loop {
            let is_orphan = |object: &&Object| {
                !deleted.contains(object.reference())
                    && controller_of(object).is_some_and(|owner| deleted.contains(&owner))
            };
            let orphans = live.objects.iter().filter(is_orphan);
            let orphans: Vec<_> = orphans.map(|orphan| orphan.reference().clone()).collect();
            if orphans.is_empty() {
                break;
            }
            deleted.extend(orphans);
        }
        let services = left_over().filter(|object| object.kind() == "Service").map(|service| {
            let mut json = service.root().to_json();
            json["spec"]["selector"].take();
            Object::from_json(&json)
        });
        Self { deleted, node_ports: services.collect() }
    }
}
