use super::{
    labels::Labels,
    selector::{Requirement, Selector},
    solve::{self, Literal},
    taint::{Taint, Toleration},
};

/// The pseudo-label that holds a node's name, for `nodeName` and `matchFields`. It is no valid label key.
pub const NODE_NAME: &str = "(name)";

/// A node as the scheduler sees it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    /// Its labels, with its name under [`NODE_NAME`].
    pub labels: Labels,
    /// Its taints.
    pub taints: Vec<Taint>,
}

/// Where the scheduler may put a pod.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Placement {
    /// A node must match one of these. With none, no node does.
    pub terms: Vec<Selector>,
    /// The taints that do not keep the pod away.
    pub tolerations: Vec<Toleration>,
}

/// Every untainted node.
impl Default for Placement {
    fn default() -> Self {
        Self { terms: vec![Selector::default()], tolerations: Vec::new() }
    }
}

impl Placement {
    /// Whether the pod may land on this node.
    pub fn admits(&self, node: &Node) -> bool {
        self.selects(&node.labels) && node.taints.iter().all(|taint| self.tolerates(taint))
    }

    /// Whether a node with these labels matches, taints aside.
    pub fn selects(&self, labels: &Labels) -> bool {
        self.terms.iter().any(|term| term.matches(labels))
    }

    /// Whether the pod tolerates this taint.
    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.tolerations.iter().any(|toleration| toleration.tolerates(taint))
    }

    /// Whether any labels at all would match.
    pub fn is_satisfiable(&self) -> bool {
        self.terms
            .iter()
            .any(|term| solve::witness(&Literal::all(term).collect::<Vec<_>>()).is_some())
    }

    /// The labels of a node that both would select, if there can be one.
    pub fn overlap(&self, other: &Self) -> Option<Labels> {
        self.terms.iter().find_map(|ours| {
            other.terms.iter().find_map(|theirs| {
                solve::witness(&Literal::all(ours).chain(Literal::all(theirs)).collect::<Vec<_>>())
            })
        })
    }

    /// Whether this selects every possible node that `other` selects, taints aside.
    ///
    /// The question is hard in general; for terms too tangled to decide quickly the answer is no.
    pub fn covers(&self, other: &Self) -> bool {
        other.terms.iter().all(|term| solve::implies(term, &self.terms))
    }

    /// Narrows each term that is silent about the label `key` to nodes where it is `value`.
    #[must_use]
    pub fn assuming(mut self, key: &str, value: &str) -> Self {
        for Selector(term) in &mut self.terms {
            if term.iter().all(|requirement| requirement.key != key) {
                term.push(Requirement::equals(key, value));
            }
        }
        self
    }
}
