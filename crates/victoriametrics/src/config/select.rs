//! Which children a parent takes.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use portwarden_workload::Fault;

use super::{Child, Generated, Kind, Observed, Parent, assembly::Assembly, field::Field};

/// A parent's pair of selectors for some kinds.
pub(crate) struct Selection<'a> {
    pub kinds: &'a [Kind],
    /// What the names of the two fields start with: `rule` for `ruleSelector` and `ruleNamespaceSelector`.
    pub stem: &'a str,
    pub objects: Option<&'a LabelSelector>,
    pub namespaces: Option<&'a LabelSelector>,
}

impl Selection<'_> {
    /// No files, but a verdict on each child of these kinds, which we lack.
    pub fn only_named(
        self,
        all_by_default: bool,
        parent: &Parent,
        observed: &Observed,
    ) -> Result<Generated, Vec<Fault>> {
        let mut assembly = Assembly::new(parent, observed);
        for child in select(&[self], all_by_default, parent.namespace, observed)
            .map_err(|fault| vec![fault])?
        {
            assembly.child(child, |_, _| Ok(()));
        }
        Ok(assembly.generated)
    }
}

/// The selected children, oldest first: where two cannot both be had, the one that was there stays.
pub(super) fn select<'a>(
    selections: &[Selection],
    all_by_default: bool,
    home: &str,
    observed: &'a Observed,
) -> Result<Vec<&'a Child>, Fault> {
    let mut selected = Vec::new();
    for selection in selections {
        let parse = |selector: Option<&LabelSelector>, suffix| {
            let field = Field::spec().at(format_args!("{}{suffix}", selection.stem));
            selector.map(|selector| parse(selector, &field)).transpose()
        };
        let objects = parse(selection.objects, "Selector")?;
        let namespaces = parse(selection.namespaces, "NamespaceSelector")?;
        let in_reach = |namespace: &str| match (&namespaces, &objects) {
            (Some(selector), _) => matches_namespace(selector, namespace, observed),
            (None, Some(_)) => namespace == home,
            (None, None) => all_by_default,
        };
        selected.extend(observed.children.iter().map(|child| &**child).filter(|child| {
            selection.kinds.contains(&child.id.kind)
                && in_reach(&child.id.namespace)
                && objects.as_ref().is_none_or(|selector| selector.matches(&child.labels))
        }));
    }
    selected.sort_by_key(|child| (child.created.is_none(), &child.created, &child.id));
    Ok(selected)
}

pub(super) fn parse(selector: &LabelSelector, field: &Field) -> Result<Selector, Fault> {
    Selector::try_from(selector.clone()).map_err(|_| {
        field.at("matchExpressions").fault(
            "has an expression that is not valid",
            "use In or NotIn with values, or Exists or DoesNotExist",
        )
    })
}

fn matches_namespace(selector: &Selector, name: &str, observed: &Observed) -> bool {
    match observed.namespaces.get(name) {
        Some(labels) => selector.matches(labels),
        None => {
            selector.matches(&BTreeMap::from([("kubernetes.io/metadata.name".into(), name.into())]))
        }
    }
}
