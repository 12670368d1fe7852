//! Documents standing in for a cluster.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};

use portwarden_manifest::Object;
use portwarden_model::{ObjectRef, names::WORKLOAD_LABEL};
use portwarden_plan::contents;
use portwarden_workload::{Contents, Namespace, decode};

use crate::assumptions::Assumptions;

/// Some objects, in which rendering looks up what it would otherwise ask a cluster.
pub struct Documents<'a> {
    /// All of them.
    pub objects: &'a [&'a Object],
    /// What they cannot say.
    pub assumptions: &'a Assumptions,
    /// The ConfigMaps and Secrets.
    present: HashMap<ObjectRef, &'a Object>,
    namespaces: HashMap<&'a str, Namespace>,
    /// Those that were asked for, and are neither present nor known to be absent.
    unknown: RefCell<BTreeSet<ObjectRef>>,
}

impl<'a> Documents<'a> {
    /// Indexes the objects.
    pub fn new(objects: &'a [&'a Object], assumptions: &'a Assumptions) -> Self {
        let inputs = objects.iter().filter(|object| {
            object.group().is_empty() && matches!(object.kind(), "ConfigMap" | "Secret")
        });
        let entry = |object: &&'a Object| {
            let reference = object.reference();
            let namespace = or_default(reference.namespace.as_deref());
            (ObjectRef::new(object.kind(), Some(namespace), &reference.name), *object)
        };
        Self {
            objects,
            present: inputs.map(entry).collect(),
            assumptions,
            namespaces: namespaces(objects),
            unknown: RefCell::default(),
        }
    }

    /// The ConfigMaps and Secrets that were looked up in vain.
    pub fn into_unknown(self) -> BTreeSet<ObjectRef> {
        self.unknown.into_inner()
    }

    /// Whether the CRD of this name is among them.
    pub fn defines(&self, crd: &str) -> bool {
        self.objects.iter().any(|object| object.reference().name == crd)
    }

    /// What a namespace holds.
    pub fn namespace(&self, name: Option<&str>) -> Namespace {
        self.namespaces.get(or_default(name)).cloned().unwrap_or_default()
    }

    /// `Some(None)` if it is known not to exist. One that is merely not among the documents stays unknown.
    pub fn find(&self, input: &ObjectRef) -> Option<Option<Contents>> {
        if let Some(object) = self.present.get(input) {
            let mut contents = contents(object);
            contents.uid = contents.uid.or_else(|| self.assumptions.salt.clone());
            return Some(Some(contents));
        }
        if self.assumptions.absent.contains(input) {
            return Some(None);
        }
        self.unknown.borrow_mut().insert(input.clone());
        None
    }
}

fn namespaces<'a>(objects: &[&'a Object]) -> HashMap<&'a str, Namespace> {
    let mut namespaces = HashMap::<_, Namespace>::new();
    for object in objects.iter().filter(|object| object.group().is_empty()) {
        let (root, reference) = (object.root(), object.reference());
        let namespace = namespaces.entry(or_default(reference.namespace.as_deref())).or_default();
        let is_ours = || root.get("metadata").get("labels").get(WORKLOAD_LABEL).as_str().is_some();
        match object.kind() {
            "LimitRange" => namespace.limit_ranges.extend(decode(&root.to_json()).ok()),
            "ServiceAccount" if !is_ours() => {
                namespace.foreign_accounts.insert(reference.name.clone());
            }
            _ => {}
        }
    }
    namespaces
}

fn or_default(namespace: Option<&str>) -> &str {
    namespace.unwrap_or("default")
}
