//! vmauth's config.

mod access;
mod proxy;
mod routes;

use portwarden_model::ObjectRef;
use portwarden_victoriametrics::config::Generated;
use portwarden_workload::Input;
use serde_json::{Value, json};

use crate::{ALL, Cluster, OLD, assert_verdicts, describe, object, parse, text, verdicts};

const ROUTE: &str = "targetRefs: [{static: {url: 'http://store.invalid'}}]";

pub fn user(name: &str, fields: &str) -> Value {
    object("VMUser", name, &format!("{{{fields}, {ROUTE}}}"))
}

fn config(generated: &Generated) -> Value {
    parse(text(generated, "config.yaml"))
}

#[test]
fn a_generated_password_is_made_once_and_then_read_back() {
    let mut ada = user("shop/ada", "generatePassword: true");
    ada["metadata"]["uid"] = json!("1234");
    let cluster = Cluster::with(&[ada, user("shop/bob", "generatePassword: true")]);
    assert_eq!(verdicts(&cluster.users(ALL)), ["ada: unknown", "bob: unknown"]);

    let mut cluster = cluster.input(Input::secret, "shop/vmuser-ada", None).input(
        Input::secret,
        "shop/vmuser-bob",
        None,
    );
    let first = cluster.users(ALL);
    let password = |generated: &Generated, index: usize| {
        config(generated)["users"][index]["password"].as_str().unwrap().to_owned()
    };
    assert_eq!(password(&first, 0).len(), 24);
    assert_ne!(password(&first, 0), password(&first, 1));
    let secret = &first.user_secrets[0];
    assert_eq!(secret.metadata.name.as_deref(), Some("vmuser-ada"));
    assert_eq!(secret.metadata.owner_references.as_ref().unwrap()[0].uid, "1234");
    assert_eq!(secret.data.as_ref().unwrap()["username"].0, b"ada");
    assert_eq!(secret.data.as_ref().unwrap()["password"].0, password(&first, 0).as_bytes());
    assert!(first.holds_credentials());

    cluster.observed.entropy = Some([2; 32]);
    let second =
        cluster.secret("shop/vmuser-ada", &[("password", &password(&first, 0))]).users(ALL);
    assert_eq!(password(&second, 0), password(&first, 0));
    assert_ne!(password(&second, 1), password(&first, 1));
}

#[test]
fn a_secret_that_the_user_refers_to_is_not_overwritten() {
    let cluster = Cluster::with(&[user("shop/ada", "passwordRef: {name: vmuser-ada, key: mine}")]);
    let generated = cluster.secret("shop/vmuser-ada", &[("mine", "hunter2\n")]).users(ALL);
    assert_eq!(config(&generated)["users"][0]["password"], "hunter2");
    assert_eq!(generated.user_secrets, []);
}

#[test]
fn the_parts_of_a_cluster_get_the_paths_that_they_serve() {
    let mut cluster = Cluster::with(&[object(
        "VMUser",
        "shop/ada",
        "targetRefs:
        - {crd: {kind: VMCluster/vminsert, name: c}, target_path_suffix: '/insert/1?a=b'}
        - {crd: {kind: VMCluster/vmselect, name: c}}
    "
        .trim_end(),
    )]);
    cluster.observed.entropy = None;
    assert_eq!(
        verdicts(&cluster.users("{userNamespaceSelector: {}, userSelector: {}}")),
        ["ada: unknown"]
    );
    for part in ["vminsert", "vmselect"] {
        let backend = ObjectRef::new(&format!("VMCluster/{part}"), Some("shop"), "c");
        cluster.observed.backends.insert(backend, format!("http://{part}:80/"));
    }
    let routes = &config(&cluster.users(ALL))["users"][0]["url_map"];
    assert_eq!(routes[0]["url_prefix"], json!(["http://vminsert:80/insert/1?a=b"]));
    assert_eq!(routes[0]["src_paths"][1], "/prometheus/api/v1/(write|import.*)");
    assert_eq!(routes[1]["src_paths"], json!(["/select/.*", "/admin/.*"]));
}

#[test]
fn requests_without_credentials_have_their_own_routes() {
    let routes = json!({
        "url_map": [{"src_paths": ["/select/.*"], "src_hosts": ["a"], "url_prefix": ["http://a"], "headers": ["A: b"], "discover_backend_ips": false}],
        "url_prefix": ["http://b"],
        "discover_backend_ips": true,
    });
    let settings = json!({"unauthorizedUserAccessSpec": routes});
    assert_eq!(
        config(&Cluster::with(&[]).try_users(&settings).unwrap())["unauthorized_user"],
        routes
    );
    let generated = Cluster::with(&[]).users(&format!("unauthorizedUserAccessSpec: {{{ROUTE}}}"));
    assert_eq!(
        config(&generated)["unauthorized_user"]["url_map"][0]["url_prefix"][0],
        "http://store.invalid"
    );
    assert_eq!(
        describe(&Cluster::with(&[]).tag(OLD).try_users(&settings).unwrap_err()[0]),
        "spec.unauthorizedUserAccessSpec: v1.79 of the program does not support this field"
    );
}

