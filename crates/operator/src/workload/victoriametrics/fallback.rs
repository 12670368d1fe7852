//! What a refused resource falls back on.

use portwarden_victoriametrics::ParentKind;

use super::{UPSTREAM, kept_claim, lower::Lowered, lower_and_apply};
use crate::workload::{
    State,
    apply::{fallback, record::Record},
    owner::Owner,
    progress::Wait,
    refusal::Halt,
};

/// The fields that scale a resource of any kind.
const COUNTS: [&str; 5] = [
    "/replicaCount",
    "/shardCount",
    "/vmstorage/replicaCount",
    "/vmselect/replicaCount",
    "/vminsert/replicaCount",
];

/// Applies the last accepted spec. If that is refused too, it restores what it can and returns `None`.
pub(super) async fn apply(
    state: &State,
    kind: ParentKind,
    owner: &Owner<'_>,
    record: &mut Record,
) -> Result<Option<(Lowered, Option<Wait>)>, Halt> {
    for mut earlier in fallback::resources(record, owner.json, &COUNTS) {
        kept_claim::carry_over(owner.json, &mut earlier);
        state.memory().retain_inputs(&owner.id);
        let (observed, _) = state.victoriametrics.catalogue().observed(kind, &state.context);
        let earlier = Owner::new(&earlier, Some(&UPSTREAM));
        let outcome = lower_and_apply(state, kind, &earlier, observed, record).await;
        if let Ok(applied) = state.sift(&owner.id, outcome)? {
            return Ok(Some(applied));
        }
    }
    // A VMCluster has no such field, and its parts could not be scaled without their lists of nodes.
    let replicas = owner.json["spec"]["replicaCount"].as_i64();
    fallback::restore(state, owner, record, replicas.filter(|_| kind != ParentKind::VMCluster))
        .await?;
    Ok(None)
}
