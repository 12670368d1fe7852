//! What the operator writes, repairs, removes and leaves alone.

use portwarden_e2e::{Run, Test, items, operator, text};
use serde_json::json;

use crate::fixtures::{
    changes_by_the_operator, document, greeting, http_with, merge, of, page, ready, refused,
    wait_for_the_operator, web,
};

fn web_with_service_and_budget() -> String {
    web("web", json!({"listeners": [http_with(json!({"service": {}}))], "disruptionBudget": {}}))
}

const OWNED: [&str; 3] = ["deployment/web", "service/web", "poddisruptionbudget/web"];

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn objects_are_applied_server_side_and_deleted_with_their_owner() {
    let t = Test::start();
    t.apply(&web_with_service_and_budget());
    ready(&t, "web", 1);
    let workload = &t.get("workload/web")["metadata"];
    assert!(workload["finalizers"].is_null());
    for object in OWNED {
        let owner = &t.get(object)["metadata"]["ownerReferences"][0];
        assert_eq!(
            (&owner["uid"], &owner["controller"]),
            (&workload["uid"], &json!(true)),
            "{object}"
        );
        let operations = "--output=jsonpath={.metadata.managedFields[*].operation}";
        assert!(t.kubectl(["get", object, operations]).read().contains("Apply"), "{object}");
    }

    t.delete("workload/web");
    for object in OWNED {
        t.until_gone(object);
    }
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_reconcile_with_nothing_to_change_writes_nothing() {
    let t = Test::start();
    t.apply(&web_with_service_and_budget());
    let pods = ready(&t, "web", 1);
    wait_for_the_operator(&t);
    let writes = operator::writes_in(&t);
    assert!(writes.contains(&"patch deployments/web".to_owned()), "{writes:#?}");

    // An annotation would give the Deployment a new generation, which the status reports until it is observed.
    for object in OWNED {
        t.patch(object, json!({"metadata": {"labels": {"example.test/seen": "yes"}}}));
    }
    t.patch("workload/web", json!({"metadata": {"annotations": {"example.test/seen": "yes"}}}));
    wait_for_the_operator(&t);
    assert_eq!(operator::writes_in(&t), writes);
    assert_eq!(t.pods(&of("web")), pods);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn drift_is_repaired_and_the_fields_of_others_are_kept() {
    let t = Test::start();
    t.apply(&web_with_service_and_budget());
    ready(&t, "web", 1);

    t.patch(
        "deployment/web",
        json!({"metadata": {"labels": {"team": "blue"}}, "spec": {"replicas": 0}}),
    );
    let repaired =
        t.until("deployment/web", "has its replica again", |seen| seen["spec"]["replicas"] == 1);
    assert_eq!(repaired["metadata"]["labels"]["team"], "blue");

    t.patch(
        "service/web",
        json!({"spec": {"ports": [{"name": "http", "port": 8080, "targetPort": 1}]}}),
    );
    t.until("service/web", "targets the listener again", |seen| {
        seen["spec"]["ports"][0]["targetPort"] == "http"
    });

    for object in OWNED {
        let uid = t.get(object)["metadata"]["uid"].clone();
        t.delete(object);
        t.until(object, "is made again", |seen| seen["metadata"]["uid"] != uid);
    }
    ready(&t, "web", 1);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn objects_that_are_no_longer_rendered_are_removed() {
    let t = Test::start();
    // It has the label, but not the owner.
    let labels = json!({"portwarden.dev/workload": "web"});
    t.apply(&document(
        "v1",
        "Service",
        "mine",
        json!({"metadata": {"labels": labels}, "spec": {"clusterIP": "None"}}),
    ));
    t.apply(&web_with_service_and_budget());
    let pods = ready(&t, "web", 1);

    t.apply(&web("web", json!({})));
    t.until_gone("service/web");
    t.until_gone("poddisruptionbudget/web");
    assert_eq!(ready(&t, "web", 1), pods);
    assert!(!t.get("service/mine").is_null());
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn an_object_of_someone_else_is_never_overwritten() {
    let t = Test::start();
    t.kubectl(["create", "service", "clusterip", "web", "--tcp=443"]).read();
    let theirs = t.get("service/web");

    t.apply(&web_with_service_and_budget());
    refused(&t, "web", &["Service", "web"]);
    assert_eq!(t.get("service/web"), theirs);
    assert_eq!(changes_by_the_operator(&t), [""; 0]);

    t.delete("service/web");
    ready(&t, "web", 1);
    assert_eq!(items(&t.get("service/web")["spec"]["ports"]).len(), 1);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_change_that_the_api_server_would_partly_refuse_writes_nothing() {
    let t = Test::start();
    t.apply(&web("web", greeting("old")));
    let pods = ready(&t, "web", 1);
    let changes = changes_by_the_operator(&t);

    // Only the Deployment is at fault, and it is the last object to be applied.
    let mut spec = greeting("new");
    merge(
        &mut spec,
        json!({"listeners": [http_with(json!({"service": {}}))], "template": {"spec": {"dnsPolicy": "Often"}}}),
    );
    t.apply(&web("web", spec));
    refused(&t, "web", &["dnsPolicy"]);
    let warning = t.event("workload/web", "warns", |event| event["type"] == "Warning");
    assert!(text(&warning["message"]).contains("dnsPolicy"), "{warning:#}");

    assert_eq!(changes_by_the_operator(&t), changes);
    assert_eq!(t.pods(&of("web")), pods);
    assert_eq!(page(&pods[0]), "old");
}
