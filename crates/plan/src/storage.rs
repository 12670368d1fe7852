//! Refuses a change that would start pods without the data that they have now.

use std::collections::BTreeSet;

use kube::ResourceExt;
use portwarden_model::names::WORKLOAD_LABEL;
use portwarden_workload::{RenderedObject, items_of, text_of};
use serde_json::{Value, json};

use crate::{
    owner::{Owner, is_controller, namesakes},
    record::Record,
    refusal::{Halt, Refusal, all_flat},
    snapshot::Snapshot,
};

/// On a resource: the claims that may change, separated by commas.
const ALLOW_ANNOTATION: &str = "portwarden.dev/allow-claim-change";

/// Compares `objects` with what was last accepted, or else with what runs.
pub fn check(
    api: &Snapshot,
    owner: &Owner,
    record: &Record,
    objects: &[&RenderedObject],
) -> Result<(), Halt> {
    let controllers: Vec<_> =
        objects.iter().filter(|object| is_controller(&object.reference().kind)).collect();
    let before: Vec<_> = if record.accepted.is_some() {
        record.controllers().map(Storage::of_controller).collect()
    } else {
        all_flat(controllers.iter().map(|controller| running(api, owner, controller)))?
    };
    let after: Vec<_> =
        controllers.iter().map(|controller| Storage::of_controller(&controller.json)).collect();
    refusal(&before, &after, allowed(owner)).map_or(Ok(()), |refusal| Err(refusal.into()))
}

/// The same for controllers that have been read already.
pub fn compare(owner: &Owner, before: &[Value], after: &[Value]) -> Option<Refusal> {
    let [before, after] =
        [before, after].map(|all| all.iter().map(Storage::of_controller).collect::<Vec<_>>());
    refusal(&before, &after, allowed(owner))
}

fn allowed<'a>(owner: &'a Owner) -> &'a str {
    text_of(&owner.json["metadata"]["annotations"][ALLOW_ANNOTATION])
}

/// What runs in the place of `desired` where there is no record, as on a takeover: a controller of any kind, or
/// else the first pod of a StatefulSet that is being recreated.
fn running(
    api: &Snapshot,
    owner: &Owner,
    desired: &RenderedObject,
) -> Result<Option<Storage>, Halt> {
    let own = desired.reference();
    let (controllers, pod) = namesakes(api, &own)?;
    let pod = pod.filter(|pod| {
        pod.labels().get(WORKLOAD_LABEL) == Some(&own.name)
            || owner.may_overwrite(pod, &desired.json)
    });
    let controller = controllers.into_iter().find(|live| owner.may_overwrite(live, &desired.json));
    let controller = controller.map(|live| Storage::of_controller(&json!(live)));
    Ok(controller.or_else(|| pod.map(|pod| Storage::of_pod(&own.name, &json!(pod)))))
}

/// The claims that one controller's pods write to.
struct Storage {
    controller: String,
    claims: Vec<Claim>,
}

struct Claim {
    name: String,
    source: Source,
    /// The directories of the volume that are mounted, with `""` for all of it.
    sub_paths: BTreeSet<String>,
}

enum Source {
    /// All pods name the same PersistentVolumeClaim.
    Shared,
    /// Each pod has its own. A pod does not show the class, and `""` stands for the default one.
    Template { class: Option<String> },
}

impl Storage {
    fn of_controller(controller: &Value) -> Self {
        let pod = &controller["spec"]["template"]["spec"];
        let templates = items_of(&controller["spec"]["volumeClaimTemplates"]);
        let is_template = |name| templates.clone().any(|claim| claim["metadata"]["name"] == name);
        let own = templates.clone().map(|template| {
            let name = text_of(&template["metadata"]["name"]);
            let class = Some(text_of(&template["spec"]["storageClassName"]).to_owned());
            Claim::new(pod, name, name, Source::Template { class })
        });
        // A template takes the place of a volume of its name.
        let shared = claim_volumes(pod).filter(|(volume, _)| !is_template(*volume));
        let shared = shared.map(|(volume, claim)| Claim::new(pod, volume, claim, Source::Shared));
        let name = text_of(&controller["metadata"]["name"]).to_owned();
        Self { controller: name, claims: own.chain(shared).collect() }
    }

