//! Who gets an object that two resources want, or that has lost its owner.

use anyhow::ensure;
use portwarden_e2e::{Run, Test, eventually, find, text};
use serde_json::{Value, json};

use crate::fixtures::{http_with, of, ready, web};

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn one_of_several_racing_resources_gets_all_the_names() {
    let t = Test::start();
    let services = t.record("services", "");
    // Each waits for this ConfigMap, so that all are reconciled together.
    let from = json!({"configMapKeyRef": {"name": "start", "key": "address"}});
    let rival = |(name, [first, second]): (&str, [&str; 2])| {
        let listeners = json!([
            {"name": "http", "addressFrom": from, "service": {"name": first}},
            {"name": "other", "address": ":9090", "service": {"name": second}},
        ]);
        web(name, json!({"replicas": 0, "listeners": listeners}))
    };
    let rivals = [("a", ["x", "y"]), ("b", ["y", "x"]), ("c", ["x", "y"]), ("d", ["y", "x"])];
    t.apply(&rivals.map(rival).concat());
    for (name, _) in rivals {
        t.condition(&format!("workload/{name}"), "Accepted", "False");
    }
    t.kubectl(["create", "configmap", "start", "--from-literal=address=:8080"]).read();

    eventually("one is accepted", || {
        let reason = |seen: &Value| {
            text(&find(&seen["status"]["conditions"], "type", "Accepted")["reason"]).to_owned()
        };
        let mut reasons: Vec<_> = t.list("workloads", "").iter().map(reason).collect();
        reasons.sort();
        ensure!(reasons == ["Applied", "NameTaken", "NameTaken", "NameTaken"], "{reasons:?}");
        Ok(())
    });
    let [winner] = &t.list("deployments", "")[..] else { panic!("a loser has a Deployment") };
    for service in services.states().concat() {
        assert_eq!(service["metadata"]["ownerReferences"], winner["metadata"]["ownerReferences"]);
    }
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn orphans_are_adopted_by_a_resource_of_the_same_name_only() {
    let t = Test::start();
    let listeners = [http_with(json!({"service": {"name": "shared"}}))];
    let workload = |name| web(name, json!({"listeners": listeners}));
    t.apply(&workload("web"));
    let pods = ready(&t, "web", 1);
    t.kubectl(["delete", "workload/web", "--cascade=orphan"]).read();

    t.apply(&workload("stranger"));
    assert_eq!(t.condition("workload/stranger", "Accepted", "False")["reason"], "NameTaken");
    t.delete("workload/stranger");

    t.apply(&workload("web"));
    assert_eq!(ready(&t, "web", 1), pods);
    t.condition("workload/web", "Recorded", "True");
    t.delete("workload/web");
    t.until_gone("service/shared");
    t.until_gone("secret/workload-web.accepted");
    t.ready_pods(&of("web"), 0);
}
