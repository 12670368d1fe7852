//! The names of the kinds that run programs.

use strum::{IntoStaticStr, VariantArray};

use crate::{API_VERSION, config::Kind};

/// A kind that runs programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, IntoStaticStr, VariantArray)]
#[expect(missing_docs, reason = "each is named after its kind")]
pub enum ParentKind {
    VMAgent,
    VMAlert,
    VMAlertmanager,
    VMAuth,
    VMCluster,
    VMSingle,
}

impl ParentKind {
    /// All of them.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// The object's `kind`.
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// The kind of an object, if it is one of these.
    pub fn of(api_version: &str, kind: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|known| known.as_str() == kind && api_version == API_VERSION)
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
