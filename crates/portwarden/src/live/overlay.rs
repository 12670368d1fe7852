//! The cluster before and after some files are applied.

use std::collections::{BTreeSet, HashMap, HashSet};

use portwarden_engine::{Assumptions, Expansion, expand, is_expanded, products};
use portwarden_manifest::Object;
use portwarden_model::{ObjectRef, Severity};
use portwarden_product::Table;

use super::adopt::adopt;
use super::inputs::{is_input, mentions, promised_by};
use super::owner::{controller_of, is_ours, key};
use super::release::Leftovers;
use super::{refusals, snapshot::Live};

pub struct Overlay {
    pub before: Vec<Object>,
    /// What changes comes last, so that a conflict is reported on it.
    pub after: Vec<Object>,
    /// The objects of the files, and what is rendered again because of them.
    pub changed: Vec<Object>,
    /// What a resource or a release has, and no longer renders.
    pub removed: Vec<ObjectRef>,
    /// The files' objects and the live ones that they leave, with nothing rendered.
    pub documents: Vec<Object>,
    /// The objects whose settings could change the answer.
    near: HashSet<ObjectRef>,
}

impl Overlay {
    pub fn of(files: &[&Object], live: &Live, assumptions: &Assumptions) -> (Expansion, Self) {
        let running: HashMap<_, _> =
            live.objects.iter().map(|object| (key(object), object)).collect();
        let adopted = |object: &Object| {
            let place = live.place(object);
            adopt(object, &place, running.get(&(object.group(), &place)).copied())
        };
        let own: Vec<_> = files.iter().map(|object| adopted(object)).collect();
        let leftovers = Leftovers::of(live, &own);
        let mut staying = live.objects.clone();
        staying.retain(|object| !leftovers.deleted.contains(object.reference()));
        let documents = laid_over(&staying, &own);

        let mut assumptions = assumptions.clone();
        assumptions.pod_monitors |= live.installed.contains(&"PodMonitor");
        assumptions.chart.namespace.get_or_insert_with(|| live.namespace.clone());
        assumptions.absent = live.absent.union(&leftovers.deleted).cloned().collect();
        for secret in own.iter().filter_map(promised_by) {
            assumptions.absent.remove(&secret);
        }
        let (mut expansion, mut rendered) = render(&own, &documents, live, &assumptions);
        for refusal in refusals::taken_names(&rendered, &expansion, &documents, live) {
            let is_refused =
                |owner: &ObjectRef| refusal.locations.iter().any(|place| place.object == *owner);
            if refusal.severity == Severity::Error {
                rendered.retain(|object| !is_refused(expansion.owner(object.reference())));
            }
            expansion.refusals.push(refusal);
        }
        if !live.is_under_files {
            expansion.refusals.extend(live.objects.iter().filter_map(refusals::in_status));
        }

        let owners: HashSet<_> =
            rendered.iter().map(|child| expansion.owner(child.reference()).clone()).collect();
        let kept: HashSet<_> =
            rendered_in(&expansion).map(|child| child.reference().clone()).collect();
        let mut removed = Vec::new();
        let is_child =
            |object: &&Object| is_ours(object) && !matches!(object.kind(), "Pod" | "ReplicaSet");
        for object in live.objects.iter().filter(is_child) {
            let Some(owner) = controller_of(object) else { continue };
            // Where upstream's operator is assumed, only controllers are predicted.
            let is_complete = products::all().any(|table| {
                table.is_run(&assumptions)
                    && table.kinds.iter().any(|kind| kind.api.kind == owner.kind)
            });
            if is_complete && owners.contains(&owner) && !kept.contains(object.reference()) {
                removed.push(object.reference().clone());
            }
            expansion.set_owner(object.reference().clone(), owner);
        }
        let rendered = rendered.iter().map(adopted);
        let changed: Vec<_> = own.iter().cloned().chain(rendered).collect();
        staying.extend(leftovers.node_ports);
        let mut after = laid_over(&staying, &changed);
        after.retain(|object| !removed.contains(object.reference()));
        let left: HashSet<_> = after.iter().map(Object::reference).collect();
        removed.extend(leftovers.deleted.into_iter().filter(|object| !left.contains(object)));
        let near = near(live, &changed);
        (expansion, Self { before: live.objects.clone(), after, changed, removed, documents, near })
    }

    pub fn bears_on(&self, object: &ObjectRef) -> bool {
        self.near.contains(object)
    }
}

