//! A kind of object, and what a product does with it.

use kube::{
    Resource,
    api::{ApiResource, GroupVersionKind},
};

/// What a product does with the objects of a kind. Watches and RBAC follow from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// Reconciles them, and writes their status.
    Resource,
    /// Is shown them through [`Product::see`](crate::Product::see).
    Input,
    /// The same, and writes their status.
    InputWithStatus,
    /// Renders them, and deletes those that it no longer renders.
    Child,
    /// Renders them, and never deletes one: they hold data.
    Storage,
    /// Only finds faults in them. Another controller runs them.
    Foreign,
}

/// One row of a product's [`Table`](crate::Table).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Kind {
    /// Its group, version and names.
    pub api: ApiResource,
    /// Earlier versions with the same fields, which files may still name.
    pub earlier_versions: &'static [&'static str],
    /// What the product does with it.
    pub role: Role,
    /// Whether its objects have a namespace.
    pub is_namespaced: bool,
    /// Whether it comes from a CRD, which a cluster may lack.
    pub is_custom: bool,
    /// Whether the webhook judges it.
    pub is_validated: bool,
    /// A label selector, if only some of its objects matter.
    pub labels: Option<&'static str>,
}

impl Kind {
    /// A namespaced kind that every cluster has.
    pub fn built_in<K: Resource<DynamicType = ()>>(role: Role) -> Self {
        Self { is_custom: false, ..Self::new(ApiResource::erase::<K>(&()), role) }
    }

    /// A namespaced kind from a CRD, with a regular plural.
    pub fn custom(group: &str, version: &str, kind: &str, role: Role) -> Self {
        Self::new(ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind)), role)
    }

    fn new(api: ApiResource, role: Role) -> Self {
        let is_validated = matches!(role, Role::Resource | Role::Foreign);
        Self {
            api,
            earlier_versions: &[],
            role,
            is_namespaced: true,
            is_custom: true,
            is_validated,
            labels: None,
        }
    }

    /// The same for a kind that has no namespace.
    #[must_use]
    pub fn cluster_scoped(self) -> Self {
        Self { is_namespaced: false, ..self }
    }

    /// Whether an object of this type is one of them.
    pub fn matches(&self, api_version: &str, kind: &str) -> bool {
        let is_earlier =
            |(group, version)| group == self.api.group && self.earlier_versions.contains(&version);
        self.api.kind == kind
            && (self.api.api_version == api_version
                || api_version.split_once('/').is_some_and(is_earlier))
    }

    /// The name of its CRD.
    pub fn crd_name(&self) -> String {
        format!("{}.{}", self.api.plural, self.api.group)
    }

    /// Whether it is a CRD's kind that resources select, such as a scrape.
    pub fn is_selected(&self) -> bool {
        self.is_custom && matches!(self.role, Role::Input | Role::InputWithStatus)
    }
}
