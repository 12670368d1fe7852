//! One reconcile: observe, plan and write, first for the spec and then for the status.

use std::{sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use k8s_openapi::jiff::Timestamp;
use kube::{ResourceExt, runtime::controller::Action};
use portwarden_engine::{Claims, products};
use portwarden_model::ObjectRef;
use portwarden_plan::{Halt, Observed, Owner, Record, Snapshot, Write};
use portwarden_product::{Kind, Part, Product, Table};
use serde_json::json;
use tracing::Instrument;

use super::{
    api,
    memory::Memory,
    plan::{self, Plan, Planner, Surroundings},
    queue::Queue,
    state::{State, Stored, ready_labels},
};
use crate::{kinds, parts};

/// Watches drive everything; this only bounds the harm of a missed event.
const RESYNC: Duration = Duration::from_mins(30);
/// Likewise, for a resource that waits for its turn.
const TURN_TIMEOUT: Duration = Duration::from_secs(5);
const LAST_RETRY: Duration = Duration::from_mins(1);
const RETRIES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(250))
    .with_max_delay(LAST_RETRY)
    .with_max_times(10);

pub(super) async fn reconcile(
    kind: &'static Kind,
    stored: Arc<Stored>,
    state: Arc<State>,
) -> kube::Result<Action> {
    // A verdict on half a cluster could give away a port that is held.
    state.watches.wait().await;
    state.context.watches.wait().await;
    let Some((table, part)) = products::parts().find(|(table, _)| table.kinds.contains(kind))
    else {
        return Ok(Action::await_change());
    };
    let resource = reference(kind, &stored);
    let span = tracing::info_span!(parent: None, "reconcile", %resource);
    let pass = Box::pin(pass(&state, table, part, &resource)).instrument(span);
    let outcome = state.context.metrics.measure(part.controller, pass).await;
    state.update(|memory| memory.queue.unreserve(&resource));
    outcome
}

pub(super) fn retry(kind: &Kind, stored: &Stored, error: &kube::Error, state: &State) -> Action {
    let resource = reference(kind, stored);
    let (failures, next) = state.memory().queue.failed(&resource);
    state.update(|_| next);
    tracing::warn!(parent: None, %resource, %error, failures, "the reconcile failed and will be retried");
    let delay = RETRIES.build().zip(1..).find(|(_, attempt)| *attempt == failures);
    Action::requeue(delay.map_or(LAST_RETRY, |(delay, _)| delay))
}

fn reference(kind: &Kind, stored: &Stored) -> ObjectRef {
    ObjectRef::new(&kind.api.kind, stored.metadata.namespace.as_deref(), &stored.name_any())
}

async fn pass(
    state: &State,
    table: &'static Table,
    part: &Part,
    resource: &ObjectRef,
) -> kube::Result<Action> {
    let live = kinds::api(&state.context.client, resource)?.get_opt(&resource.name).await?;
    // Its watch is about to show that, and cleans up after it.
    let Some(live) = live.filter(|live| live.metadata.deletion_timestamp.is_none()) else {
        return Ok(Action::await_change());
    };
    let json = json!(live);
    let owner = Owner::new(&json, part.predecessor);
    let mut pass = Pass { state, table, owner: &owner, snapshot: snapshot(state, resource) };
    match pass.run().await {
        Ok(recheck) => {
            state.update(|memory| {
                memory.queue.judged(resource, owner.generation().unwrap_or_default())
            });
            Ok(Action::requeue(recheck.unwrap_or(RESYNC)))
        }
        Err(Halt::Failed(error)) => Err(error),
        Err(_) => Ok(Action::requeue(TURN_TIMEOUT)),
    }
}

fn snapshot(state: &State, resource: &ObjectRef) -> Snapshot {
    let (memory, mut snapshot, mut entropy) = (state.memory(), Snapshot::default(), [0; 32]);
    snapshot.now = Timestamp::now();
    snapshot.entropy = getrandom::fill(&mut entropy).ok().map(|()| entropy);
    snapshot.keeps_failing = memory.queue.keeps_failing(resource);
    snapshot.previous_inputs = memory.inputs.of(resource);
    snapshot
}

