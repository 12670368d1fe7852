//! The kinds as a product.

mod balancer;
mod catalogue;
mod children;
mod expand;
mod inputs;
mod kept_claim;
mod kinds;
mod ledger;
mod logins;
mod lower;
mod pins;
mod status;
mod vitals;

use std::{sync::LazyLock, time::Duration};

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use portwarden_model::ObjectRef;
use portwarden_plan::{Halt, Observed, Owner, Progress, Record, Wait, Write, all};
use portwarden_product::{
    Documents, Expansion, Fallback, Lowered, Outcome, Part, Product, Report, Table,
};
use serde_json::Value;

use self::{
    catalogue::{Catalogue, Judgement},
    lower::Details,
    status::{Running, Standing},
};
use crate::{ParentKind, custom_resource_definitions, discovery_rules};

const NAME: &str = "victoriametrics";
/// Until a controller of upstream's has our label, no watch shows its progress.
const WHILE_ROLLING: Duration = Duration::from_secs(10);

/// Its entry in the list of products.
pub static TABLE: LazyLock<Table> = LazyLock::new(|| Table {
    name: NAME,
    kinds: kinds::all(),
    rules: &[],
    part: Some(Part {
        help: "Run the kinds of the VictoriaMetrics operator, in its place",
        controller: NAME,
        is_native: false,
        definitions: custom_resource_definitions,
        grants: discovery_rules(),
        predecessor: Some(&kinds::UPSTREAM),
        variable_prefix: Some("VM_"),
    }),
    chart: None,
    new: |assumptions| Box::new(Catalogue::new(assumptions)),
});

impl Product for Catalogue {
    fn expand(&self, documents: &Documents, expansion: &mut Expansion) {
        if documents.assumptions.taken_over.contains(NAME) {
            expand::render(documents, &self.defaults, expansion);
        } else {
            expand::predict(documents, expansion);
        }
    }

    fn see(&mut self, object: &ObjectRef, json: Option<&Value>) -> Vec<ObjectRef> {
        // Upstream's finalizer may keep a deleted object for ever. A deleted user must be shut out all the same.
        self.set(object, json.filter(|json| json["metadata"]["deletionTimestamp"].is_null()))
    }

    fn lower(&self, owner: &Owner, record: &Record, observed: Observed) -> Result<Lowered, Halt> {
        match ParentKind::named(&owner.id.kind) {
            Some(kind) if owner.json["spec"]["paused"] != true => {
                lower::lower(self, kind, owner, record, observed)
            }
            _ => Err(Halt::Paused),
        }
    }

    fn fallback(&self, resource: &Value) -> Fallback {
        let parts = resource["kind"].as_str().and_then(ParentKind::named).map(ParentKind::parts);
        if let Some(parts @ [_, ..]) = parts {
            // Its components cannot be scaled without their lists of nodes, so there is no last resort.
            let counts = parts.iter().map(|part| format!("/{part}/replicaCount")).collect();
            return Fallback { counts, ..Fallback::default() };
        }
        let spec = &resource["spec"];
        Fallback {
            counts: vec!["/replicaCount".to_owned(), "/shardCount".to_owned()],
            replicas: spec["replicaCount"].as_i64().filter(|_| spec["hpa"].is_null()),
            unset: kept_claim::to_unset(resource),
        }
    }

    fn report(
        &mut self,
        owner: &Owner,
        outcome: &Outcome,
        observed: Observed,
    ) -> Result<Report, Halt> {
        let mut writes = kept_claim::release(owner, observed.api)?;
        let publish = |standing| status::writes(owner, standing, outcome.record, observed.api.now);
        let details =
            outcome.applied.and_then(|applied| applied.details.as_ref()?.downcast_ref::<Details>());
        let Some((applied, details)) = outcome.applied.zip(details) else {
            let (logins, judgement) = logins::update(self, owner, observed)?;
            self.record_stopped(&owner.id, judgement);
            writes.extend(publish(outcome.refusal.map_or(Standing::Paused, Standing::Refused)));
            writes.extend(logins);
            return Ok(Report { writes, ..Report::default() });
        };
        let mut running = running(owner, applied, details, outcome, observed)?;
        // While an earlier spec runs, its selectors count, and those are not the resource's.
        let judgement = Judgement::new(&details.verdicts, running.is_loaded());
        self.record(owner, details.revision, judgement, outcome.refusal.is_none());
        if let Some((config, why)) = running.config.as_mut().zip(details.own_rejection.as_ref()) {
            let message =
                format!("its own part of the config stays as the program last accepted it: {why}");
            config.wait = Some(Wait::new("ConfigRejected", message));
        }
        writes.extend(publish(
            outcome.refusal.map_or(Standing::Running(&running), Standing::Refused),
        ));
        let recheck = running.progress.is_rolling.then_some(WHILE_ROLLING);
        Ok(Report { writes, progress: running.progress.clone(), is_ready: None, recheck })
    }

    fn input_statuses(&self, now: Timestamp) -> Vec<Write> {
        children::statuses(self, now)
    }
}

fn running(
    owner: &Owner,
    applied: &Lowered,
    details: &Details,
    outcome: &Outcome,
    observed: Observed,
) -> Result<Running, Halt> {
    let names: Vec<_> = applied.units.iter().map(|unit| unit.workload.name_any()).collect();
    let each = all(applied.units.iter().map(|unit| observed.progress(owner, &unit.workload)))?;
    let workloads: Vec<_> = names.iter().map(|name| owner.id.sibling("Workload", name)).collect();
    let mut progress = Progress::together(names.into_iter().zip(each));
    progress.wait = progress.wait.or_else(|| outcome.deferred.cloned());
    // Only the shards of one program have a config, and they share it.
    let config = applied.units.iter().find_map(|unit| unit.config.as_ref());
    Ok(Running {
        progress,
        config: config.map(|config| observed.watched.config_spread(config, &workloads)),
        remarks: details.remarks.clone(),
        parts: applied.units.len(),
    })
}
