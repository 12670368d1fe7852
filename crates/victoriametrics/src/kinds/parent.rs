//! The names of the kinds that run programs.

use strum::{IntoStaticStr, VariantArray};

use crate::{API_GROUP, config::Kind};

/// A kind that runs programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, IntoStaticStr, VariantArray)]
#[expect(missing_docs, reason = "each is named after its kind")]
pub enum ParentKind {
    VLAgent,
    VLCluster,
    VLSingle,
    VMAgent,
    VMAlert,
    VMAlertmanager,
    VMAuth,
    VMCluster,
    VMSingle,
    VTCluster,
    VTSingle,
}

impl ParentKind {
    /// All of them.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// The object's `kind`.
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// Its API version within the group.
    pub fn version(self) -> &'static str {
        if self.as_str().starts_with("VM") { "v1beta1" } else { "v1" }
    }

    /// The kind of an object, if it is one of these.
    pub fn of(api_version: &str, kind: &str) -> Option<Self> {
        let version = api_version.split_once('/');
        Self::named(kind).filter(|kind| version == Some((API_GROUP, kind.version())))
    }

    pub(crate) fn named(kind: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|known| known.as_str() == kind)
    }

    /// The fields of its spec that each hold one program. None, if it runs only one.
    pub(crate) fn parts(self) -> &'static [&'static str] {
        match self {
            Self::VMCluster => &["vmstorage", "vmselect", "vminsert"],
            Self::VLCluster => &["vlstorage", "vlselect", "vlinsert"],
            Self::VTCluster => &["storage", "select", "insert"],
            _ => &[],
        }
    }

    /// Whether it has selectors for that kind.
    pub fn selects(self, child: Kind) -> bool {
        match child.selector_prefix() {
            "rule" => self == Self::VMAlert,
            "user" => self == Self::VMAuth,
            "config" => self == Self::VMAlertmanager,
            _ => matches!(self, Self::VMAgent | Self::VMSingle),
        }
    }
}
