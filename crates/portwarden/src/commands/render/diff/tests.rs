use portwarden_engine::{Assumptions, Config};
use portwarden_manifest::Object;
use serde_json::{Value, json};

use super::effects;
use crate::live::{Judgement, Live};

fn object(api_version: &str, kind: &str, spec: &Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": "ns", "name": "db"}, "spec": spec})
}

fn controller(kind: &str) -> Value {
    let api_version = match kind {
        "Rollout" => "argoproj.io/v1alpha1",
        "DeploymentConfig" => "apps.openshift.io/v1",
        "Job" => "batch/v1",
        _ => "apps/v1",
    };
    let pod = json!({"containers": [{"name": "db", "image": "db:1"}]});
    let template = json!({"metadata": {"labels": {"app": "db"}}, "spec": pod});
    object(api_version, kind, &json!({"replicas": 5, "template": template}))
}

/// With these values at these paths, whose steps are parted by spaces.
fn with(object: &Value, changes: &[(&str, Value)]) -> Value {
    let mut object = object.clone();
    for (path, value) in changes {
        let field = path.split(' ').fold(&mut object, |node, step| match step.parse::<usize>() {
            Ok(index) => &mut node[index],
            Err(_) => &mut node[step],
        });
        *field = value.clone();
    }
    object
}

/// As stored, with five pods of which so many are up to date.
fn running(object: &Value, updated: u8) -> Value {
    let status = json!({"replicas": 5, "updatedReplicas": updated, "currentNumberScheduled": 5, "updatedNumberScheduled": updated});
    with(object, &[("metadata uid", json!("1")), ("status", status)])
}

fn new_image() -> (&'static str, Value) {
    ("spec template spec containers 0 image", json!("db:2"))
}

/// How many pods restart, and all that is said.
fn diff(cluster: &[Value], file: &Value) -> (usize, String) {
    let (mut live, config) = (Live::default(), Config::default());
    (live.objects, live.is_under_files) = (cluster.iter().map(Object::from_json).collect(), true);
    let judged =
        Judgement::of(&[&Object::from_json(file)], &live, &config, &Assumptions::default());
    let effects = effects(&live, &judged.overlay.unwrap(), &judged.facts, &config.settings);
    let words = effects.values().flat_map(|effect| {
        effect.moves.iter().map(|change| change.text.clone()).chain(effect.pods.lines.clone())
    });
    let words =
        words.collect::<Vec<_>>().join("; ").replace(", for a change of containers[db].image", "");
    (effects.values().map(|effect| effect.pods.restarted).sum(), words)
}

#[test]
fn the_kind_the_strategy_and_the_replicas_decide_how_many_restart() {
    let on_delete = || ("spec updateStrategy type", json!("OnDelete"));
    let ours = || ("metadata labels portwarden.dev/rollout", json!("db"));
    let held = || ("metadata annotations portwarden.dev/paused", json!("true"));
    let on_deletion = "updates 5 pods only when they are deleted";
    let once_resumed = "restarts 5 pods once it is resumed";
    for (kind, mut changes, restarted, words) in [
        ("StatefulSet", vec![("spec replicas", json!(3))], 3, "restarts 3 pods; stops 2 pods"),
        ("Deployment", vec![("spec replicas", json!(0))], 0, "restarts 0 pods; stops 5 pods"),
        (
            "StatefulSet",
            vec![("spec ordinals start", json!(2))],
            3,
            "restarts 3 pods; starts 2 pods; stops 2 pods",
        ),
        (
            "StatefulSet",
            vec![("spec updateStrategy rollingUpdate partition", json!(4))],
            1,
            "restarts 1 pod",
        ),
        ("StatefulSet", vec![on_delete()], 0, on_deletion),
        ("StatefulSet", vec![on_delete(), ours()], 5, "restarts 5 pods"),
        ("StatefulSet", vec![on_delete(), ours(), held()], 0, once_resumed),
        ("DaemonSet", vec![on_delete(), ours()], 0, on_deletion),
        ("Deployment", vec![held()], 5, "restarts 5 pods"),
        ("Deployment", vec![("spec paused", json!(true))], 0, once_resumed),
        ("ReplicaSet", vec![], 0, on_deletion),
        ("Rollout", vec![], 5, "restarts 5 pods"),
        ("DeploymentConfig", vec![], 5, "restarts 5 pods"),
        (
            "DeploymentConfig",
            vec![("spec triggers", json!([]))],
            0,
            "restarts 5 pods at its next rollout",
        ),
        ("Job", vec![], 0, "must be deleted and recreated"),
        (
            "Job",
            vec![("metadata annotations helm.sh/hook", json!("pre-upgrade"))],
            0,
            "starts 1 pod",
        ),
    ] {
        changes.push(new_image());
        let (old, new) = (running(&controller(kind), 5), with(&controller(kind), &changes));
        assert_eq!(diff(&[old], &new), (restarted, words.to_owned()), "{kind} {changes:?}");
    }
    assert_eq!(diff(&[], &controller("Rollout")).1, "starts 5 pods");
    assert_eq!(diff(&[], &controller("Job")).1, "starts 1 pod");
}

