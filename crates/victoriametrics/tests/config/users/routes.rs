//! Named routes, and what a route shows to its backend.

use portwarden_model::ObjectRef;
use serde_json::json;

use super::{ROUTE, config, user};
use crate::{ALL, Cluster, assert_verdicts, describe, object, parse, verdicts};

const NAMED: &str = "
selectAllByDefault: true
defaultTargetRefs:
- {name: read, crd: {kind: VLSingle, name: logs}, paths: [/select/.*], headers: ['X-Key: hunter2']}
- {name: variable, static: {url: 'http://%{HOST}'}}
- {name: near, static: {url: 'http://a'}, ip_filters: {allow_list: [10.0.0.1]}}";

fn with_logs(mut cluster: Cluster) -> Cluster {
    for (kind, namespace, name) in [
        ("VLSingle", "monitoring", "logs"),
        ("VLCluster/vlinsert", "shop", "a"),
        ("VLCluster/vlinsert", "other", "b"),
        ("VTCluster/vtselect", "shop", "c"),
    ] {
        let backend = ObjectRef::new(kind, Some(namespace), name);
        cluster.observed.backends.insert(backend, format!("http://{name}"));
    }
    cluster
}

#[test]
fn a_named_route_gives_the_fields_that_a_user_leaves_out() {
    let ada = object("VMUser", "shop/ada", "targetRefs: [{name: read, paths: [/a]}]");
    let generated = with_logs(Cluster::with(&[ada])).users(NAMED);
    assert_eq!(
        config(&generated)["users"][0]["url_map"],
        parse("[{src_paths: [/a], url_prefix: ['http://logs'], headers: ['X-Key: hunter2']}]")
    );
    let twice = parse("defaultTargetRefs: [{name: a}, {name: a}]");
    assert_eq!(
        describe(&Cluster::with(&[]).try_users(&twice).unwrap_err()[0]),
        "spec.defaultTargetRefs[1].name: is missing, or that of an earlier entry"
    );
}

#[test]
fn a_named_route_keeps_its_headers_and_filters_from_other_namespaces() {
    let redirected = "{name: read, static: {url: 'http://mine'}}";
    for (namespace, route, verdict) in [
        ("monitoring", redirected, "applied"),
        ("shop", redirected, "spec.targetRefs[0]: would send the headers"),
        ("shop", "{name: variable}", "spec.targetRefs[0].name: gives a route with a `%{NAME}`"),
        (
            "shop",
            "{name: near, ip_filters: {deny_list: [a]}}",
            "spec.targetRefs[0].ip_filters: differs",
        ),
    ] {
        let ada = object("VMUser", &format!("{namespace}/ada"), &format!("targetRefs: [{route}]"));
        let verdicts = verdicts(&with_logs(Cluster::with(&[ada])).users(NAMED));
        assert!(verdicts[0].starts_with(&format!("ada: {verdict}")), "{verdicts:?}");
    }
}

#[test]
fn logs_and_traces_get_the_paths_that_they_serve() {
    let spec = "targetRefs:
- crd: {kind: VLCluster/vlinsert, name: a, objects: [{name: b, namespace: other}]}
- crd: {kind: VTCluster/vtselect, objects: [{name: c}]}";
    let generated = with_logs(Cluster::with(&[object("VMUser", "shop/ada", spec)])).users(ALL);
    let expected = json!([
        {"src_paths": ["/insert/.*"], "url_prefix": ["http://a", "http://b"]},
        {"src_paths": ["/select/.*"], "url_prefix": ["http://c"]},
    ]);
    assert_eq!(config(&generated)["users"][0]["url_map"], expected);
}

#[test]
fn query_arguments_replace_those_of_their_name_and_stay_text() {
    let spec = "
jwt: {skipVerify: true}
targetRefs:
- static: {url: 'http://a?x=1&kept=1'}
  target_path_suffix: /b?x=2
  query_args: [{name: x, values: ['a&b=c #', 3]}, {name: NAME, values: [hunter2]}]";
    for (name, is_secret) in [("db", false), ("token", true)] {
        let ada = object("VMUser", "monitoring/ada", &spec.replace("NAME", name));
        let generated = Cluster::with(&[ada]).users(ALL);
        assert_eq!(
            config(&generated)["users"][0]["url_map"][0]["url_prefix"][0],
            format!("http://a/b?kept=1&{name}=hunter2&x=a%26b%3Dc%20%23&x=3")
        );
        assert_eq!(generated.holds_credentials(), is_secret);
    }
}

#[test]
fn a_user_of_another_namespace_shows_backends_only_its_own_credentials() {
    let cluster = Cluster::with(&[]).secret("monitoring/s", &[("a", "theirs")]);
    assert_verdicts(&cluster, &user("shop/good", "password: a"), "shop", &"
        {tlsConfig: {caFile: /mnt/ca, serverName: a}, ROUTE} => applied
        {tlsConfig: {caFile: /config/config.yaml}, ROUTE} => spec.tlsConfig.caFile: names a file that only
        {tlsConfig: {certFile: /mnt/cert, keyFile: /mnt/key}, ROUTE} => spec.tlsConfig.certFile: sends a file
        {tlsConfig: {ca: {secret: {name: s, key: a}}}, ROUTE} => unknown
        targetRefs: [{static: {url: 'http://a'}, targetRefBasicAuth: {username: {name: s, key: a}}}] => unknown
    ".replace("ROUTE", ROUTE));
    let ada = Cluster::with(&[user("shop/ada", "tlsConfig: {certFile: /a, keyFile: /b}")]);
    for (deny, verdict) in [(false, "ada: applied"), (true, "ada: spec.tlsConfig.certFile: names")]
    {
        let settings = format!("{{{ALL}, arbitraryFSAccessThroughSMs: {{deny: {deny}}}}}");
        assert!(verdicts(&ada.users(&settings))[0].starts_with(verdict));
    }
}

#[test]
fn the_older_form_of_access_without_credentials_means_the_same() {
    let routes = "[{src_paths: [/a], url_prefix: 'http://a'}]";
    let options = "headers: ['A: b'], dump_request_on_errors: true";
    let older = format!("unauthorizedAccessConfig: {routes}, {options}");
    let newer = format!("unauthorizedUserAccessSpec: {{url_map: {routes}, {options}}}");
    let with = |fields: &str| Cluster::with(&[]).try_users(&parse(&format!("{{{fields}}}")));
    assert_eq!(config(&with(&older).unwrap()), config(&with(&newer).unwrap()));
    assert!(with(&format!("{older}, {newer}")).is_err());
    assert!(with(options).unwrap().notes[0].contains("are not used"));
}
