//! Whole reconciles against a list of objects. The real API server's part is in the end-to-end tests.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use kube::api::DynamicObject;
use portwarden_engine::{Cluster, Config};
use portwarden_plan::{Child, Request, Snapshot, Watched, conditions, controller_of};
use portwarden_product::{Assumptions, Documents, Expansion, workload};
use serde_json::json;

use super::*;

/// Stores what is applied, and runs no pod.
struct World {
    objects: BTreeMap<ObjectRef, Value>,
    watched: Watched,
    queue: Queue,
    cluster: Cluster,
    product: Box<dyn Product>,
    seconds: i64,
}

impl World {
    fn new() -> Self {
        Self::with((workload::TABLE.new)(&Assumptions::default()))
    }

    fn with(product: Box<dyn Product>) -> Self {
        let (objects, watched, queue) = Default::default();
        let cluster = Cluster::new(std::sync::Arc::default(), Assumptions::default());
        Self { objects, watched, queue, cluster, product, seconds: 0 }
    }

    /// Creates a `Workload`, or changes its spec.
    fn set(&mut self, name: &str, spec: Value) {
        self.seconds += 1;
        let metadata = json!({"namespace": "ns", "name": name, "uid": name, "generation": 0});
        let new = json!({"apiVersion": "portwarden.dev/v1alpha1", "kind": "Workload", "metadata": metadata, "born": self.seconds});
        let resource = self.objects.entry(id(name)).or_insert(new);
        let generation = resource["metadata"]["generation"].as_i64().unwrap() + 1;
        (resource["spec"], resource["metadata"]["generation"]) = (spec, json!(generation));
        let born = Timestamp::from_second(resource["born"].as_i64().unwrap()).unwrap();
        self.queue.seen(&id(name), born, generation);
    }

    /// The writes in words, or `None` if the resource must wait.
    fn reconcile(&mut self, name: &str) -> Option<Vec<String>> {
        self.seconds += 1;
        let mut json = self.objects[&id(name)].clone();
        json.as_object_mut().unwrap().remove("born");
        let (owner, config) = (Owner::new(&json, None), Config::default());
        let record = self.observe(|world, api| {
            Record::read(Observed { api, watched: &world.watched }, &owner)
        })?;
        let mut planner = Planner::new(&owner, record);
        let plan = self.observe(|world, api| {
            let (product, observed) =
                (world.product.as_ref(), Observed { api, watched: &world.watched });
            let around = Surroundings {
                product,
                observed,
                cluster: &world.cluster,
                config: &config,
                has_rollouts: true,
            };
            planner.plan(around, &mut world.queue)
        })?;
        self.queue.grant(&owner.id, &plan.claims);
        self.queue.lost(&owner.id, plan.dependencies.clone());
        self.cluster.hold(&owner.id, plan.claims.clone());
        plan.writes.iter().for_each(|write| self.write(write));
        let digest = self.observe(|_, api| Record::digest_in(api, &owner))?;
        self.watched.recorded.extend(digest.map(|digest| (owner.id.clone(), digest)));
        let report = self.observe(|world, api| {
            report(world.product.as_mut(), &owner, &plan, Observed { api, watched: &world.watched })
        })?;
        report.writes.iter().for_each(|write| self.write(write));
        self.queue.judged(&owner.id, owner.generation().unwrap());
        self.queue.unreserve(&owner.id);
        Some(plan.writes.iter().chain(&report.writes).map(Write::to_string).collect())
    }

    fn observe<T>(
        &mut self,
        mut plan: impl FnMut(&mut Self, &Snapshot) -> Result<T, Halt>,
    ) -> Option<T> {
        let mut snapshot = Snapshot::default();
        snapshot.now = Timestamp::from_second(self.seconds).unwrap();
        loop {
            match plan(self, &snapshot) {
                Ok(result) => return Some(result),
                Err(Halt::Postponed) => return None,
                Err(halt) => assert!(matches!(halt, Halt::Pending), "{halt:?}"),
            }
            for request in snapshot.take_requests() {
                let found = match &request {
                    Request::Get(object) => self.objects.get(object).cloned(),
                    Request::DryRun(Write { action: Action::Apply(json), .. }, _) => {
                        Some(json.clone())
                    }
                    _ => None,
                };
                let found = found.map(|json| serde_json::from_value(json).unwrap());
                snapshot.answer(request, Ok(found.into_iter().collect()));
            }
        }
    }

    fn write(&mut self, Write { object, action, .. }: &Write) {
        match action {
            Action::Apply(json) => self.store(object, json.clone()),
            Action::ApplyStatus(status) => {
                self.objects.get_mut(object).unwrap()["status"] = status.clone();
            }
            Action::Delete => _ = self.remove(object),
            _ => {}
        }
    }

    fn store(&mut self, object: &ObjectRef, mut json: Value) {
        json["metadata"]["uid"] = json!(object.to_string());
        let live: DynamicObject = serde_json::from_value(json.clone()).unwrap();
        if let Some(owner) = controller_of(&live.metadata).filter(|_| object.kind != "Secret") {
            let child = Child { uid: object.to_string(), owner_uid: Some(owner.uid.clone()) };
            self.watched.children.set(object, Some((id(&owner.name), child)));
        }
        self.cluster.put(&json);
        self.objects.insert(object.clone(), json);
    }

