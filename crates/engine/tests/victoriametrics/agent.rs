//! VMAgent and VMSingle.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::json;

use crate::{AGENT, assert_args, rendered, resource};

#[test]
fn shards_have_upstreams_names_and_share_one_service() {
    let storage =
        "statefulStorage: {volumeClaimTemplate: {spec: {resources: {requests: {storage: 2Gi}}}}}";
    let outcome = rendered(&resource(
        "VMAgent",
        &format!("{AGENT}, statefulMode: true, shardCount: 2, {storage}"),
    ));
    let set = &outcome.object("StatefulSet", "vmagent-a-1")["spec"];
    let mut selector = json!({
        "app.kubernetes.io/name": "vmagent", "app.kubernetes.io/instance": "a",
        "app.kubernetes.io/component": "monitoring", "managed-by": "vm-operator",
    });
    assert_eq!(outcome.object("Service", "vmagent-a")["spec"]["selector"], selector);
    selector["shard-num"] = json!("1");
    assert_eq!(set["selector"]["matchLabels"], selector);
    assert_eq!(set["serviceName"], "vmagent-a");
    assert_eq!(set["volumeClaimTemplates"][0]["metadata"]["name"], "persistent-queue-data");
    let flags = ["-promscrape.cluster.memberNum=1", "-remoteWrite.maxDiskUsagePerURL=2147483648"];
    assert_args(&set["template"]["spec"]["containers"][0], &flags);
}

#[test]
fn flags_line_up_with_their_urls_and_passwords_stay_in_files() {
    let remotes = "remoteWrite: [{url: 'http://a?x=1,2'}, {url: 'http://b', sendTimeout: 5s, basicAuth: {password: {name: s, key: p}}}]";
    let secret = "---\n{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: ns}, stringData: {p: hunter2}}";
    let outcome = rendered(&(resource("VMAgent", remotes) + secret));
    let flags = [
        r#"-remoteWrite.url="http://a?x=1,2",http://b"#,
        "-remoteWrite.sendTimeout=1m,5s",
        "-remoteWrite.basicAuth.passwordFile=,/etc/vm/credentials/secret/s/p",
    ];
    assert_args(&outcome.container("Deployment", "vmagent-a", 0), &flags);
    assert!(!json!(outcome.expansion.rendered).to_string().contains("hunter2"));
}

#[test]
fn a_config_beyond_one_secret_spans_several() {
    let noise = (0..120_000).map(|number| {
        let mut hasher = DefaultHasher::new();
        number.hash(&mut hasher);
        format!("{:016x}", hasher.finish())
    });
    let rule = format!(
        "inlineRelabelConfig: [{{targetLabel: a, replacement: x{}}}]",
        noise.collect::<String>()
    );
    let outcome = rendered(&resource("VMAgent", &format!("{AGENT}, {rule}")));
    let pod = &outcome.object("Deployment", "vmagent-a")["spec"]["template"]["spec"];
    let source = pod["volumes"]
        .as_array()
        .unwrap()
        .iter()
        .find(|volume| volume["name"] == "portwarden-source");
    let mut keys = Vec::new();
    for source in source.unwrap()["projected"]["sources"].as_array().unwrap() {
        let secret = outcome.object("Secret", source["secret"]["name"].as_str().unwrap());
        assert!(secret["data"].to_string().len() / 4 * 3 < 1 << 20);
        keys.extend(secret["data"].as_object().unwrap().keys().cloned());
    }
    assert_eq!(
        keys,
        ["relabeling.yaml.gz.part-000", "relabeling.yaml.gz.part-001", "vmagent.yaml.gz"]
    );
}

#[test]
fn daemon_set_mode_names_the_scrapes_that_it_leaves_out() {
    let agent =
        resource("VMAgent", &format!("{AGENT}, daemonSetMode: true, selectAllByDefault: true"));
    let outcome = rendered(&(agent + &resource("VMNodeScrape", "")));
    outcome.assert_note("VMNodeScrape ns/a is left out");
}

