//! Signed tokens and address filters.

use portwarden_victoriametrics::config::{Generated, PodReport, Pods};
use serde_json::json;

use super::{ROUTE, config, user};
use crate::{ALL, Cluster, assert_verdicts, describe, fields::pem, object, parse, text, verdicts};

const FILTERS: &str = "ip_filters: {allow_list: [10.0.0.1]}";

#[test]
fn a_user_with_a_jwt_has_placeholders_and_keeps_its_keys_out_of_print() {
    let key = pem("PUBLIC KEY", b"key");
    let spec = "
jwt: {publicKeyRefs: [{name: s, key: a}], matchClaims: {team: a}, defaultVMAccessClaim: {}}
access_log: {}
targetRefs: [{static: {url: 'http://a/{{.MetricsTenant}}'}, query_args: [{name: b, values: ['{{.MetricsExtraLabels}}']}]}]";
    let cluster = Cluster::with(&[object("VMUser", "monitoring/ada", spec)]);
    let generated = cluster.secret("monitoring/s", &[("a", &key)]).users(ALL);
    let url = "http://a/{{.MetricsTenant}}?b=%7B%7B.MetricsExtraLabels%7D%7D";
    let expected = json!([{
        "jwt": {"public_keys": [key], "match_claims": {"team": "a"}, "default_vm_access_claim": {}},
        "access_log": {},
        "url_map": [{"src_paths": [".*"], "url_prefix": [url]}],
    }]);
    assert_eq!(config(&generated)["users"], expected);
    assert!(generated.holds_credentials());
}

