//! Which ConfigMaps and Secrets are worth a request.

use std::collections::{BTreeSet, HashMap};

use portwarden_check::{Facts, Settings, UnknownReason};
use portwarden_manifest::{Node, Object};
use portwarden_model::ObjectRef;

/// It is in every pod, and holds no port.
const CLUSTER_AUTHORITY: &str = "kube-root-ca.crt";

/// Every ConfigMap that the chosen objects name, and only the Secrets that the rules miss. A password that no listener
/// reads, a pull secret or a mounted certificate is not among them.
pub fn read_by(
    objects: &[Object],
    is_chosen: &dyn Fn(&ObjectRef) -> bool,
    settings: &Settings,
) -> BTreeSet<ObjectRef> {
    let chosen =
        || objects.iter().filter(|object| is_input(object) || is_chosen(object.reference()));
    let facts = Facts::gather(chosen(), settings);
    let mut missed = HashMap::<_, Vec<&str>>::new();
    for unknown in facts.unknowns().filter(|unknown| unknown.reason == UnknownReason::Missing) {
        missed.entry(&unknown.object).or_default().push(&unknown.what);
    }
    let mut wanted = BTreeSet::new();
    for object in chosen() {
        let missed = missed.get(object.reference()).map_or(&[][..], Vec::as_slice);
        // Such an unknown names a flag or a variable, and not where its value would have come from.
        let lacks_a_value = missed
            .iter()
            .any(|what| !what.starts_with("Secret ") && !what.starts_with("ConfigMap "));
        visit(object.root().get("spec"), &mut |field, source| {
            let name = source.get("name").as_str().or(source.get("secretName").as_str());
            let Some(name) = name else { return };
            let kind = match field {
                "configMap" | "configMapRef" | "configMapKeyRef" if name != CLUSTER_AUTHORITY => {
                    "ConfigMap"
                }
                "secret" | "secretRef" if missed.contains(&format!("Secret {name}").as_str()) => {
                    "Secret"
                }
                "secretKeyRef" if lacks_a_value => "Secret",
                _ => return,
            };
            wanted.insert(object.reference().sibling(kind, name));
        });
    }
    for present in objects {
        wanted.remove(present.reference());
    }
    wanted
}

pub(super) fn is_input(object: &Object) -> bool {
    object.group().is_empty() && matches!(object.kind(), "ConfigMap" | "Secret")
}

/// The Secret that another operator will make of this object.
pub(super) fn promised_by(object: &Object) -> Option<ObjectRef> {
    let (own, spec) = (object.reference(), object.root().get("spec"));
    let name = match (object.group(), object.kind()) {
        ("cert-manager.io", "Certificate") => spec.get("secretName").as_str()?,
        ("external-secrets.io", "ExternalSecret") => {
            spec.get("target").get("name").as_str().unwrap_or(&own.name)
        }
        ("bitnami.com", "SealedSecret") => &own.name,
        _ => return None,
    };
    Some(own.sibling("Secret", name))
}

/// Whether an object may read `input`. Every kind names its inputs in fields of its own, so any mention counts.
pub(super) fn mentions(object: &Object, input: &ObjectRef) -> bool {
    let mut is_named = false;
    if object.reference().namespace == input.namespace {
        visit(object.root().get("spec"), &mut |_, value| {
            is_named |= value.items().chain([value]).any(|item| item.as_str() == Some(&input.name));
        });
    }
    is_named
}

/// Shows every field below `node`.
fn visit<'a>(node: Node<'a>, see: &mut dyn FnMut(&str, Node<'a>)) {
    for (key, child) in node.entries() {
        see(key, child);
        visit(child, see);
    }
    node.items().for_each(|item| visit(item, see));
}
