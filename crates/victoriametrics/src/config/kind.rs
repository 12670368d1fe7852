//! The kinds that a parent selects, and the names of their objects.

use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use portwarden_model::ObjectRef;
use strum::{EnumString, IntoStaticStr, VariantArray};

use crate::API_GROUP;

/// The kinds of [`Child`](super::Child).
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[expect(missing_docs, reason = "each is named after its Kubernetes kind")]
pub enum Kind {
    ServiceMonitor,
    PodMonitor,
    PrometheusRule,
    VMServiceScrape,
    VMPodScrape,
    VMNodeScrape,
    VMStaticScrape,
    VMProbe,
    VMRule,
    VMUser,
    VMScrapeConfig,
    VMAlertmanagerConfig,
    Probe,
    ScrapeConfig,
    AlertmanagerConfig,
}

impl Kind {
    /// Every kind.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// The object's `kind`.
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// What the names of a parent's selectors for it start with: `rule` for `ruleSelector`.
    pub(crate) fn selector_prefix(self) -> &'static str {
        match self {
            Self::VMServiceScrape | Self::ServiceMonitor => "serviceScrape",
            Self::VMPodScrape | Self::PodMonitor => "podScrape",
            Self::VMNodeScrape => "nodeScrape",
            Self::VMStaticScrape => "staticScrape",
            Self::VMProbe | Self::Probe => "probe",
            Self::VMScrapeConfig | Self::ScrapeConfig => "scrapeConfig",
            Self::VMRule | Self::PrometheusRule => "rule",
            Self::VMUser => "user",
            Self::VMAlertmanagerConfig | Self::AlertmanagerConfig => "config",
        }
    }

    pub(super) fn is_prometheus(self) -> bool {
        !self.as_str().starts_with("VM")
    }

    /// Its API group.
    pub fn group(self) -> &'static str {
        if self.is_prometheus() { "monitoring.coreos.com" } else { API_GROUP }
    }

    /// Its API version within the group.
    pub fn version(self) -> &'static str {
        match self {
            Self::ScrapeConfig | Self::AlertmanagerConfig => "v1alpha1",
            _ if self.is_prometheus() => "v1",
            _ => "v1beta1",
        }
    }

    /// Whether Portwarden provides its CRD.
    pub(crate) fn has_own_definition(self) -> bool {
        !self.is_prometheus()
    }
}

/// Names a [`Child`](super::Child).
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ChildId {
    /// Its kind.
    pub kind: Kind,
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl ChildId {
    /// The same name, as findings give it.
    pub fn reference(&self) -> ObjectRef {
        ObjectRef::new(self.kind.as_str(), Some(&self.namespace), &self.name)
    }

    pub(super) fn owner_reference(&self, uid: &str) -> OwnerReference {
        OwnerReference {
            api_version: format!("{}/{}", self.kind.group(), self.kind.version()),
            kind: self.kind.as_str().to_owned(),
            name: self.name.clone(),
            uid: uid.to_owned(),
            controller: Some(true),
            block_owner_deletion: None,
        }
    }
}

impl fmt::Display for ChildId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind.as_str(), self.namespace, self.name)
    }
}