impl Live {
    /// Renders the resources in `files` with what they read from the cluster. No Secret is rendered, since it could
    /// repeat one of the cluster's.
    pub fn render(&self, files: &[&Object], assumptions: &Assumptions) -> Expansion {
        let (mut expansion, _) = Overlay::of(files, self, assumptions);
        let own: BTreeSet<_> = files.iter().map(|object| self.place(object)).collect();
        expansion.notes.retain(|(resource, _)| own.contains(resource));
        for json in std::mem::take(&mut expansion.rendered) {
            let object = Object::from_json(&json);
            let owner = expansion.owner(object.reference()).clone();
            if own.contains(&owner) && object.kind() == "Secret" {
                let note = format!("{} is not printed with --cluster", object.reference());
                expansion.notes.push((owner, note));
            } else if own.contains(&owner) {
                expansion.rendered.push(json);
            }
        }
        expansion
    }
}

fn laid_over(below: &[Object], above: &[Object]) -> Vec<Object> {
    let replaced: HashSet<_> = above.iter().map(key).collect();
    below.iter().filter(|object| !replaced.contains(&key(object))).chain(above).cloned().collect()
}

/// Expands the files' resources, and the live ones whose rendering the files alter. The others are known better by
/// what they run. Returns the objects that come of it too.
fn render(
    own: &[Object],
    documents: &[Object],
    live: &Live,
    assumptions: &Assumptions,
) -> (Expansion, Vec<Object>) {
    let reads_files = |object: &Object| {
        own.iter().any(|input| is_input(input) && mentions(object, input.reference()))
    };
    // Resources that select other objects do so across namespaces, so those of a product are rendered all or none.
    let is_selecting = |table: &Table, object: &Object| {
        table.kinds.iter().any(|kind| kind.is_selected() && kind.api.group == object.group())
    };
    let is_altered = |table: &&Table| {
        own.iter().any(|object| is_selecting(table, object))
            || live.objects.iter().any(|object| is_selecting(table, object) && reads_files(object))
    };
    let altered: Vec<_> =
        products::all().filter(|table| table.is_run(assumptions)).filter(is_altered).collect();
    let in_files: HashSet<_> = own.iter().map(Object::reference).collect();
    let takes_part = |object: &&Object| {
        !is_expanded(object)
            || in_files.contains(object.reference())
            || altered.iter().any(|table| is_selecting(table, object))
            || !products::all().any(|table| is_selecting(table, object)) && reads_files(object)
    };
    let earlier = expand(live.objects.iter().filter(takes_part), assumptions);
    let mut expansion = expand(documents.iter().filter(takes_part), assumptions);

    let before: HashMap<_, _> =
        rendered_in(&earlier).map(|child| (child.reference(), child.root().to_json())).collect();
    let is_new =
        |object: &&Object| before.get(object.reference()) != Some(&object.root().to_json());
    // What a live resource renders as before is not the files' doing, even if it has been refused.
    let is_own = |object: &&Object| in_files.contains(expansion.owner(object.reference()));
    let rendered =
        rendered_in(&expansion).filter(|child| is_own(child) || is_new(child)).cloned().collect();
    if live.is_under_files {
        expansion.refusals.retain(|refusal| {
            refusal.locations.iter().any(|place| in_files.contains(&place.object))
                || !earlier.refusals.contains(refusal)
        });
    }
    // Not for their contents alone: see `adopt`.
    let replaced = own.iter().filter(|input| is_input(input) && !expansion.rendered.is_empty());
    let replaced: Vec<_> = replaced.map(|input| input.reference().clone()).collect();
    expansion.wanted.extend(earlier.wanted.into_iter().chain(replaced));
    (expansion, rendered)
}

/// What was rendered, as opposed to its live version.
fn rendered_in(expansion: &Expansion) -> impl Iterator<Item = &Object> {
    expansion.objects.iter().filter(|object| {
        expansion.owner(object.reference()) != object.reference()
            && !object.root().get("metadata").get("uid").exists()
    })
}

/// The namespaces in question, and whatever shares the nodes' network with them.
fn near(live: &Live, changed: &[Object]) -> HashSet<ObjectRef> {
    let namespaces: HashSet<_> =
        changed.iter().map(|object| &object.reference().namespace).collect();
    let is_asked_about = |object: &ObjectRef| {
        if live.is_under_files {
            namespaces.contains(&object.namespace)
        } else {
            live.is_in_focus(object)
        }
    };
    let is_near = |object: &&Object| {
        let spec = object.root().get("spec");
        let pods = [spec, spec.get("jobTemplate").get("spec")]
            .map(|spec| spec.get("template").get("spec"));
        is_asked_about(object.reference())
            || pods.iter().chain([&spec]).any(|pod| pod.get("hostNetwork").as_bool() == Some(true))
    };
    live.objects.iter().filter(is_near).chain(changed).map(Object::reference).cloned().collect()
}
