//! `render --diff --cluster`, compared with what the operator then does.

use portwarden_e2e::{Run, Test};
use serde_json::json;

use super::{Ended, run_in};
use crate::fixtures::{
    config_map, document, host_agent, http_with, of, ready, secret, web, web_container,
};
use crate::webhook::{agent, declaring};

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn the_diff_predicts_moves_restarts_and_refusals() {
    let t = Test::start();
    let address = |port: u16| config_map("ports", &json!({"http": format!("0.0.0.0:{port}")}));
    let from = json!({"address": null, "addressFrom": {"configMapKeyRef": {"name": "ports", "key": "http"}}, "service": {}});
    let container = web_container(
        json!({"envFrom": [{"secretRef": {"name": "login"}}], "resources": {"requests": {"cpu": "0.01"}}}),
    );
    let workload = web(
        "web",
        json!({"replicas": 2, "listeners": [http_with(from)], "template": {"spec": {"containers": [container]}}}),
    );
    let login = |password| secret("login", &json!({"PASSWORD": password}));
    let all = address(8080) + &login("hunter2") + &workload;
    let diff = |yaml: &str| Ended::of(run_in(&t, "render --diff --cluster -").input(yaml));

    diff(&workload).expect(1, &["ConfigMap ports", "is refused"]);
    diff(&all).expect(0, &["Deployment web: starts 2 pods", "port http opens at 8080/TCP"]);
    t.apply(&all);
    let pods = ready(&t, "web", 2);
    for same in [&all, &workload] {
        assert_eq!(diff(same).stdout, "The change moves 0 ports and restarts 0 pods.\n");
    }
    let rotated = diff(&login("hunter3")).expect(0, &["moves 0 ports and restarts 2 pods"]);
    assert!(!format!("{rotated:?}").contains("hunter"));
    let rendered = Ended::of(run_in(&t, "render --cluster -").input(&workload));
    rendered.expect(0, &["containerPort: 8080"]);

    let port = t.port();
    t.apply(&agent("holder", declaring(&[port])));
    diff(&host_agent("web", port))
        .expect(1, &["error[host-port-conflict]", "restarts 0 pods (1 resource refused)"]);
    diff(&host_agent("holder", t.port())).expect(1, &["does not belong to Workload holder"]);
    diff(&host_agent("web", t.port()))
        .expect(0, &["Deployment web: stops 2 pods", "a pod on each of its nodes"]);

    diff(&address(9090)).expect(
        0,
        &[
            "Deployment web: port http moves from 8080/TCP to 9090/TCP",
            "Service web: port http moves from 8080/TCP (target http) to 9090/TCP",
            "for a change of containers[web].env, containers[web].ports",
            "moves 2 ports and restarts 2 pods.",
        ],
    );
    t.apply(&address(9090));
    t.replaced_pods(&of("web"), 2, &pods);

    let unsized_workload = workload.replace("\"replicas\":2,", "");
    diff(&unsized_workload).expect(0, &["Deployment web: stops 1 pod"]);
    let scale = || {
        t.kubectl(["scale", "workload/web", "--replicas=3"]).read();
        t.until("deployment/web", "is scaled", |seen| seen["spec"]["replicas"] == 3);
    };
    // kubectl removes what it applied the last time, even if another has set it since.
    scale();
    diff(&unsized_workload).expect(0, &["Deployment web: stops 2 pods"]);
    t.apply(&unsized_workload);
    t.until("deployment/web", "is scaled down", |seen| seen["spec"]["replicas"] == 1);
    scale();
    assert_eq!(diff(&unsized_workload).stdout, "The change moves 0 ports and restarts 0 pods.\n");
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn the_diff_knows_what_an_apply_leaves_in_place() {
    let t = Test::start();
    let manifests = |name: &str, node_port: Option<u16>| {
        let mut port = json!({"name": name, "port": 80});
        if let Some(number) = node_port {
            port["nodePort"] = json!(number);
        }
        let spec = json!({"spec": {"type": "NodePort", "ports": [port]}});
        agent("agent", json!({})) + &document("v1", "Service", "web", spec)
    };
    t.apply(&manifests("http", None));
    t.kubectl(["set", "env", "daemonset/agent", "DEBUG=1"]).read();
    t.kubectl(["rollout", "restart", "daemonset/agent"]).read();
    let state = || {
        let node_port = t.get("service/web")["spec"]["ports"][0]["nodePort"].clone();
        (t.get("daemonset/agent")["metadata"]["generation"].clone(), node_port)
    };
    let before = state();
    for same in [manifests("renamed", None), manifests("renamed", Some(0))] {
        let diff = run_in(&t, "render --diff --cluster -").input(&same).read();
        assert_eq!(diff, "The change moves 0 ports and restarts 0 pods.\n");
        t.apply(&same);
        assert_eq!(state(), before);
    }
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn the_diff_covers_victoriametrics_kinds() {
    let t = Test::start();
    let resource = |kind, spec| {
        document("operator.victoriametrics.com/v1beta1", kind, "main", json!({"spec": spec}))
    };
    let agent = |port: &str| {
        resource(
            "VMAgent",
            json!({
                "port": port, "remoteWrite": [{"url": "http://store:8428/api/v1/write"}], "staticScrapeSelector": {},
                // Its pod need not run.
                "nodeSelector": {"example.test/never": "true"},
            }),
        )
    };
    t.apply(&agent("8429"));
    t.until("deployment/vmagent-main", "has a pod", |seen| seen["status"]["replicas"] == 1);
    let diff = |yaml: &str| Ended::of(run_in(&t, "render --diff --cluster -").input(yaml));
    let scrape = resource("VMStaticScrape", json!({"targetEndpoints": [{"targets": ["db:9100"]}]}));
    for harmless in [agent("8429"), scrape] {
        diff(&harmless).expect(0, &["moves 0 ports and restarts 0 pods"]);
    }
    diff(&agent("9429"))
        .expect(0, &["VMAgent/", "moves from 8429/TCP to 9429/TCP", "restarts 1 pod."]);
}
