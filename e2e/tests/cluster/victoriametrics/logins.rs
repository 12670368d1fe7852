//! Which users the real vmauth admits, and as which tenant.

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::{Result, ensure};
use portwarden_e2e::{Pod, Run, Test, cluster, eventually, text};
use serde_json::{Value, json};

use super::{API_VERSION, TAG, app, reaches, resource};
use crate::fixtures::secret;

/// Answers with the tenant that it was told.
const BACKEND: &str = r#"
---
apiVersion: v1
kind: Pod
metadata: {name: backend, labels: {app: backend}}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - name: backend
    image: local/busybox:1
    args:
    - -c
    - |
      mkdir -p /tmp/www/cgi-bin && cd /tmp/www
      printf '%s\n' '#!/bin/sh' 'printf "Content-Type: text/plain\r\n\r\ntenant=%s" "$HTTP_X_SCOPE_ORGID"' >cgi-bin/tenant
      chmod +x cgi-bin/tenant && exec httpd -f -p 8080
    ports: [{name: http, containerPort: 8080}]
---
apiVersion: v1
kind: Service
metadata: {name: backend}
spec: {selector: {app: backend}, ports: [{port: 80, targetPort: http}]}
"#;

/// The response to a client that claims to be another tenant.
fn ask(proxy: &Pod, login: [&str; 2]) -> Result<String> {
    cluster::on_network_of("node1", "curl")
        .args(["--silent", "--include", "--noproxy", "*", "--max-time", "5"])
        .args(["--header", "X-Scope-OrgID: other"])
        .args(login)
        .arg(format!("http://{}:8427/cgi-bin/tenant", proxy.ip))
        .try_read()
}

/// Waits until exactly the first of these logins gets through.
#[track_caller]
fn until_replaced(proxy: &Pod, new: &str, old: &str) {
    eventually(&format!("{new} gets through, and {old} does not"), || {
        let [new, old] = [ask(proxy, ["--user", new])?, ask(proxy, ["--user", old])?];
        ensure!(new.starts_with("HTTP/1.1 200") && old.starts_with("HTTP/1.1 401"), "{new}\n{old}");
        Ok(())
    });
}

