//! Users, certificates and racks, on an admin API that asks for a password and a client certificate.

use anyhow::ensure;
use portwarden_e2e::cluster::{WORKERS, on_network_of};
use portwarden_e2e::redpanda::Brokers;
use portwarden_e2e::{Run, Test, eventually};
use serde_json::json;

use super::{BROKERS, RESOURCE, change, create, ready, reports, secret_key, start};
use crate::fixtures::secret;

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn users_and_certificates_change_without_a_restart_and_no_password_shows() {
    let t = Test::start();
    let brokers = Brokers::start(&t, 1);
    let users = |lines: &str| t.apply(&secret("users", &json!({"users.txt": lines})));
    users("alice:first-secret:SCRAM-SHA-512\nbob:other-secret\n");
    t.apply(&secret("license", &json!({"key": "licensed-secret"})));
    let values = json!({
        "auth": {"sasl": {"enabled": true, "secretRef": "users"}},
        "enterprise": {"licenseSecretRef": {"name": "license", "key": "key"}},
        "config": {"cluster": {"admin_api_require_auth": true, "cloud_storage_secret_key": "bucket-secret"}},
        "listeners": {"admin": {"tls": {"requireClientAuth": true}}},
        "rackAwareness": {"enabled": true, "nodeAnnotation": "kubernetes.io/hostname"},
    });
    create(&t, 1, values);
    let old = ready(&t, 1);
    let own = secret_key(&t, "redpanda-bootstrap-user", "password");
    let has = |expected: serde_json::Value| {
        eventually("the cluster has its users", || {
            let cluster = brokers.cluster();
            let names: Vec<_> = cluster.users.keys().collect();
            ensure!(
                json!(cluster.users) == expected
                    && cluster.properties["superusers"] == json!(names),
                "{names:?}"
            );
            Ok(())
        });
    };
    has(json!({"alice": "first-secret", "bob": "other-secret", "kubernetes-controller": own}));
    assert_eq!(brokers.cluster().license, "licensed-secret");
    assert_eq!(brokers.cluster().properties["cloud_storage_secret_key"], "bucket-secret");
    assert_eq!(brokers.cluster().config_of("redpanda-0")["redpanda"]["rack"], old[0].node);

    users("alice:second-secret:SCRAM-SHA-512\n");
    has(json!({"alice": "second-secret", "kubernetes-controller": own}));

    // The pod goes on with the old certificate until the kubelet brings the new one, and both must do.
    let certificate = || secret_key(&t, "redpanda-default-cert", "tls.crt");
    let before = certificate();
    t.patch(
        "secret/redpanda-default-cert",
        json!({"metadata": {"annotations": {"portwarden.dev/renew-at": "2020-01-01T00:00:00Z"}}}),
    );
    t.until("secret/redpanda-default-cert", "is renewed", |_| certificate() != before);
    users("alice:third-secret:SCRAM-SHA-512\n");
    has(json!({"alice": "third-secret", "kubernetes-controller": own}));
    t.patch("pod/redpanda-0", json!({"metadata": {"annotations": {"hurry": "the kubelet"}}}));
    eventually("the broker has the new certificate", || {
        let dial = ["s_client", "-connect", &format!("{}:9093", old[0].ip)];
        let shown = on_network_of(WORKERS[0], "openssl").args(dial).input("").output()?.stdout;
        ensure!(String::from_utf8_lossy(&shown).contains(&certificate().replace('\r', "")));
        Ok(())
    });
    assert_eq!(ready(&t, 1), old);

    let shown = t.kubectl(["get", "configmaps,statefulsets,pods,events", "--output=json"]).read();
    let shown = format!("{shown}{}", t.get(RESOURCE)["status"]);
    for password in
        [&own, "first-secret", "second-secret", "third-secret", "licensed-secret", "bucket-secret"]
    {
        assert!(!shown.contains(password), "{password} shows");
    }

    // Its roles have no namespace, so nothing else would remove them.
    let roles = || {
        t.kubectl(["get", "clusterroles,clusterrolebindings", "--output=name"])
            .read()
            .matches(t.name())
            .count()
    };
    assert_eq!(roles(), 2);
    t.delete(RESOURCE);
    eventually("the roles are gone", || {
        ensure!(roles() == 0);
        Ok(())
    });
    assert!(!t.get("secret/redpanda-bootstrap-user").is_null());
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn the_operator_is_not_shut_out_by_a_lost_secret_a_new_password_or_the_end_of_sasl() {
    let protected = json!({"auth": {"sasl": {"enabled": true}}, "config": {"cluster": {"admin_api_require_auth": true}}});
    let (t, brokers) = start(1, protected);
    let (old, password) = (ready(&t, 1), secret_key(&t, "redpanda-bootstrap-user", "password"));
    t.delete("secret/redpanda-bootstrap-user");
    assert!(reports(&t, "Accepted", "MissingInput").contains("$RPK_PASS"));
    t.apply(&secret("redpanda-bootstrap-user", &json!({"password": password})));
    t.condition(RESOURCE, "Accepted", "True");

    t.apply(&secret("own", &json!({"password": "new-secret"})));
    change(
        &t,
        json!({"auth": {"sasl": {"bootstrapUser": {"secretKeyRef": {"name": "own", "key": "password"}}}}}),
    );
    t.replaced_pods(BROKERS, 1, &old);
    let old = ready(&t, 1);
    assert_eq!(brokers.cluster().users["kubernetes-controller"], "new-secret");

    change(&t, json!({"auth": null, "config": null}));
    t.replaced_pods(BROKERS, 1, &old);
    ready(&t, 1);
}