struct Pass<'a> {
    state: &'a State,
    table: &'static Table,
    owner: &'a Owner<'a>,
    snapshot: Snapshot,
}

impl Pass<'_> {
    /// Returns how soon to look again, if no watch would tell.
    async fn run(&mut self) -> Result<Option<Duration>, Halt> {
        let (state, table, owner) = (self.state, self.table, self.owner);
        let record = self.observe(|observed, _, _| Record::read(observed, owner)).await?;
        if state.memory().queue.is_unrestored(&owner.id) {
            self.hold(Claims::of(record.objects(), &state.context.config()));
        }

        let mut planner = Planner::new(owner, record);
        let (config, has_rollouts) =
            (state.context.config(), state.context.args.has(parts::Part::Rollouts));
        let mut plan = self
            .observe(|observed, product, queue| {
                let (cluster, config) = (&state.context.cluster(), &config);
                let around = Surroundings { product, observed, cluster, config, has_rollouts };
                planner.plan(around, queue)
            })
            .await?;
        // Nothing is awaited between the verdict and this, so no other claim can come in between.
        self.hold(std::mem::take(&mut plan.claims));
        state.memory().queue.lost(&owner.id, std::mem::take(&mut plan.dependencies));
        self.write(&plan.writes).await?;
        self.trust_record(&plan).await?;

        let report = self
            .observe(|observed, product, _| plan::report(product, owner, &plan, observed))
            .await?;
        if table.kinds.iter().any(Kind::is_selected) {
            state.input_statuses.notify_one();
        }
        if let Some(is_ready) = report.is_ready {
            state.ready.get_or_create(&ready_labels(&owner.id)).set(is_ready.into());
        }
        self.write(&report.writes).await?;
        let mut memory = state.memory();
        memory.inputs.set(&owner.id, self.snapshot.inputs());
        if !report.progress.is_rolling {
            memory.watched.forget_failed_creates(&owner.id);
        }
        Ok(report.recheck)
    }

    /// Runs `plan` until it has all that it asks for.
    async fn observe<T>(
        &mut self,
        mut plan: impl FnMut(Observed, &mut dyn Product, &mut Queue) -> Result<T, Halt>,
    ) -> Result<T, Halt> {
        loop {
            {
                let Memory { queue, watched, inputs, products } = &mut *self.state.memory();
                let product = products.get_mut(self.table.name).ok_or(Halt::Postponed)?;
                match plan(Observed { api: &self.snapshot, watched }, product.as_mut(), queue) {
                    Err(Halt::Pending) => {}
                    outcome => return outcome,
                }
                // Before reading, so that no change falls between the read and the watch.
                inputs.add(&self.owner.id, self.snapshot.inputs());
            }
            api::fetch(&self.state.context.client, &mut self.snapshot).await?;
        }
    }

    fn hold(&self, claims: Claims) {
        let id = &self.owner.id;
        // One that was deleted meanwhile has been cleaned up after.
        if self.state.memory().queue.contains(id) {
            self.state.update(|memory| memory.queue.grant(id, &claims));
            self.state.context.update_cluster(|cluster| cluster.hold(id, claims));
        }
    }

    /// The status will vouch for the record that was just saved. Until it does, the memory must.
    async fn trust_record(&mut self, plan: &Plan) -> Result<(), Halt> {
        let owner = self.owner;
        if plan.is_recorded() {
            let digest =
                self.observe(|observed, _, _| Record::digest_in(observed.api, owner)).await?;
            let recorded = digest.map(|digest| (owner.id.clone(), digest));
            self.state.memory().watched.recorded.extend(recorded);
        } else if plan.unsaved.is_some() {
            self.state.memory().watched.recorded.remove(&owner.id);
        }
        Ok(())
    }

    async fn write(&mut self, writes: &[Write]) -> kube::Result<()> {
        for write in writes {
            let result = api::perform(&self.state.context, write).await?;
            if write.action == portwarden_plan::Action::Delete {
                self.state.memory().watched.forget(&write.object);
            }
            self.snapshot.written(&write.object, result);
        }
        Ok(())
    }
}