fn start_proxy(t: &Test, users: &str) -> Pod {
    let spec = json!({"image": {"tag": TAG}, "useDefaultResources": false, "userSelector": {}});
    t.apply(&[users, BACKEND, &resource("VMAuth", "a", &spec)].concat());
    reaches(t, "vmauth/a", "operational");
    t.ready_pods(&app("vmauth"), 1).remove(0)
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn the_tenant_header_arrives_beside_a_bad_user() {
    let t = Test::start();
    let good = include_str!("inputs/user-header-not-applied.yaml").replace("monitoring", t.name());
    let (_, bad) = include_str!("inputs/one-user-breaks-vmauth.yaml").split_once("---").unwrap();
    let proxy = start_proxy(&t, &format!("{good}---{}", bad.replace(", namespace: team", "")));
    let response = eventually("the backend answers", || {
        let response = ask(&proxy, ["--header", "Authorization: Bearer t1"])?;
        ensure!(response.contains("tenant="), "{response}");
        Ok(response)
    });
    assert!(response.ends_with("tenant=team-a") && response.contains("X-Resp: yes"), "{response}");
    reaches(&t, "vmuser/tenant-header", "operational");
    let status = reaches(&t, "vmuser/u", "failed");
    assert!(text(&status["reason"]).starts_with("spec.targetRefs[0].headers[0]"), "{status}");
}

/// A user whose entry comes to over 500 KB once compressed.
fn large_user(name: &str) -> Value {
    let word = |index| {
        let mut hasher = DefaultHasher::new();
        (name, index).hash(&mut hasher);
        format!("{:x}", hasher.finish())
    };
    let filler: String = (0..62_000).map(word).collect();
    let route =
        json!({"static": {"url": "http://backend"}, "headers": [format!("X-Filler: {filler}")]});
    let spec = json!({"password": "unused", "targetRefs": [route]});
    json!({"apiVersion": API_VERSION, "kind": "VMUser", "metadata": {"name": name}, "spec": spec})
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn logins_change_in_a_large_config_while_its_vmauth_is_paused_or_refused() {
    const PARTS: [&str; 2] = ["vmauth-config-a", "vmauth-config-a-part-1"];
    let t = Test::start();
    for name in ["large", "larger"] {
        t.create(&large_user(name)).unwrap();
    }
    let routes = json!([{"static": {"url": "http://backend"}}]);
    let reference = json!({"name": "bob", "key": "password"});
    let proxy = start_proxy(
        &t,
        &[
            secret("bob", &json!({"password": "1"})),
            resource("VMUser", "ada", &json!({"password": "1", "targetRefs": routes})),
            resource("VMUser", "bob", &json!({"passwordRef": reference, "targetRefs": routes})),
            resource("VMUser", "eve", &json!({"password": "1", "targetRefs": routes})),
        ]
        .concat(),
    );
    until_replaced(&proxy, "eve:1", "eve:2");

    t.patch("vmauth/a", json!({"spec": {"paused": true}}));
    reaches(&t, "vmauth/a", "paused");
    t.patch("vmuser/ada", json!({"spec": {"password": "2"}}));
    until_replaced(&proxy, "ada:2", "ada:1");
    assert_eq!(t.get("secret/vmuser-ada")["data"]["password"], "Mg==");
    t.apply(&secret("bob", &json!({"password": "2"})));
    until_replaced(&proxy, "bob:2", "bob:1");

    // The state left by an operator that is killed between the writes of two parts.
    let owner = &t.get("secret/vmauth-config-a")["metadata"]["ownerReferences"];
    for name in PARTS {
        t.until_gone(&format!("secret/{name}.next"));
        let metadata = json!({"name": format!("{name}.next"), "ownerReferences": owner});
        let data = &t.get(&format!("secret/{name}"))["data"];
        t.create(
            &json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}),
        )
        .unwrap();
    }
    t.patch(&format!("secret/{}", PARTS[1]), json!({"data": {"config.yaml.gz.part-001": "AAAA"}}));
    t.delete("vmuser/eve");
    until_replaced(&proxy, "ada:2", "eve:1");

    t.patch("vmauth/a", json!({"spec": {"paused": false, "port": "77777"}}));
    reaches(&t, "vmauth/a", "failed");
    t.apply(&secret("bob", &json!({"password": "3"})));
    until_replaced(&proxy, "bob:3", "bob:2");
    t.patch("vmauth/a", json!({"spec": {"port": null}}));
    reaches(&t, "vmauth/a", "operational");
    until_replaced(&proxy, "bob:3", "eve:1");
    assert_eq!(t.pods(&app("vmauth")), [proxy]);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn no_fault_of_the_vmauth_or_of_another_user_keeps_a_login_valid() {
    let t = Test::start();
    let spec = json!({"password": "1", "targetRefs": [{"static": {"url": "http://backend"}}]});
    let users = ["bob", "cat", "dan", "eve"].map(|name| resource("VMUser", name, &spec));
    // Her certificate is a file in the config's Secret.
    let mut ada = spec.clone();
    ada["tlsConfig"] = json!({"ca": {"configMap": {"name": "kube-root-ca.crt", "key": "ca.crt"}}});
    let proxy = start_proxy(&t, &(users.concat() + &resource("VMUser", "ada", &ada)));
    until_replaced(&proxy, "eve:1", "eve:2");

    let anonymous = json!({"url_prefix": "http://backend", "headers": ["X-A: %{NOPE}"]});
    t.patch("vmauth/a", json!({"spec": {"unauthorizedUserAccessSpec": anonymous}}));
    reaches(&t, "vmauth/a", "failed");
    t.delete("vmuser/eve");
    t.patch("vmuser/ada", json!({"spec": {"password": "2"}}));
    until_replaced(&proxy, "ada:2", "ada:1");
    until_replaced(&proxy, "ada:2", "eve:1");
    reaches(&t, "vmuser/ada", "operational");
    let status = reaches(&t, "vmauth/a", "failed");
    assert!(text(&status["reason"]).starts_with("its own part of the config"), "{status}");

    t.patch("vmauth/a", json!({"spec": {"paused": true}}));
    reaches(&t, "vmauth/a", "paused");
    t.patch("vmuser/bob", json!({"spec": {"password": "a%{b}c"}}));
    reaches(&t, "vmuser/bob", "failed");
    t.delete("vmuser/cat");
    until_replaced(&proxy, "ada:2", "bob:1");
    until_replaced(&proxy, "ada:2", "cat:1");

    t.delete("secret/vmauth-config-a");
    t.delete("vmuser/dan");
    t.patch("vmuser/ada", json!({"spec": {"password": "3"}}));
    until_replaced(&proxy, "ada:3", "dan:1");
    reaches(&t, "vmuser/ada", "operational");

    t.patch("vmauth/a", json!({"spec": {"paused": false, "unauthorizedUserAccessSpec": null}}));
    t.patch("vmuser/bob", json!({"spec": {"password": "2"}}));
    until_replaced(&proxy, "bob:2", "bob:1");
    reaches(&t, "vmauth/a", "operational");
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn deleting_its_secret_during_a_reconcile_always_rotates_a_generated_password() {
    let t = Test::start();
    let routes = json!([{"static": {"url": "http://backend"}}]);
    t.apply(
        &[
            resource("VMUser", "ada", &json!({"generatePassword": true, "targetRefs": routes})),
            resource("VMUser", "bob", &json!({"password": "first", "targetRefs": routes})),
            resource("VMAuth", "a", &json!({"replicaCount": 0, "userSelector": {}})),
        ]
        .concat(),
    );
    let password = || {
        eventually("the Secret exists", || {
            t.kubectl(["get", "secret/vmuser-ada", "--output=jsonpath={.data.password}"]).try_read()
        })
    };
    for round in 0..15 {
        let old = password();
        t.patch("vmuser/bob", json!({"spec": {"password": round.to_string()}}));
        t.delete("secret/vmuser-ada");
        assert_ne!(password(), old, "round {round}");
    }
}