#[test]
fn a_jwt_that_vmauth_would_reject_is_refused() {
    let cluster = Cluster::with(&[]).secret("monitoring/s", &[("a", "hunter2")]);
    let good = user("monitoring/good", "jwt: {skipVerify: true}");
    assert_verdicts(&cluster, &good, "monitoring", &"
        {jwt: {skipVerify: true, matchClaims: {a: b}}, headers: ['A: {{.LogsAccountID}}'], ROUTE} => applied
        {jwt: {oidc: {issuer: 'https://a'}}, ROUTE} => spec: an older VMUser has the same login
        {jwt: {}, ROUTE} => spec.jwt: must have exactly one of
        {jwt: {skipVerify: true, oidc: {issuer: 'https://a'}}, ROUTE} => spec.jwt: must have exactly one of
        {jwt: {publicKeyRefs: [{name: s, key: gone, optional: true}]}, ROUTE} => spec.jwt: must have exactly one of
        {jwt: {publicKeyRefs: [{name: s, key: a}]}, ROUTE} => spec.jwt.publicKeyRefs[0]: is not a public key
        {jwt: {oidc: {}}, ROUTE} => spec.jwt.oidc.issuer: is not a valid URL
        {jwt: {skipVerify: true, matchClaims: {a: '('}}, ROUTE} => spec.jwt.matchClaims.a: is not a valid regular
        {jwt: {skipVerify: true}, password: a, ROUTE} => spec.jwt: cannot be used with
        {jwt: {skipVerify: true}, response_headers: ['A: {{.LogsAccountID}}'], ROUTE} => spec.response_headers[0]: has a `{{`
    ".replace("ROUTE", ROUTE));
    let too_old = format!("{{jwt: {{skipVerify: true}}, {ROUTE}}} => spec.jwt: v1.136");
    assert_verdicts(
        &cluster.tag("v1.136.0"),
        &user("monitoring/good", "password: a"),
        "monitoring",
        &too_old,
    );
}

#[test]
fn a_jwt_of_another_namespace_needs_the_parents_leave() {
    let cluster = Cluster::with(&[user("shop/ada", "jwt: {skipVerify: true}")]);
    assert!(verdicts(&cluster.users(ALL))[0].contains("could take the requests of other users"));
    let trusting = format!("{{{ALL}, arbitraryFSAccessThroughSMs: {{deny: false}}}}");
    assert_eq!(verdicts(&cluster.users(&trusting)), ["ada: applied"]);
}

#[test]
fn a_reference_that_names_no_secret_does_not_admit_by_name_alone() {
    assert_verdicts(
        &Cluster::with(&[]),
        &user("shop/good", "password: a"),
        "shop",
        &"
        {tokenRef: {}, ROUTE} => spec.tokenRef: names no Secret
        {passwordRef: {key: ''}, ROUTE} => spec.passwordRef: names no Secret
        {passwordRef: {key: ''}, password: b, ROUTE} => applied
    "
        .replace("ROUTE", ROUTE),
    );
}

#[test]
fn the_filters_of_routes_become_the_users_only_if_that_is_the_same() {
    let open = "{static: {url: 'http://a'}}";
    let filtered = format!("{{static: {{url: 'http://a'}}, {FILTERS}}}");
    let ada = object("VMUser", "shop/ada", &format!("targetRefs: [{filtered}, {filtered}]"));
    let generated = Cluster::with(&[ada]).tag("v1.150.0").users(ALL);
    assert_eq!(config(&generated)["users"][0]["ip_filters"], parse(FILTERS)["ip_filters"]);
    assert!(generated.notes[0].starts_with("warning: VMUser shop/ada has ip_filters"));
    assert_verdicts(&Cluster::with(&[]), &user("shop/good", "password: a"), "shop", &format!("
        {{{FILTERS}, targetRefs: [{open}, {filtered}]}} => applied
        targetRefs: [{open}, {filtered}] => spec.targetRefs[1].ip_filters: differs
        targetRefs: [{filtered}, {open}] => spec.targetRefs[1].ip_filters: differs
        {{ip_filters: {{deny_list: [10.0.0.2]}}, targetRefs: [{filtered}]}} => spec.targetRefs[0].ip_filters: differs
    "));
    let faults = Cluster::with(&[]).try_users(&parse(FILTERS)).unwrap_err();
    assert!(describe(&faults[0]).starts_with("spec.ip_filters: applies only to"));
}

/// Publishes configs until a vmauth that rejects `ip_filters` has settled, and returns the last.
fn settle(cluster: &mut Cluster, settings: &str) -> Generated {
    let mut pod = PodReport { name: "pod".into(), is_ready: true, ..PodReport::default() };
    for now in 0..10 {
        let generated = cluster.users(settings);
        let file = text(&generated, "config.yaml").to_owned();
        cluster.observed.ledger.record(generated.proposal.as_ref().unwrap(), file.clone(), now);
        if file.contains("ip_filters") {
            pod.rejected = Some((file, "unknown key".into()));
        } else {
            (pod.running, pod.rejected) = (Some(file), None);
        }
        cluster.observed.ledger.learn(&Pods { reports: vec![pod.clone()], is_serving: true });
    }
    cluster.users(settings)
}

#[test]
fn filters_that_vmauth_rejects_leave_no_wider_version_in_use() {
    let settings = |more| format!("{{{ALL}, unauthorizedUserAccessSpec: {{{ROUTE}, {more}}}}}");
    let bob = user("shop/bob", "password: b");
    let mut cluster = Cluster::with(&[user("shop/ada", "password: a"), bob.clone()]);
    settle(&mut cluster, &settings(""));

    cluster.replace_children(&[user("shop/ada", &format!("password: a, {FILTERS}")), bob]);
    let generated = settle(&mut cluster, &settings(""));
    assert_eq!(verdicts(&generated), ["ada: pod pod rejected it: unknown key", "bob: applied"]);
    let before = config(&generated);
    assert_eq!(before["users"].as_array().unwrap().len(), 1);
    assert!(before["unauthorized_user"].is_object());

    assert_eq!(
        config(&settle(&mut cluster, &settings(FILTERS))),
        json!({"users": before["users"]})
    );
    assert_eq!(config(&settle(&mut cluster, &settings(""))), before);
}
