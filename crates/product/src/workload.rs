//! `Workload` as a product.

mod addresses;
mod expand;
mod status;

use std::sync::LazyLock;

use k8s_openapi::api::core::v1::Node;
use portwarden_model::ObjectRef;
use portwarden_plan::{
    ConfigSpread, Halt, Observed, Owner, Record, Refusal, all,
    conditions::{self, READY},
    contents,
};
use portwarden_workload::{
    Mode, Workload, WorkloadSpec, custom_resource_definition, node_port_claims, render,
};
use serde_json::{Value, json};

use self::addresses::Nodes;
use crate::{
    assumptions::Assumptions,
    documents::Documents,
    expansion::Expansion,
    kind::{Kind, Role},
    lowered::{Lowered, Unit},
    product::{Fallback, Outcome, Product, Report},
    table::{Part, Table},
};

/// Its entry in the list of products.
pub static TABLE: LazyLock<Table> = LazyLock::new(|| Table {
    name: "workloads",
    kinds: vec![
        Kind { is_custom: true, ..Kind::built_in::<Workload>(Role::Resource) },
        Kind::custom("monitoring.coreos.com", "v1", "PodMonitor", Role::Child),
        Kind::built_in::<Node>(Role::Input).cluster_scoped(),
    ],
    rules: portwarden_workload::RULES,
    part: Some(Part {
        help: "Run Workloads",
        controller: "workload",
        is_native: true,
        definitions: || vec![json!(custom_resource_definition())],
        grants: Vec::new(),
        predecessor: None,
        variable_prefix: None,
    }),
    chart: None,
    new: |assumptions| {
        Box::new(Workloads { assumptions: assumptions.clone(), nodes: Nodes::default() })
    },
});

struct Workloads {
    assumptions: Assumptions,
    nodes: Nodes,
}

impl Product for Workloads {
    fn expand(&self, documents: &Documents, expansion: &mut Expansion) {
        expand::all(documents, expansion);
    }

    fn see(&mut self, object: &ObjectRef, json: Option<&Value>) -> Vec<ObjectRef> {
        if object.kind == "Node" {
            return self.nodes.set(&object.name, json);
        }
        if json.is_none() {
            self.nodes.forget(object);
        }
        Vec::new()
    }

    fn lower(&self, owner: &Owner, _: &Record, observed: Observed) -> Result<Lowered, Halt> {
        let workload =
            Workload::from_json(owner.json).map_err(|faults| Refusal::of_faults(&faults))?;
        let wanted = workload.inputs();
        let inputs =
            all(wanted.iter().map(|input| observed.api.input(&input.within(owner.namespace()))));
        let (namespace, inputs) = (observed.api.namespace(owner.namespace())?, inputs?);
        let surroundings = portwarden_workload::Observed {
            inputs: wanted
                .into_iter()
                .zip(inputs.iter().map(|input| input.as_ref().map(contents)))
                .collect(),
            namespace,
            pod_monitors: observed.watched.defined_kinds.contains("PodMonitor"),
            sidecar_image: self.assumptions.sidecar_image.clone(),
            sidecar_pull_secrets: self.assumptions.sidecar_pull_secrets.clone(),
        };
        let rendered = render(&workload, &surroundings).map_err(|faults| {
            let services = node_port_claims(&workload, &surroundings).into_iter();
            Refusal {
                services: services.map(|service| service.json).collect(),
                ..Refusal::of_faults(&faults)
            }
        })?;
        Ok(Lowered {
            units: vec![Unit { workload, rendered, config: None }],
            inputs: inputs.into_iter().flatten().collect(),
            ..Lowered::default()
        })
    }

    fn fallback(&self, resource: &Value) -> Fallback {
        let spec = &resource["spec"];
        // A DaemonSet's `replicas` is only the default.
        if spec["mode"] == Mode::DaemonSet.kind() {
            return Fallback::default();
        }
        Fallback {
            counts: vec!["/replicas".to_owned()],
            replicas: spec["replicas"].as_i64(),
            unset: &[],
        }
    }

    fn report(
        &mut self,
        owner: &Owner,
        outcome: &Outcome,
        observed: Observed,
    ) -> Result<Report, Halt> {
        let unit = outcome.applied.and_then(|applied| applied.units.first());
        let workload = match unit {
            Some(unit) => unit.workload.clone(),
            None => last_applied(owner.json, outcome.record)?,
        };
        let config = config_spread(owner, &workload, observed)?;
        let mut progress = observed.progress(owner, &workload)?;
        let (mut writes, addresses) = self.nodes.tell(owner, &workload, observed)?;
        progress.wait = outcome.deferred.cloned().or(addresses::wait(progress.wait, &addresses));
        let now = observed.api.now;
        let next = status::next(&workload, outcome, &progress, config.as_ref(), addresses, now);
        let is_ready =
            conditions::find(&next.conditions, READY).map(|ready| ready.status == "True");
        writes.extend(status::writes(owner, workload.status.as_ref(), &next));
        Ok(Report { writes, progress, is_ready, recheck: None })
    }
}

/// The `Workload` whose pods to report on when no spec could be applied.
fn last_applied(json: &Value, record: &Record) -> kube::Result<Workload> {
    let mut json = json.clone();
    if let Some(accepted) = &record.accepted {
        json["spec"] = accepted.spec.clone();
    }
    Workload::from_json(&json).or_else(|_| {
        // Enough of one whose spec does not parse to say so in its status.
        let mut workload = Workload::new("", WorkloadSpec::default());
        workload.metadata =
            serde_json::from_value(json["metadata"].take()).map_err(kube::Error::SerdeError)?;
        workload.status = serde_json::from_value(json["status"].take()).unwrap_or_default();
        workload.spec.mode =
            serde_json::from_value(json["spec"]["mode"].take()).unwrap_or_default();
        Ok(workload)
    })
}

/// The reloaders go on even while the spec is refused.
fn config_spread(
    owner: &Owner,
    workload: &Workload,
    observed: Observed,
) -> Result<Option<ConfigSpread>, Halt> {
    let config = workload.spec.config.as_ref().filter(|config| config.reload.is_some());
    let Some(source) = config.and_then(portwarden_workload::Config::source) else {
        return Ok(None);
    };
    let config = observed.api.input(&source.within(owner.namespace()))?;
    let workloads = std::slice::from_ref(&owner.id);
    Ok(config.map(|config| observed.watched.config_spread(&contents(&config), workloads)))
}
