//! The input of a config generator.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use portwarden_model::ObjectRef;
use portwarden_workload::Contents;

use super::{
    Child, Ledger, Parent,
    scope::{FilePolicy, Scope},
};
use crate::version::Version;

/// What is known of the cluster. It has no `Debug`, as the entropy gives away new passwords.
#[derive(Clone, Default)]
pub struct Observed {
    /// The children that a parent may select, in any order.
    pub children: Vec<Arc<Child>>,
    /// The labels of each namespace. One that is not listed has only the label of its name.
    pub namespaces: BTreeMap<String, BTreeMap<String, String>>,
    /// The Secrets and ConfigMaps that were looked up: `None` for one known not to exist.
    /// One that is not listed is unknown, as when rendering offline.
    pub inputs: BTreeMap<ObjectRef, Option<Contents>>,
    /// The URL of each component that a VMUser may refer to. Its kind is such as `VMSingle` or `VMCluster/vmselect`.
    pub backends: BTreeMap<ObjectRef, String>,
    /// Fresh random bytes, from which new passwords are derived. `None` offline.
    pub entropy: Option<[u8; 32]>,
    /// What the parent's program has made of the children so far. Blank offline.
    pub ledger: Ledger,
}

impl Observed {
    /// What an object in `namespace` may read of it.
    pub(super) fn scope<'a>(&'a self, parent: &'a Parent<'a>, namespace: &'a str) -> Scope<'a> {
        Scope {
            parent,
            inputs: &self.inputs,
            backends: &self.backends,
            entropy: self.entropy,
            namespace,
            version: Version::of_tag(parent.image_tag),
            files: FilePolicy::default(),
            wanted: BTreeSet::new(),
            assets: BTreeMap::new(),
            incomplete: false,
            token_fault: None,
            granted: BTreeSet::new(),
            access: Vec::new(),
            inline_bytes: 0,
        }
    }
}