    fn of_pod(controller: &str, pod: &Value) -> Self {
        let claims = claim_volumes(&pod["spec"]).map(|(volume, claim)| {
            if claim == format!("{volume}-{}", text_of(&pod["metadata"]["name"])) {
                Claim::new(&pod["spec"], volume, volume, Source::Template { class: None })
            } else {
                Claim::new(&pod["spec"], volume, claim, Source::Shared)
            }
        });
        Self { controller: controller.to_owned(), claims: claims.collect() }
    }

    /// What would become of `claim` if `next` took the place of this.
    fn harm(&self, claim: &Claim, next: &Self) -> Option<String> {
        let successor = next.claims.iter().find(|other| {
            other.name == claim.name
                && match (&claim.source, &other.source) {
                    (Source::Shared, Source::Shared) => true,
                    // The names of the claims end in those of the pods.
                    (Source::Template { .. }, Source::Template { .. }) => {
                        self.controller == next.controller
                    }
                    _ => false,
                }
        });
        let Some(successor) = successor else {
            return Some(
                "would no longer be used, so pods would start without its data".to_owned(),
            );
        };
        if let (Source::Template { class: Some(old) }, Source::Template { class: Some(new) }) =
            (&claim.source, &successor.source)
            && old != new
        {
            return Some(format!(
                "would change its storage class from {old:?} to {new:?}, which moves no data"
            ));
        }
        (!claim.sub_paths.is_empty() && claim.sub_paths.is_disjoint(&successor.sub_paths)).then(
            || {
                "would be unmounted or get another subPath, so pods would start without its data"
                    .to_owned()
            },
        )
    }
}

impl Claim {
    fn new(pod: &Value, volume: &str, name: &str, source: Source) -> Self {
        let containers = items_of(&pod["containers"]).chain(items_of(&pod["initContainers"]));
        let uses = containers.flat_map(|container| {
            items_of(&container["volumeMounts"]).chain(items_of(&container["volumeDevices"]))
        });
        let sub_paths = uses
            .filter(|mount| mount["name"] == volume)
            .map(|mount| [text_of(&mount["subPath"]), text_of(&mount["subPathExpr"])].concat());
        Self { name: name.to_owned(), source, sub_paths: sub_paths.collect() }
    }
}

/// The name of each volume that is a writable claim, and that of the claim.
fn claim_volumes(pod: &Value) -> impl Iterator<Item = (&str, &str)> {
    items_of(&pod["volumes"]).filter_map(|volume| {
        let source =
            volume.get("persistentVolumeClaim").filter(|source| source["readOnly"] != true)?;
        Some((volume["name"].as_str()?, source["claimName"].as_str()?))
    })
}

fn refusal(before: &[Storage], after: &[Storage], allowed: &str) -> Option<Refusal> {
    let allowed: BTreeSet<_> = allowed.split(',').map(str::trim).collect();
    let (mut lines, mut names) = (Vec::new(), BTreeSet::new());
    for old in before {
        let Some(next) = successor(old, before, after) else { continue };
        for claim in old.claims.iter().filter(|claim| !allowed.contains(claim.name.as_str())) {
            if let Some(harm) = old.harm(claim, next) {
                lines.push(format!("claim {} of {} {harm}", claim.name, old.controller));
                names.insert(claim.name.as_str());
            }
        }
    }
    if lines.is_empty() {
        return None;
    }
    names.extend(allowed.into_iter().filter(|name| !name.is_empty()));
    let names = names.into_iter().collect::<Vec<_>>().join(",");
    lines.push(format!("set it back, or if you mean it, annotate with {ALLOW_ANNOTATION}={names}"));
    Some(Refusal::new("ClaimChanged", lines.join("\n")))
}

