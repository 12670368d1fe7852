//! What a generator is told.

use std::{collections::BTreeMap, fmt, sync::Arc};

use portwarden_workload::{Contents, Input};

use super::{Child, Ledger};

/// The object whose program will read the files.
#[derive(Clone, Copy, Debug)]
pub struct Parent<'a> {
    /// Its namespace.
    pub namespace: &'a str,
    /// Its name.
    pub name: &'a str,
    /// The tag of the program's image. One that is no version may be any release.
    pub image_tag: &'a str,
    /// The directory in which the program finds the files.
    pub directory: &'a str,
    /// Where the program has the volumes that its spec mounts.
    pub mount_paths: &'a [&'a str],
}

impl<'a> Parent<'a> {
    /// One for a task that names no file.
    pub fn without_files(namespace: &'a str, name: &'a str, image_tag: &'a str) -> Self {
        Self { namespace, name, image_tag, directory: "", mount_paths: &[] }
    }
}

/// What is known of the cluster.
#[derive(Clone, Default)]
pub struct Observed {
    /// The children that a parent may select, in any order.
    pub children: Vec<Arc<Child>>,
    /// The labels of each namespace. One that is not listed has only the label of its name.
    pub namespaces: BTreeMap<String, BTreeMap<String, String>>,
    /// The Secrets and ConfigMaps that were looked up: `None` for one known not to exist.
    /// One that is not listed is unknown, as when rendering offline.
    pub inputs: BTreeMap<Lookup, Option<Contents>>,
    /// The URL of each component that a VMUser may refer to.
    pub backends: BTreeMap<Backend, String>,
    /// Fresh random bytes, from which new passwords are derived. `None` offline.
    pub entropy: Option<[u8; 32]>,
    /// What the parent's program has made of the children so far. Blank offline.
    pub ledger: Ledger,
}

/// Leaves out the entropy, which gives away the new passwords.
impl fmt::Debug for Observed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut observed = f.debug_struct("Observed");
        observed
            .field("children", &self.children)
            .field("inputs", &self.inputs)
            .finish_non_exhaustive()
    }
}

/// A Secret or ConfigMap of some namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lookup {
    /// Its namespace.
    pub namespace: String,
    /// Its kind and name.
    pub input: Input,
}

/// A component as a VMUser's `crd` names it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Backend {
    /// Such as `VMSingle` or `VMCluster/vmselect`.
    pub kind: String,
    /// The namespace of the object.
    pub namespace: String,
    /// The name of the object.
    pub name: String,
}
