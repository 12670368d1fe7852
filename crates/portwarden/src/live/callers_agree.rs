//! `check --cluster`, the webhook and the reconciler each build their own `Cluster` and `Change`. They must find the
//! same errors.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use portwarden_engine::{Assumptions, Change, Claims, Cluster, Config, Verdict, expand};
use portwarden_manifest::Object;
use portwarden_model::{Finding, ObjectRef, Rule, Severity};
use portwarden_operator::Review;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config as Cases, TestRng, TestRunner};
use proptest::{collection, option};
use serde_json::{Value, json};

use super::tests::{judge, live, object, owned, with_metadata};

const HOST_PORTS: &[u16] = &[7000, 7001];
const POOLS: &[&str] = &["a", "b"];

/// A controller with its Service and its ConfigMap, or a `Workload` that renders the first two.
#[derive(Clone, Debug)]
struct App {
    is_resource: bool,
    kind: &'static str,
    replicas: u8,
    nodes: Option<(&'static str, &'static str)>,
    port: u16,
    exposure: Exposure,
    node_port: Option<u16>,
    /// Its node and its port.
    old_pod: Option<(&'static str, u16)>,
    is_orphaned: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Exposure {
    HostPort,
    HostNetwork,
    /// On the host network, at the address in its ConfigMap.
    Configured,
}

fn app() -> impl Strategy<Value = App> {
    let nodes = select(&[("pool", "a"), ("pool", "b"), ("kubernetes.io/hostname", "node-0")][..]);
    let shape = (any::<bool>(), select(&["DaemonSet", "Deployment", "StatefulSet"][..]), 1..3_u8);
    let exposure = select(&[Exposure::HostPort, Exposure::HostNetwork, Exposure::Configured][..]);
    let ports = (select(HOST_PORTS), exposure, option::of(30000..30003_u16));
    let old_pod = (select(&["node-0", "node-1"][..]), select(HOST_PORTS));
    (shape, option::of(nodes), ports, option::of(old_pod), any::<bool>()).prop_map(
        |(
            (is_resource, kind, replicas),
            nodes,
            (port, exposure, node_port),
            old_pod,
            is_orphaned,
        )| App {
            is_resource,
            kind,
            replicas,
            nodes,
            port,
            exposure,
            node_port,
            old_pod,
            is_orphaned,
        },
    )
}

impl App {
    fn config_map(&self, name: &str) -> Value {
        placed(object(
            "v1",
            "ConfigMap",
            name,
            "data",
            json!({"address": format!(":{}", self.port)}),
        ))
    }

    /// What a user applies: the controller or the `Workload` first.
    fn manifests(&self, name: &str) -> Vec<Value> {
        let (address, port) =
            (json!({"configMapKeyRef": {"name": name, "key": "address"}}), self.port);
        let mut container = json!({"name": "main", "image": "example.com/shop:1"});
        let mut listener = json!({"name": "http", "address": format!(":{port}")});
        match self.exposure {
            Exposure::HostPort if self.is_resource => listener["hostPort"] = json!(port),
            Exposure::HostPort => {
                container["ports"] = json!([{"containerPort": 80, "hostPort": port}]);
            }
            Exposure::HostNetwork if self.is_resource => {}
            Exposure::HostNetwork => container["ports"] = json!([{"containerPort": port}]),
            Exposure::Configured if self.is_resource => {
                listener = json!({"name": "http", "addressFrom": address});
            }
            Exposure::Configured => {
                container["command"] = json!(["node_exporter", "--web.listen-address=$(ADDRESS)"]);
                container["env"] = json!([{"name": "ADDRESS", "valueFrom": address}]);
                container["ports"] = json!([{"name": "metrics", "containerPort": HOST_PORTS[0]}]);
            }
        }
        let nodes: Value = self.nodes.into_iter().collect();
        let pod = json!({"hostNetwork": self.exposure != Exposure::HostPort, "nodeSelector": nodes, "containers": [container]});
        let mut spec = json!({"template": {"metadata": {"labels": {"app": name}}, "spec": pod}});
        if self.kind != "DaemonSet" {
            spec["replicas"] = json!(self.replicas);
        }
        if self.is_resource {
            if let Some(node_port) = self.node_port {
                listener["external"] = json!({"type": "NodePort", "nodePort": node_port});
            }
            (spec["mode"], spec["listeners"]) = (json!(self.kind), json!([listener]));
            return vec![placed(object("portwarden.dev/v1alpha1", "Workload", name, "spec", spec))];
        }
        let service = self.node_port.map(|node_port| {
            let spec = json!({"type": "NodePort", "ports": [{"port": 80, "nodePort": node_port}]});
            object("v1", "Service", name, "spec", spec)
        });
        [object("apps/v1", self.kind, name, "spec", spec)]
            .into_iter()
            .chain(service)
            .map(placed)
            .collect()
    }

    /// All that it has in a cluster. A StatefulSet that orphaned its pod is missing.
    fn stored(&self, name: &str) -> Vec<Value> {
        let mut objects = self.manifests(name);
        objects.push(self.config_map(name));
        objects.extend(rendered(&objects).into_iter().map(|child| owned(child, "Workload", name)));
        assert!(objects.iter().any(|object| object["kind"] == self.kind), "{self:?} is refused");
        if self.orphan(name).is_some() {
            objects.retain(|object| object["kind"] != "StatefulSet");
        }
        objects.extend(self.orphan(name).or_else(|| Some(owned(self.pod(name)?, self.kind, name))));
        objects
    }

    fn pod(&self, name: &str) -> Option<Value> {
        let ((node, port), name) = (self.old_pod?, format!("{name}-0"));
        let ports = json!([{"containerPort": 80, "hostPort": port}]);
        let spec = json!({"nodeName": node, "containers": [{"name": "main", "image": "a", "ports": ports}]});
        let labels =
            json!({"controller-revision-hash": "1", "statefulset.kubernetes.io/pod-name": name});
        Some(with_metadata(placed(object("v1", "Pod", &name, "spec", spec)), "labels", labels))
    }

    fn orphan(&self, name: &str) -> Option<Value> {
        self.pod(name).filter(|_| self.is_orphaned && self.kind == "StatefulSet")
    }
}

fn placed(object: Value) -> Value {
    with_metadata(object, "namespace", json!("ns"))
}

fn reference(object: &Value) -> ObjectRef {
    Object::from_json(object).reference().clone()
}

fn rendered(objects: &[Value]) -> Vec<Value> {
    expand(&objects.iter().map(Object::from_json).collect::<Vec<_>>(), &Assumptions::default())
        .rendered
}

fn children<'a>(stored: &'a [Value], resource: &'a Value) -> impl Iterator<Item = &'a Value> {
    stored.iter().filter(|object| {
        let owner = &object["metadata"]["ownerReferences"][0];
        owner["kind"] == "Workload" && owner["name"] == resource["metadata"]["name"]
    })
}

/// The objects of a cluster whose apps are called `app-0` and so on.
fn cluster_of(pools: &[&str], apps: &[App]) -> Vec<Value> {
    let node = |(index, pool)| {
        let node = object("v1", "Node", &format!("node-{index}"), "spec", json!({}));
        with_metadata(node, "labels", json!({"pool": pool}))
    };
    let apps = apps.iter().enumerate().flat_map(|(index, app)| app.stored(&format!("app-{index}")));
    pools.iter().enumerate().map(node).chain(apps).collect()
}

fn watched(stored: &[Value]) -> Cluster {
    let assumptions = Assumptions { inputs_may_follow: true, ..Assumptions::default() };
    let mut cluster = Cluster::new(Arc::default(), assumptions);
    for object in stored {
        cluster.put(object);
    }
    cluster
}

type Errors = BTreeSet<(Rule, BTreeSet<ObjectRef>, i64)>;

fn errors(findings: &[Finding]) -> Errors {
    let mut errors = Errors::new();
    for error in findings.iter().filter(|finding| finding.severity == Severity::Error) {
        let objects: BTreeSet<_> =
            error.locations.iter().map(|place| place.object.clone()).collect();
        errors.extend(error.ports.iter().map(|port| (error.rule, objects.clone(), *port)));
    }
    errors
}

fn by_the_webhook(stored: &[Value], new: &Value) -> Errors {
    let old = stored.iter().find(|old| reference(old) == reference(new));
    let request = json!({
        "uid": "1", "operation": "UPDATE", "namespace": "ns", "userInfo": {}, "object": new, "oldObject": old,
        "kind": {"group": "", "version": "v1", "kind": new["kind"]},
        "resource": {"group": "", "version": "v1", "resource": "any"},
    });
    let review =
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
    let verdict = Review::parse(review.to_string().as_bytes()).unwrap().judge(&watched(stored));
    verdict.map(|verdict| errors(&verdict.findings)).unwrap_or_default()
}

/// The leader's cluster, in which every stored `Workload` holds its ports, and its change for `resource`.
fn reconciling(stored: &[Value], resource: &Value, config_map: &Value) -> (Cluster, Change) {
    let (mut cluster, config) = (watched(stored), Config::default());
    for admitted in stored.iter().filter(|object| object["kind"] == "Workload") {
        cluster.hold(&reference(admitted), Claims::of(children(stored, admitted), &config));
    }
    cluster.put(config_map);
    let objects = rendered(&[resource.clone(), config_map.clone()]);
    let mut removed: Vec<_> = children(stored, resource).map(reference).collect();
    removed.retain(|child| objects.iter().all(|object| reference(object) != *child));
    let inputs = [Object::from_json(config_map)];
    (cluster, Change::of_resource(resource, &objects, &inputs, removed, &config))
}

fn runner() -> TestRunner {
    let cases = Cases { cases: 500, failure_persistence: None, ..Cases::default() };
    let rng = TestRng::deterministic_rng(cases.rng_algorithm);
    TestRunner::new_with_rng(cases, rng)
}

fn cluster() -> impl Strategy<Value = (Vec<&'static str>, Vec<App>)> {
    (collection::vec(select(POOLS), 0..4), collection::vec(app(), 1..5))
}

#[test]
fn all_callers_find_the_same_errors() {
    let seen = RefCell::new(BTreeSet::new());
    let outcome = runner().run(&(cluster(), app(), 0..4), |((pools, mut apps), new, edit)| {
        // With its controller missing, an edit would be more work for the reconciler than it is for the others.
        apps[0].is_orphaned = false;
        let (mut stored, old) = (cluster_of(&pools, &apps), &apps[0]);
        let updated = App {
            is_resource: old.is_resource,
            kind: if old.is_resource { new.kind } else { old.kind },
            ..new.clone()
        };
        // The changed object, and the app's own controller or `Workload` and its ConfigMap after the change.
        let (changed, main, config_map) = match edit {
            0 => {
                (new.config_map("app-0"), old.manifests("app-0").remove(0), new.config_map("app-0"))
            }
            1 => (
                updated.manifests("app-0").remove(0),
                updated.manifests("app-0").remove(0),
                old.config_map("app-0"),
            ),
            _ => {
                stored.extend(new.orphan("new").into_iter().chain([new.config_map("new")]));
                let mut manifests = new.manifests("new");
                let changed = if edit == 2 {
                    manifests[0].clone()
                } else {
                    manifests[manifests.len() - 1].clone()
                };
                (changed, manifests.remove(0), new.config_map("new"))
            }
        };
        let by_check = errors(&judge(std::slice::from_ref(&changed), &live(&stored)).reported);
        prop_assert_eq!(&by_check, &by_the_webhook(&stored, &changed), "check and the webhook");
        if main["kind"] == "Workload" {
            let (cluster, change) = reconciling(&stored, &main, &config_map);
            prop_assert_eq!(
                &by_check,
                &errors(&cluster.judge(&change).findings),
                "check and the reconciler"
            );
        }
        for (rule, objects, _) in by_check {
            let kinds = objects.iter().map(|object| object.kind.clone());
            seen.borrow_mut()
                .extend(kinds.chain([rule.to_string(), format!("changed {}", changed["kind"])]));
        }
        Ok(())
    });
    outcome.unwrap();
    for word in [
        "host-port-conflict",
        "node-port-conflict",
        "Pod",
        r#"changed "Workload""#,
        r#"changed "ConfigMap""#,
    ] {
        assert!(seen.borrow().contains(word), "no case had an error with {word}");
    }
}

#[test]
fn every_update_that_lifts_a_refusal_says_that_it_may() {
    let lifts = RefCell::new(0);
    let outcome = runner().run(&(cluster(), cluster(), app()), |((pools, apps), later, new)| {
        let (stored, new) = (cluster_of(&pools, &apps), App { is_resource: true, ..new });
        let (mut cluster, change) =
            reconciling(&stored, &new.manifests("new")[0], &new.config_map("new"));
        let blocks = |verdict: &Verdict| verdict.blocking().next().is_some();
        let puts = cluster_of(&later.0, &later.1).into_iter().map(|object| (object, true));
        for (object, is_put) in puts.chain(stored.into_iter().map(|object| (object, false))) {
            let before = cluster.judge(&change);
            let mut touched =
                if is_put { cluster.put(&object) } else { cluster.remove(&reference(&object)) };
            touched.merge(cluster.release(&reference(&object)));
            if blocks(&before) && !blocks(&cluster.judge(&change)) {
                prop_assert!(touched.may_lift(before.dependencies()), "{}", object);
                *lifts.borrow_mut() += 1;
            }
        }
        Ok(())
    });
    outcome.unwrap();
    assert!(lifts.take() > 50);
}