#[test]
fn a_held_rollout_goes_on_without_a_new_template() {
    let partition = |at| {
        with(
            &controller("StatefulSet"),
            &[("spec updateStrategy rollingUpdate partition", json!(at))],
        )
    };
    let halfway = [running(&partition(4), 1)];
    assert_eq!(diff(&halfway, &partition(4)), (0, String::new()));
    assert_eq!(diff(&halfway, &partition(1)), (3, "restarts 3 pods, for an earlier change".into()));
    assert_eq!(diff(&[running(&partition(4), 5)], &partition(0)).0, 0);
    assert_eq!(diff(&halfway, &with(&partition(0), &[new_image()])).1, "restarts up to 5 pods");

    let web = controller("Deployment");
    let paused = running(&with(&web, &[("spec paused", json!(true))]), 0);
    assert_eq!(diff(std::slice::from_ref(&paused), &web).0, 5);
    let by_kubectl =
        json!([{"manager": "kubectl-rollout", "fieldsV1": {"f:spec": {"f:paused": {}}}}]);
    assert_eq!(diff(&[with(&paused, &[("metadata managedFields", by_kubectl)])], &web).0, 0);
}

#[test]
fn a_rollout_restarts_for_the_deployment_whose_template_it_takes() {
    let lender = with(&controller("Deployment"), &[("spec replicas", json!(0))]);
    let spec = json!({"replicas": 5, "workloadRef": {"kind": "Deployment", "name": "db"}});
    let rollout = running(&object("argoproj.io/v1alpha1", "Rollout", &spec), 5);
    assert_eq!(diff(&[lender.clone(), rollout], &with(&lender, &[new_image()])).0, 5);
}

#[test]
fn a_node_port_stays_with_its_ports_name_or_number() {
    let service =
        |kind, port: Value| object("v1", "Service", &json!({"type": kind, "ports": [port]}));
    let live = [service("NodePort", json!({"name": "a", "port": 80, "nodePort": 30080}))];
    for (port, words) in [
        (json!({"name": "a", "port": 80, "nodePort": 0}), ""),
        (json!({"name": "b", "port": 80}), ""),
        (
            json!({"name": "b", "port": 80, "nodePort": null}),
            "port a closes at 80/TCP with node port 30080; port b opens at 80/TCP with a new node port",
        ),
        (
            json!({"name": "a", "port": 81}),
            "port a moves from 80/TCP with node port 30080 to 81/TCP with node port 30080",
        ),
        (
            json!({"name": "b", "port": 81}),
            "port a closes at 80/TCP with node port 30080; port b opens at 81/TCP with a new node port",
        ),
    ] {
        assert_eq!(diff(&live, &service("NodePort", port)).1, words);
    }
    let [inner, outer] = ["ClusterIP", "NodePort"].map(|kind| service(kind, json!({"port": 80})));
    assert_eq!(
        diff(&[inner], &outer).1,
        "its port moves from 80/TCP to 80/TCP with a new node port"
    );
}

#[test]
fn writing_down_what_repair_does_already_still_restarts() {
    let exporter = |declared| {
        let ports = json!([{"name": "metrics", "containerPort": declared}]);
        let container = json!({"name": "db", "image": "prom/node-exporter:v1.5.0", "args": ["--web.listen-address=:81"], "ports": ports});
        with(
            &controller("DaemonSet"),
            &[("spec template spec", json!({"hostNetwork": true, "containers": [container]}))],
        )
    };
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "ns", "labels": {"portwarden.dev/repair": "true"}}});
    let found = diff(&[namespace, running(&exporter(80), 5)], &exporter(81));
    assert_eq!(found, (5, "restarts 5 pods, for a change of containers[db].ports".into()));
}