    /// Returns the resources that this wakes.
    fn remove(&mut self, object: &ObjectRef) -> Vec<ObjectRef> {
        self.objects.remove(object);
        self.watched.forget(object);
        let touched = self.cluster.remove(object);
        self.queue.reopen(&touched)
    }

    /// The reason of its `Accepted` condition.
    fn verdict(&self, name: &str) -> String {
        let all = conditions::in_status(&self.objects[&id(name)]["status"]);
        conditions::find(&all, conditions::ACCEPTED).unwrap().reason.clone()
    }

    fn deployment(&self, name: &str) -> &Value {
        &self.objects[&id(name).with_kind("Deployment")]["spec"]
    }
}

fn id(name: &str) -> ObjectRef {
    ObjectRef::new("Workload", Some("ns"), name)
}

/// A spec that listens on a port of its node.
fn on_port(port: u16) -> Value {
    let pod = json!({"hostNetwork": true, "containers": [{"name": "web", "image": "web"}]});
    json!({"listeners": [{"name": "http", "address": format!(":{port}")}], "template": {"spec": pod}})
}

fn daemon_on(port: u16) -> Value {
    let mut spec = on_port(port);
    spec["mode"] = json!("DaemonSet");
    spec
}

const NOTHING: Option<Vec<String>> = Some(Vec::new());

#[test]
fn a_resource_is_written_once_and_time_alone_changes_nothing() {
    let mut world = World::new();
    world.set("web", on_port(80));
    let writes = world.reconcile("web").unwrap();
    let position = |write: &str| writes.iter().position(|made| made == write).unwrap();
    assert!(position("created Deployment web") < position("created Secret workload-web.accepted"));
    assert_eq!(writes.last().unwrap(), "updated the status of Workload web");
    assert_eq!(world.reconcile("web"), NOTHING);
}

#[test]
fn a_name_that_is_taken_refuses_everything_and_is_told_once() {
    let mut world = World::new();
    let stranger = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "namespace": "ns"}});
    world.store(&id("web").with_kind("Deployment"), stranger);
    world.set("web", on_port(80));
    let told = ["updated the status of Workload web", "posted NameTaken on Workload web"];
    assert_eq!(world.reconcile("web").unwrap(), told);
    assert_eq!(world.reconcile("web"), NOTHING);
}

#[test]
fn a_refused_spec_leaves_the_accepted_one_running_and_still_scales_it() {
    let mut world = World::new();
    world.set("web", on_port(80));
    world.reconcile("web");
    let template = world.deployment("web")["template"].clone();
    world
        .set("web", json!({"replicas": 3, "listeners": [{"name": "http", "address": "nonsense"}]}));
    world.remove(&id("web").with_kind("Deployment"));
    world.reconcile("web");
    assert_ne!(world.verdict("web"), "Applied");
    assert_eq!(world.deployment("web")["template"], template);
    assert_eq!(world.deployment("web")["replicas"], 3);
}

#[test]
fn the_older_claim_wins_and_only_its_end_wakes_the_loser() {
    let mut world = World::new();
    for (name, port) in [("old", 80), ("new", 80), ("other", 81)] {
        world.set(name, daemon_on(port));
    }
    assert_eq!(world.reconcile("new"), None);
    for name in ["old", "new", "other"] {
        world.reconcile(name).unwrap();
    }
    assert_eq!([world.verdict("old"), world.verdict("new")], ["Applied", "HostPortConflict"]);

    assert_eq!(world.remove(&id("other").with_kind("DaemonSet")), []);
    world.cluster.release(&id("old"));
    assert_eq!(world.remove(&id("old").with_kind("DaemonSet")), [id("new")]);
    world.reconcile("new");
    assert_eq!(world.verdict("new"), "Applied");
}

/// A product whose spec may be a list of `Workload` specs, which roll in order.
struct Stack(Box<dyn Product>);

impl Product for Stack {
    fn expand(&self, documents: &Documents, expansion: &mut Expansion) {
        self.0.expand(documents, expansion);
    }

    fn lower(&self, owner: &Owner, record: &Record, observed: Observed) -> Result<Lowered, Halt> {
        let mut lowered = Lowered::default();
        for (index, spec) in owner.json["spec"].as_array().into_iter().flatten().enumerate() {
            let mut unit = owner.json.clone();
            (unit["spec"], unit["metadata"]["name"]) =
                (spec.clone(), json!(format!("{}-{index}", owner.id.name)));
            lowered.units.extend(self.0.lower(&Owner::new(&unit, None), record, observed)?.units);
        }
        Ok(lowered)
    }
}

#[test]
fn a_port_is_held_while_the_update_that_takes_it_waits_for_its_turn() {
    let mut world = World::with(Box::new(Stack((workload::TABLE.new)(&Assumptions::default()))));
    world.set("stack", json!([daemon_on(80), daemon_on(81)]));
    world.reconcile("stack");
    world.set("stack", json!([daemon_on(90), daemon_on(91)]));
    let writes = world.reconcile("stack").unwrap();
    let updates = |name| writes.contains(&format!("updated DaemonSet {name}"));
    assert!(updates("stack-0") && !updates("stack-1"), "{writes:?}");

    world.set("rival", json!([daemon_on(91)]));
    assert_eq!(world.reconcile("rival"), NOTHING);
    world.set("rival", json!([daemon_on(92)]));
    assert!(world.reconcile("rival").unwrap().contains(&"created DaemonSet rival-0".to_owned()));
}
