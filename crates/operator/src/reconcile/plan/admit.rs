//! Puts what a resource renders before the one judge.

use portwarden_engine::{Change, Cluster, Config, Dependencies, describe};
use portwarden_model::names::ROLLOUT_LABEL;
use portwarden_plan::{Observed, Owner, Refusal};
use portwarden_product::Product;
use portwarden_workload::RenderedObject;

/// All that the plan for a spec depends on, besides the resource.
#[derive(Clone, Copy)]
pub(in crate::reconcile) struct Surroundings<'a> {
    pub product: &'a dyn Product,
    pub observed: Observed<'a>,
    pub cluster: &'a Cluster,
    pub config: &'a Config,
    /// Whether the operator runs its rollouts part.
    pub has_rollouts: bool,
}

impl Surroundings<'_> {
    pub(super) fn check_strategy(self, objects: &[&RenderedObject]) -> Result<(), Refusal> {
        let is_rolled_by_us =
            |object: &&RenderedObject| object.json["metadata"]["labels"][ROLLOUT_LABEL].is_string();
        if self.has_rollouts || !objects.iter().any(is_rolled_by_us) {
            return Ok(());
        }
        let message = "the operator runs without its rollouts part; install that, or set the strategy to RollingUpdate where the kind has one";
        Err(Refusal::new("RolloutsAreOff", message.to_owned()))
    }
}

/// Turns verdicts into refusals, and remembers what could lift those.
pub(super) struct Judge<'a> {
    pub around: Surroundings<'a>,
    pub dependencies: Vec<Dependencies>,
}

impl Judge<'_> {
    /// The warnings about a change, or its refusal.
    pub fn admit(&mut self, owner: &Owner, change: &Change) -> Result<Vec<String>, Refusal> {
        let verdict = self.around.cluster.judge(change);
        // Nobody knows who reads a status, so it names nothing in other namespaces.
        let line = |finding| describe(finding, Some(owner.namespace()));
        let Some(first) = verdict.blocking().next() else {
            return Ok(verdict.warnings().map(line).collect());
        };
        self.dependencies.push(verdict.dependencies().clone());
        let lines: Vec<_> = verdict.blocking().map(line).collect();
        Err(Refusal::by_rule(first.rule, lines.join("\n")))
    }

    /// Adds all that is wrong with the node ports of a spec that could not be rendered.
    pub fn with_node_port_faults(&mut self, owner: &Owner, mut refusal: Refusal) -> Refusal {
        if !refusal.services.is_empty() {
            let Surroundings { observed, config, .. } = self.around;
            let own = observed.watched.children.of(&owner.id).map(|(child, _)| child.clone());
            let change =
                Change::of_resource(owner.json, &refusal.services, &[], own.collect(), config);
            if let Err(further) = self.admit(owner, &change.node_ports_only()) {
                refusal.message.extend(["\n", &further.message]);
            }
        }
        refusal
    }
}