#[test]
fn self_scrapes_are_printed_only_where_their_crd_is_known() {
    let crd = "---\n{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: vmservicescrapes.operator.victoriametrics.com}}";
    for (more, is_printed) in [("", false), (crd, true)] {
        let objects = rendered(&(resource("VMSingle", "") + more)).expansion.rendered;
        assert_eq!(objects.iter().any(|object| object["kind"] == "VMServiceScrape"), is_printed);
    }
}

#[test]
fn a_store_keeps_upstreams_claim_and_never_hides_the_users_volume() {
    let claimed =
        rendered(&resource("VMSingle", "storage: {resources: {requests: {storage: 1Gi}}}"));
    assert!(claimed.object("PersistentVolumeClaim", "vmsingle-a").is_object());
    let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "vmsingle-a"}}]);
    assert_eq!(
        claimed.object("Deployment", "vmsingle-a")["spec"]["template"]["spec"]["volumes"],
        volumes
    );
    assert_eq!(claimed.object("Service", "vmsingle-a")["spec"]["ports"][1]["port"], 8428);

    let own = "storageDataPath: /disk/vm, volumes: [{name: d, emptyDir: {}}], volumeMounts: [{name: d, mountPath: /disk}]";
    let container = rendered(&resource("VMSingle", own)).container("Deployment", "vmsingle-a", 0);
    assert_eq!(container["volumeMounts"], json!([{"name": "d", "mountPath": "/disk"}]));
}

#[test]
fn data_in_a_directory_of_its_claim_stays_where_upstream_left_it() {
    let storage = "storage: {resources: {requests: {storage: 1Gi}}}";
    for (path, mount) in [
        ("/disk/vm", json!({"name": "data", "mountPath": "/disk"})),
        ("/disk", json!({"name": "data", "mountPath": "/disk", "subPath": "vm"})),
    ] {
        let spec = format!("{storage}, storageDataPath: {path}, volumeMounts: [{mount}]");
        let store = rendered(&resource("VMSingle", &spec)).object("Deployment", "vmsingle-a");
        let pod = &store["spec"]["template"]["spec"];
        assert_eq!(pod["containers"][0]["volumeMounts"], json!([mount]));
        assert_eq!(pod["volumes"][0]["persistentVolumeClaim"]["claimName"], "vmsingle-a");
    }

    let usual = "/vmagent_pq/vmagent-remotewrite-data";
    for (more, expected) in [
        (format!("remoteWriteSettings: {{tmpDataPath: {usual}/queue}}"), usual),
        (
            "volumeMounts: [{name: persistent-queue-data, mountPath: /vmagent_pq}]".into(),
            "/vmagent_pq",
        ),
    ] {
        let storage = "statefulStorage: {volumeClaimTemplate: {spec: {resources: {requests: {storage: 1Gi}}}}}";
        let outcome = rendered(&resource(
            "VMAgent",
            &format!("{AGENT}, statefulMode: true, {storage}, {more}"),
        ));
        let agent = outcome.container("StatefulSet", "vmagent-a", 0);
        let mounts = agent["volumeMounts"].as_array().unwrap().iter();
        let queue = mounts.filter(|mount| mount["name"] == "persistent-queue-data");
        assert_eq!(queue.map(|mount| &mount["mountPath"]).collect::<Vec<_>>(), [expected]);
    }
}

#[test]
fn a_daemon_set_says_that_it_has_no_claims() {
    let spec = format!("{AGENT}, daemonSetMode: true, claimTemplates: [{{metadata: {{name: a}}}}]");
    rendered(&resource("VMAgent", &spec)).assert_note("claimTemplates are not used");
}

#[test]
fn no_label_can_aggregate_a_scrapers_rights_into_other_roles() {
    let label = "rbac.authorization.k8s.io/aggregate-to-view";
    let outcome = rendered(&resource(
        "VMAgent",
        &format!("{AGENT}, managedMetadata: {{labels: {{{label}: 'true'}}}}"),
    ));
    assert_eq!(outcome.object("Service", "vmagent-a")["metadata"]["labels"][label], "true");
    let role = outcome.object("ClusterRole", "monitoring:ns:vmagent-a");
    assert!(role.is_object() && role["metadata"]["labels"][label].is_null(), "{role:#}");
}
