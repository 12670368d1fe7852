//! Who gets the reloader's rights.

use portwarden_workload::{Observed, Rendered};
use serde_json::json;

use crate::{container, object, offline, rendered, template, try_render, workload};

const RELOADING: &str = "listeners: [{name: http, address: ':80'}]\nconfig: {secret: s, mountPath: /c, reload: {listener: http}}";

fn assert_only_reports_as(rendered: &Rendered, account: &str) {
    assert!(rendered.objects.iter().all(|object| object.json["kind"] != "ServiceAccount"));
    assert_eq!(template(rendered)["spec"]["serviceAccountName"], account);
    assert_eq!(object(rendered, "RoleBinding")["subjects"][0]["name"], account);
    let role = object(rendered, "Role");
    // Under its old name, so that an upgrade takes the right away before any pod is replaced.
    assert!(role["metadata"]["name"].as_str().unwrap().ends_with("-reloader"));
    assert!(!role["rules"].to_string().contains("secrets"), "{role}");
    let arguments = container(rendered, 1)["args"].to_string();
    assert!(!arguments.contains("--secret") && arguments.contains("--noted-file"), "{arguments}");
}

#[test]
fn an_account_that_the_template_names_reads_no_secret() {
    for (field, account) in [("serviceAccountName", "default"), ("serviceAccount", "mine")] {
        let spec = format!("{RELOADING}\ntemplate: {{spec: {{{field}: {account}}}}}");
        assert_only_reports_as(&rendered(&spec), account);
    }
}

#[test]
fn an_account_that_already_has_the_workloads_name_reads_no_secret() {
    let mut named_default = workload(RELOADING);
    named_default["metadata"]["name"] = json!("default");
    assert_only_reports_as(&try_render(&named_default, &offline()).unwrap(), "default");

    let mut observed: Observed = offline();
    observed.namespace.foreign_accounts.insert("web".into());
    assert_only_reports_as(&try_render(&workload(RELOADING), &observed).unwrap(), "web");
}

#[test]
fn any_account_may_follow_a_config_map() {
    let spec = RELOADING.replace("secret", "configMap");
    let rendered = rendered(&format!("{spec}\ntemplate: {{spec: {{serviceAccountName: mine}}}}"));
    assert_eq!(object(&rendered, "Role")["rules"][0]["resources"], json!(["configmaps"]));
    assert!(container(&rendered, 1)["args"].to_string().contains("--config-map=s"));
}

#[test]
fn the_reloader_logs_in_from_a_secret_that_must_exist() {
    let spec = RELOADING
        .replace("listener: http}", "listener: http, login: {password: {name: l, key: p}}}");
    let source = json!({"secretKeyRef": {"name": "l", "key": "p"}});
    let variable = json!({"name": "PORTWARDEN_PASSWORD", "valueFrom": source});
    assert!(container(&rendered(&spec), 1)["env"].as_array().unwrap().contains(&variable));
    let missing = crate::cluster_with(portwarden_workload::Input::secret("l"), None);
    assert_eq!(
        try_render(&workload(&spec), &missing).unwrap_err()[0].field,
        "/spec/config/reload/login"
    );
}
