//! ConfigMaps and Secrets as the renderer reads them.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use base64::{Engine, engine::general_purpose::STANDARD};
use portwarden_manifest::Object;
use portwarden_model::{ObjectRef, names::WORKLOAD_LABEL};
use portwarden_workload::{Contents, Input, Namespace, Workload, decode};

use crate::Assumptions;

/// The data of a ConfigMap or Secret, as a pod would see it.
pub fn contents(object: &Object) -> Contents {
    let root = object.root();
    let (encoded, plain) =
        if object.kind() == "Secret" { ("data", "stringData") } else { ("binaryData", "data") };
    let entries = |field| {
        root.get(field)
            .entries()
            .map(|(key, value)| (key.to_owned(), value.as_text().unwrap_or_default()))
    };
    // What is not base64, such as an encrypted value, still counts when it changes.
    let decoded = entries(encoded).map(|(key, text)| {
        (
            key,
            STANDARD
                .decode(text.replace(['\r', '\n'], ""))
                .unwrap_or_else(|_| text.as_bytes().to_vec()),
        )
    });
    Contents {
        uid: root.get("metadata").get("uid").as_str().map(str::to_owned),
        data: decoded
            .chain(entries(plain).map(|(key, text)| (key, text.as_bytes().to_vec())))
            .collect(),
    }
}

/// What rendering looks up among some documents.
pub(crate) struct Inputs<'a> {
    /// By kind, namespace and name.
    present: HashMap<[&'a str; 3], &'a Object>,
    assumptions: &'a Assumptions,
    namespaces: HashMap<&'a str, Namespace>,
    /// Those that were asked for, and are neither.
    pub unknown: RefCell<BTreeSet<ObjectRef>>,
}

impl<'a> Inputs<'a> {
    pub fn among(objects: &[&'a Object], assumptions: &'a Assumptions) -> Self {
        let inputs = objects.iter().filter(|object| {
            object.group().is_empty() && matches!(object.kind(), "ConfigMap" | "Secret")
        });
        let entry = |object: &&'a Object| {
            let reference = object.reference();
            ([object.kind(), or_default(reference.namespace.as_deref()), &reference.name], *object)
        };
        Self {
            present: inputs.map(entry).collect(),
            assumptions,
            namespaces: namespaces(objects),
            unknown: RefCell::default(),
        }
    }

    pub fn namespace(&self, name: Option<&str>) -> Namespace {
        self.namespaces.get(or_default(name)).cloned().unwrap_or_default()
    }

    /// One that is not among the documents may well be in the cluster, so it stays unknown.
    pub fn of(&self, workload: &Workload) -> BTreeMap<Input, Option<Contents>> {
        let namespace = or_default(workload.metadata.namespace.as_deref());
        let found = |input| self.find(namespace, &input).map(|contents| (input, contents));
        workload.inputs().into_iter().filter_map(found).collect()
    }

    #[expect(clippy::option_option, reason = "as in the renderer's `Observed::inputs`")]
    pub fn find(&self, namespace: &str, input: &Input) -> Option<Option<Contents>> {
        if let Some(object) = self.present.get(&[input.kind.as_str(), namespace, &input.name]) {
            let mut contents = contents(object);
            contents.uid = contents.uid.or_else(|| self.assumptions.salt.clone());
            return Some(Some(contents));
        }
        let reference = ObjectRef::new(input.kind.as_str(), Some(namespace), &input.name);
        if self.assumptions.absent.contains(&reference) {
            return Some(None);
        }
        self.unknown.borrow_mut().insert(reference);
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
