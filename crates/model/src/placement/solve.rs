//! Finds labels that meet requirements. Labels are independent, so each key is solved alone.

use super::labels::Labels;
use super::selector::{Operator, Requirement, Selector};

/// How many sets of requirements [`implies`] may try.
const BUDGET: u32 = 2_000;

/// A requirement that must hold, or must not.
#[derive(Clone, Copy)]
pub(super) struct Literal<'a> {
    requirement: &'a Requirement,
    holds: bool,
}

impl<'a> Literal<'a> {
    pub(super) fn all(selector: &'a Selector) -> impl Iterator<Item = Self> {
        selector.0.iter().map(|requirement| Self { requirement, holds: true })
    }

    fn accepts(self, value: Option<&str>) -> bool {
        self.requirement.operator.accepts(value) == self.holds
    }
}

/// The fewest labels that meet every literal.
pub(super) fn witness(literals: &[Literal<'_>]) -> Option<Labels> {
    let mut sorted = literals.to_vec();
    sorted.sort_by_key(|literal| &literal.requirement.key);
    let mut labels = Vec::new();
    for group in sorted.chunk_by(|a, b| a.requirement.key == b.requirement.key) {
        if !group.iter().all(|literal| literal.accepts(None)) {
            labels.push((group.first()?.requirement.key.as_str(), value_for(group)?));
        }
    }
    Some(labels.into_iter().collect())
}

/// Tries one value from each class that the literals can tell apart.
fn value_for(literals: &[Literal<'_>]) -> Option<String> {
    let operators = || literals.iter().map(|literal| &literal.requirement.operator);
    let named = || {
        operators().flat_map(|operator| match operator {
            Operator::In(values) | Operator::NotIn(values) => values.as_slice(),
            _ => &[],
        })
    };
    // A leading zero makes another label value of the same number.
    let unnamed = |mut value: String| {
        while named().any(|other| *other == value) {
            value.insert(usize::from(value.starts_with('-')), '0');
        }
        value
    };
    let near_bounds = operators().flat_map(|operator| match *operator {
        Operator::Gt(bound) => vec![bound.saturating_add(1), bound],
        Operator::Lt(bound) => vec![bound.saturating_sub(1), bound],
        _ => Vec::new(),
    });
    let others = near_bounds.map(|n| n.to_string()).chain([String::new(), "other".to_owned()]);
    let fits = |value: &str| literals.iter().all(|literal| literal.accepts(Some(value)));
    named().map(ToString::to_string).chain(others.map(unnamed)).find(|value| fits(value))
}

/// Whether all labels that match `term` match one of `alternatives`.
pub(super) fn implies(term: &Selector, alternatives: &[Selector]) -> bool {
    let mut budget = BUDGET;
    !escapes(&mut Literal::all(term).collect(), alternatives, &mut budget)
}

/// Whether some labels meet `literals` and break a requirement of every alternative.
fn escapes<'a>(
    literals: &mut Vec<Literal<'a>>,
    alternatives: &'a [Selector],
    budget: &mut u32,
) -> bool {
    let Some(left) = budget.checked_sub(1) else { return true };
    *budget = left;
    if witness(literals).is_none() {
        return false;
    }
    let Some((first, rest)) = alternatives.split_first() else { return true };
    first.0.iter().any(|requirement| {
        literals.push(Literal { requirement, holds: false });
        let escaped = escapes(literals, rest, budget);
        literals.pop();
        escaped
    })
}
