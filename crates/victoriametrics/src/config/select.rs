//! Which children a parent selects.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};

use super::{
    Kind,
    field::{Field, Result},
};

type Labels = BTreeMap<String, String>;

/// A [prefix](Kind::selector_prefix), and the parent's fields `PREFIXSelector` and `PREFIXNamespaceSelector`.
pub(crate) type SelectorFields<'a> =
    (&'static str, &'a Option<LabelSelector>, &'a Option<LabelSelector>);

/// All the selectors of one parent. The default selects nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selectors {
    parent_namespace: String,
    all_by_default: bool,
    /// The selectors for objects and for namespaces, by prefix.
    pairs: BTreeMap<&'static str, (Option<Selector>, Option<Selector>)>,
}

impl Selectors {
    pub(super) fn parse(
        fields: &[SelectorFields],
        all_by_default: bool,
        parent_namespace: &str,
    ) -> Result<Self> {
        let mut pairs = BTreeMap::new();
        for &(prefix, objects, namespaces) in fields {
            let [objects, namespaces] =
                [(objects, ""), (namespaces, "Namespace")].map(|(selector, infix)| {
                    let field = Field::spec().at(format!("{prefix}{infix}Selector"));
                    selector.as_ref().map(|selector| parse(selector, &field)).transpose()
                });
            pairs.insert(prefix, (objects?, namespaces?));
        }
        Ok(Self { parent_namespace: parent_namespace.to_owned(), all_by_default, pairs })
    }

    /// Selects every object of these kinds.
    pub(crate) fn all_of(kinds: impl Iterator<Item = Kind>) -> Self {
        let pairs = kinds.map(|kind| (kind.selector_prefix(), (None, None))).collect();
        Self { all_by_default: true, pairs, ..Self::default() }
    }

    /// Whether the parent selects such a child. A namespace whose labels are unknown has only that of its name.
    pub fn matches(
        &self,
        kind: Kind,
        namespace: &str,
        labels: &Labels,
        namespace_labels: Option<&Labels>,
    ) -> bool {
        let Some((objects, namespaces)) = self.pairs.get(kind.selector_prefix()) else {
            return false;
        };
        let namespace_matches = match (namespaces, namespace_labels) {
            (Some(selector), Some(labels)) => selector.matches(labels),
            (Some(selector), None) => {
                selector.matches(&[("kubernetes.io/metadata.name".into(), namespace.into())].into())
            }
            (None, _) if objects.is_some() => namespace == self.parent_namespace,
            (None, _) => self.all_by_default,
        };
        namespace_matches && objects.as_ref().is_none_or(|selector| selector.matches(labels))
    }
}

pub(super) fn parse(selector: &LabelSelector, field: &Field) -> Result<Selector> {
    Selector::try_from(selector.clone()).map_err(|_| {
        let help = "use In or NotIn with values, or Exists or DoesNotExist";
        field.at("matchExpressions").fault("has an expression that is not valid", help)
    })
}
