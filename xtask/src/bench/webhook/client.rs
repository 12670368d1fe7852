//! Creates objects through curl, which unlike kubectl keeps one connection, does not throttle, and times each request.

use std::fmt::Write;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::cluster::Cluster;
use crate::shell::Run;

/// What the API server made of one request.
pub struct Reply {
    pub milliseconds: f64,
    /// The first warning, or nothing.
    pub warning: String,
}

pub struct Client<'a> {
    cluster: &'a Cluster,
    server: String,
    token: String,
}

impl<'a> Client<'a> {
    pub fn new(cluster: &'a Cluster) -> Result<Self> {
        let setting = |path: &str| {
            cluster
                .kubectl(["config", "view", "--raw", &format!("--output=jsonpath={path}")])
                .read()
        };
        let server = setting("{.clusters[0].cluster.server}")?;
        Ok(Self { cluster, server, token: setting("{.users[0].user.token}")? })
    }

    /// Sends each YAML document in turn, with `query`. All must be admitted.
    pub fn create(&self, documents: &[impl AsRef<str>], query: &str) -> Result<Vec<Reply>> {
        let mut requests = Vec::new();
        for document in documents.iter().map(AsRef::as_ref) {
            let mut request =
                "insecure\nsilent\nshow-error\nnoproxy *\noutput /dev/null\n".to_owned();
            for (option, value) in [
                ("url", format!("{}{}?{query}", self.server, collection(document)?)),
                ("header", format!("Authorization: Bearer {}", self.token)),
                ("header", "Content-Type: application/yaml".to_owned()),
                ("data-raw", document.to_owned()),
                ("write-out", "%{http_code} %{time_total} %header{warning}\n".to_owned()),
            ] {
                writeln!(request, "{option} {}", json!(value))?;
            }
            requests.push(request);
        }
        let mut curl = self.cluster.command(["curl", "--config", "-"]);
        curl.input(&requests.join("next\n"))?.read()?.lines().map(reply).collect()
    }
}

fn reply(line: &str) -> Result<Reply> {
    let timed = line.strip_prefix("201 ").with_context(|| format!("a write ended with {line}"))?;
    let (seconds, warning) = timed.split_once(' ').unwrap_or((timed, ""));
    Ok(Reply { milliseconds: seconds.parse::<f64>()? * 1000.0, warning: warning.to_owned() })
}

/// Where a generated document is created.
fn collection(document: &str) -> Result<String> {
    let field = |prefix| document.lines().find_map(|line| line.strip_prefix(prefix));
    let (version, kind) = field("apiVersion: ").zip(field("kind: ")).context("no kind")?;
    ensure!(!kind.ends_with(['s', 'y']), "the plural of {kind} is irregular");
    let root = if version.contains('/') { "apis" } else { "api" };
    let scope =
        field("  namespace: ").map(|name| format!("/namespaces/{name}")).unwrap_or_default();
    Ok(format!("/{root}/{version}{scope}/{}s", kind.to_lowercase()))
}
