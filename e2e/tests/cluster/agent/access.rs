//! What an agent may write, and who may read its metrics.

use anyhow::ensure;
use portwarden_e2e::{Run, Test, eventually};
use serde_json::json;

use super::{AGENT, agent_of, home, report};
use crate::{
    fixtures::document,
    webhook::{bearer, https, metrics_reader},
};

pub fn an_agent_writes_only_its_own_report(t: &Test) {
    let server = t.kubectl(["config", "view", "--minify", "--output=jsonpath={..server}"]).read();
    let token = |binding: &[&str]| home().kubectl(["create", "token", AGENT]).args(binding).read();
    let of_node2 =
        token(&["--bound-object-kind=Pod", "--bound-object-name", &agent_of("node2").name]);
    let of_no_pod = token(&[]);
    let run = |token: &str, arguments: &[&str]| {
        let (code, body) = https(
            &format!(
                "{}/apis/portwarden.dev/v1alpha1/nodereports/{}",
                server.trim_start_matches("https://"),
                arguments[0]
            ),
            &[&["--header", &format!("Authorization: Bearer {}", token.trim())], &arguments[1..]]
                .concat(),
        );
        (code, body.contains("only its own node's report"))
    };
    let patch = |token, name| {
        let limit = json!({"pressurePercent": 10, "availablePercent": 15});
        let spec = json!({"spec": {"heartbeatSeconds": 21, "memoryLimit": limit}});
        let body = document("portwarden.dev/v1alpha1", "NodeReport", name, spec);
        let path = format!("{name}?fieldManager=test&force=true&dryRun=All");
        run(
            token,
            &[
                &path,
                "-XPATCH",
                "--header",
                "Content-Type: application/apply-patch+yaml",
                "--data-binary",
                &body,
            ],
        )
    };
    let refused = ("403".to_owned(), true);
    assert_eq!(patch(&of_node2, "node2"), ("200".to_owned(), false));
    assert_eq!(patch(&of_node2, "node3"), refused);
    assert_eq!(patch(&of_node2, "no-such-node"), refused);
    assert_eq!(run(&of_node2, &["node3", "-XDELETE"]), refused);
    assert_eq!(patch(&of_no_pod, "node2"), refused);
    assert!(!t.get(&report("node3")).is_null());
}

pub fn metrics_need_a_token_and_permission(t: &Test) {
    let address = format!("{}:19435/metrics", agent_of("node2").ip);
    assert_eq!(https(&address, &[]).0, "401");
    assert_eq!(https(&address, &["--header", &bearer(t, "default")]).0, "403");
    let reader = metrics_reader(t);
    eventually("the metrics show the kubelet's socket", || {
        let (code, page) = https(&address, &["--header", &reader]);
        ensure!(code == "200" && page.contains(r#"port="10250"} 1"#), "{code} {page}");
        Ok(())
    });
}