#[test]
fn each_route_has_the_options_of_its_user_unless_it_sets_its_own() {
    let options = "headers: ['A: user'], response_headers: ['B: user'], retry_status_codes: [502], drop_src_path_prefix_parts: 1";
    let route = "targetRefs: [{static: {url: 'http://a'}, headers: ['A: route'], retry_status_codes: [503]}]";
    let spec = format!("{{{options}, {route}}}");
    let cluster = Cluster::with(&[object("VMUser", "shop/ada", &spec)]);
    let config = config(&cluster.users(&format!("{{{ALL}, unauthorizedUserAccessSpec: {spec}}}")));
    let expected = json!([{
        "src_paths": [".*"],
        "url_prefix": ["http://a"],
        "headers": ["A: user", "A: route"],
        "response_headers": ["B: user"],
        "retry_status_codes": [503],
        "drop_src_path_prefix_parts": 1,
    }]);
    assert_eq!(config["users"][0]["url_map"], expected);
    assert_eq!(config["unauthorized_user"]["url_map"], expected);
}

#[test]
fn a_placeholder_for_a_claim_of_a_jwt_is_refused() {
    let good = user("shop/good", "password: a");
    for (tag, verdict) in [("v1.136.0", "applied"), ("v1.137.0", "spec.headers[0]: has a `{{`")] {
        assert_verdicts(&Cluster::with(&[]).tag(tag), &good, "shop", &"
            {headers: ['A: {{b}}'], ROUTE} => VERDICT
            {response_headers: ['A: {{.B}}'], ROUTE} => spec.response_headers[0]: has a `{{`
            {default_url: 'http://a/%7B%7B.B}}', ROUTE} => spec.default_url: has a `{{`
            targetRefs: [{static: {url: 'http://a'}, headers: ['A: {{.B}}']}] => spec.targetRefs[0].headers[0]: has a `{{`
            targetRefs: [{static: {url: 'http://a'}, target_path_suffix: '?a={{.B}}'}] => spec.targetRefs[0].target_path_suffix: has a `{{`
        ".replace("ROUTE", ROUTE).replace("VERDICT", verdict));
    }
}

#[test]
fn a_bad_user_is_skipped_and_the_rest_apply() {
    let cluster = Cluster::with(&[]).secret("shop/s", &[("empty", "\n")]);
    let good = user("shop/good", "username: ada, password: a");
    assert_verdicts(&cluster, &good, "shop", &"
        {username: ada, password: b, ROUTE} => applied
        {username: ada, password: a, ROUTE} => spec: an older VMUser has the same login
        {username: 'ada:a', ROUTE} => spec.username: has a colon
        {bearerToken: a, password: b, ROUTE} => spec: has both a bearer token and
        {passwordRef: {name: s, key: empty}, ROUTE} => spec.passwordRef: refers to a value that is missing or empty
        {passwordRef: {name: s, key: gone, optional: true}, ROUTE} => spec.passwordRef: refers to a value that is missing or empty
        {generatePassword: true, disable_secret_creation: true, ROUTE} => spec.generatePassword: has no Secret to store
        {ip_filters: {deny: [10.0.0.0/8]}, ROUTE} => spec.ip_filters.deny: Portwarden does not implement
        {managedMetadata: {labels: {a: 'b c'}}, ROUTE} => spec.managedMetadata.labels.a: is not a label value
        {managedMetadata: {annotations: {'a b': c}}, ROUTE} => spec.managedMetadata.annotations
        targetRefs: [{name: gone}] => spec.targetRefs[0].name: the entry
        targetRefs: [{static: {url: 'http://a'}, query_args: [{name: a}]}] => spec.targetRefs[0].query_args[0]: lacks
        targetRefs: [{crd: {kind: VLSingle, objects: [{name: a}]}}] => spec.targetRefs[0].crd.objects[0]: VLSingle shop/a does not exist
        targetRefs: [] => spec.targetRefs: is empty
        targetRefs: [{paths: [/a]}] => spec.targetRefs[0]: must have exactly one of
        targetRefs: [{static: {url: 'store:8429'}}] => spec.targetRefs[0].static: is not a valid URL
        targetRefs: [{static: {url: 'http://a:b'}}] => spec.targetRefs[0].static: is not a valid URL
        targetRefs: [{static: {url: 'http://a'}, target_path_suffix: /%zz}] => spec.targetRefs[0].target_path_suffix: is not a valid URL
        targetRefs: [{static: {url: 'http://a'}, paths: ['*']}] => spec.targetRefs[0].paths[0]: is not a valid regular
        targetRefs: [{crd: {kind: VMAnomaly, name: a}}] => spec.targetRefs[0].crd.kind: is not a kind that Portwarden runs
        targetRefs: [{crd: {kind: VMAlertManager, name: a}}] => spec.targetRefs[0].crd: VMAlertmanager shop/a does not exist
    ".replace("ROUTE", ROUTE));
    let same_name = format!("{{username: ada, password: b, {ROUTE}}} => spec: an older VMUser has");
    assert_verdicts(&cluster.tag(OLD), &good, "shop", &same_name);
}

#[test]
fn the_secret_of_a_user_takes_its_name_and_metadata_from_the_spec() {
    let metadata =
        "managedMetadata: {labels: {team: a, managed-by: me}, annotations: {example.com/a: b}}";
    let ada =
        user("shop/ada", &format!("generatePassword: true, useLegacyNaming: true, {metadata}"));
    let generated = Cluster::with(&[ada]).secret("shop/ada", &[("password", "kept")]).users(ALL);
    assert_eq!(config(&generated)["users"][0]["password"], "kept");
    let metadata = json!(generated.user_secrets[0].metadata);
    assert_eq!(metadata["name"], "ada");
    assert_eq!(metadata["labels"]["team"], "a");
    assert_eq!(metadata["labels"]["managed-by"], "vm-operator");
    assert_eq!(metadata["annotations"]["example.com/a"], "b");
}