/// The controller of the same name, or a new one that has gained or lost a shard's number.
/// One that merely goes starts no pod.
fn successor<'a>(old: &Storage, before: &[Storage], after: &'a [Storage]) -> Option<&'a Storage> {
    let is_shard_of =
        |shard: &str, whole: &str| shard.rsplit_once('-').is_some_and(|(stem, _)| stem == whole);
    let is_renamed = |next: &&Storage| {
        let (old, new) = (&old.controller, &next.controller);
        before.iter().all(|known| known.controller != *new)
            && (is_shard_of(old, new) || is_shard_of(new, old))
    };
    let same = after.iter().find(|next| next.controller == old.controller);
    same.or_else(|| after.iter().find(is_renamed))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn controller(name: &str, templates: &Value, volumes: &Value, mount: &Value) -> Storage {
        let pod = json!({"containers": [{"volumeMounts": [mount]}], "volumes": volumes});
        let spec = json!({"volumeClaimTemplates": templates, "template": {"spec": pod}});
        Storage::of_controller(&json!({"metadata": {"name": name}, "spec": spec}))
    }

    fn template(name: &str, class: &str) -> Value {
        json!({"metadata": {"name": name}, "spec": {"storageClassName": class}})
    }

    fn set(name: &str, claim: &str, class: &str) -> Storage {
        controller(name, &json!([template(claim, class)]), &json!([]), &json!({"name": claim}))
    }

    fn deployment(source: &Value) -> Storage {
        let volumes = json!([{"name": "data", "persistentVolumeClaim": source}]);
        controller("db", &json!([]), &volumes, &json!({"name": "data"}))
    }

    #[test]
    fn each_way_to_lose_a_claim_needs_its_name_in_the_annotation() {
        let mounting =
            |mount| controller("db", &json!([template("data", "fast")]), &json!([]), &mount);
        for (case, after) in [
            ("renamed", set("db", "disk", "fast")),
            ("another class", set("db", "data", "slow")),
            ("sharded", set("db-0", "data", "fast")),
            ("no claim", deployment(&Value::Null)),
            ("one claim for all", deployment(&json!({"claimName": "data"}))),
            ("unmounted", mounting(json!({"name": "other"}))),
            ("another directory", mounting(json!({"name": "data", "subPath": "new"}))),
        ] {
            let (before, after) = ([set("db", "data", "fast")], [after]);
            let refused = refusal(&before, &after, "logs").expect(case);
            assert!(refused.message.ends_with("allow-claim-change=data,logs"), "{refused:?}");
            assert_eq!(refusal(&before, &after, "logs, data"), None, "{case}");
        }
    }

    #[test]
    fn a_shared_claim_counts_unless_it_is_read_only() {
        let is_refused = |source| {
            refusal(&[deployment(&source)], &[deployment(&json!({"claimName": "new"}))], "")
                .is_some()
        };
        assert!(is_refused(json!({"claimName": "old"})));
        assert!(!is_refused(json!({"claimName": "old", "readOnly": true})));
        assert!(!is_refused(json!({"claimName": "new"})));
    }

    #[test]
    fn more_or_fewer_shards_lose_nothing() {
        let shards = |count: u8| -> Vec<_> {
            (0..count).map(|shard| set(&format!("db-{shard}"), "data", "")).collect()
        };
        assert_eq!(refusal(&shards(3), &shards(2), ""), None);
        assert_eq!(refusal(&shards(2), &shards(3), ""), None);
    }

    #[test]
    fn a_pod_tells_the_claims_of_its_missing_set() {
        let volumes =
            json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data-db-0"}}]);
        let pod = json!({"metadata": {"name": "db-0"}, "spec": {"volumes": volumes}});
        let before = [Storage::of_pod("db", &pod)];
        assert_eq!(refusal(&before, &[set("db", "data", "fast")], ""), None);
        assert!(refusal(&before, &[set("db", "disk", "fast")], "").is_some());
    }
}
