//! Holds the solver and the index against trying every node of a small universe.

use std::{collections::BTreeSet, fmt::Debug};

use proptest::{collection::vec, option, prelude::*, sample::select};

use super::*;

const KEYS: &[&str] = &["a", "b"];
const NAMED: &[&str] = &["", "x", "1", "2"];
/// Every class of value that requirements over `NAMED` and the bounds 0 to 3 can tell apart.
const VALUES: &[&str] = &["", "x", "y", "-1", "0", "1", "01", "2", "02", "3", "4"];
const EFFECTS: &[&str] = &["NoSchedule", "NoExecute"];

fn universe() -> Vec<Labels> {
    let choices = || VALUES.iter().copied().map(Some).chain([None]);
    let labels = |a, b| {
        KEYS.iter()
            .zip([a, b])
            .filter_map(|(key, value): (_, Option<&str>)| Some((*key, value?)))
            .collect()
    };
    choices().flat_map(|a| choices().map(move |b| labels(a, b))).collect()
}

fn word<T: From<&'static str> + Debug>(words: &'static [&'static str]) -> impl Strategy<Value = T> {
    select(words).prop_map(T::from)
}

fn placement() -> impl Strategy<Value = Placement> {
    let operator = prop_oneof![
        vec(word(NAMED), 1..3).prop_map(Operator::In),
        vec(word(NAMED), 1..3).prop_map(Operator::NotIn),
        Just(Operator::Exists),
        Just(Operator::DoesNotExist),
        (0..4i64).prop_map(Operator::Gt),
        (0..4i64).prop_map(Operator::Lt),
    ];
    let requirement =
        (word(KEYS), operator).prop_map(|(key, operator)| Requirement { key, operator });
    let toleration = (option::of(word(KEYS)), option::of(word(KEYS)), option::of(word(EFFECTS)))
        .prop_map(|(key, value, effect)| Toleration { key, value, effect });
    (vec(vec(requirement, 0..3).prop_map(Selector), 0..4), vec(toleration, 0..3))
        .prop_map(|(terms, tolerations)| Placement { terms, tolerations })
}

fn node() -> impl Strategy<Value = Node> {
    let taint = (word(KEYS), word(KEYS), word(EFFECTS)).prop_map(|(key, value, effect)| Taint {
        key,
        value,
        effect,
    });
    (select(universe()), vec(taint, 0..3)).prop_map(|(labels, taints)| Node { labels, taints })
}

proptest! {
    #[test]
    fn overlap_has_a_witness_exactly_when_some_node_suits_both(a in placement(), b in placement()) {
        let suits = |labels: &Labels| a.selects(labels) && b.selects(labels);
        let witness = a.overlap(&b);
        prop_assert_eq!(witness.is_some(), universe().iter().any(suits));
        prop_assert!(witness.iter().all(suits));
        prop_assert_eq!(a.is_satisfiable(), universe().iter().any(|labels| a.selects(labels)));
    }

    #[test]
    fn covering_means_that_no_node_suits_only_the_other(a in placement(), b in placement()) {
        let expected = universe().iter().all(|labels| a.selects(labels) || !b.selects(labels));
        prop_assert_eq!(a.covers(&b), expected);
    }

    #[test]
    fn the_table_finds_the_nodes_that_admit_the_pod(pod in placement(), nodes in vec(node(), 0..150)) {
        let table = NodeTable::new(nodes.iter());
        let eligible = table.eligible(&pod);
        let expected: Vec<_> = (0..nodes.len()).filter(|&position| pod.admits(&nodes[position])).collect();
        prop_assert_eq!(eligible.len(), expected.len());
        let values: Option<BTreeSet<_>> = expected.iter().map(|&position| nodes[position].labels.get("a")).collect();
        prop_assert!(expected.is_empty() || table.count_values("a", &eligible) == values.map(|values| values.len()));
        prop_assert_eq!(eligible.iter().collect::<Vec<_>>(), expected);
    }
}
