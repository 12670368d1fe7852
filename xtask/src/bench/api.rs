//! The API server, through curl, which unlike kubectl keeps one connection, does not throttle, and times each request.

use std::fmt::Write as _;
use std::fs;
use std::io::{BufRead, BufReader, Write as _};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::process::Process;
use crate::cluster::Cluster;
use crate::shell::Run;

const MERGE_PATCH: &str = "Content-Type: application/merge-patch+json";
/// Enough for curl to start and finish its TLS handshake.
const CONNECTING: Duration = Duration::from_millis(300);

/// The API server's response to one request.
pub struct Reply {
    pub milliseconds: f64,
    /// The first warning, or nothing.
    pub warning: String,
}

pub struct Api<'a> {
    cluster: &'a Cluster,
    server: String,
    /// The header, as curl's `@FILE`, so that no error message quotes the token.
    authorization: String,
}

impl<'a> Api<'a> {
    pub fn new(cluster: &'a Cluster) -> Result<Self> {
        let setting = |path: &str| {
            cluster
                .kubectl(["config", "view", "--raw", &format!("--output=jsonpath={path}")])
                .read()
        };
        let header = cluster.state()?.join("authorization");
        fs::write(
            &header,
            format!("Authorization: Bearer {}", setting("{.users[0].user.token}")?),
        )?;
        let authorization = format!("@{}", header.display());
        Ok(Self { cluster, server: setting("{.clusters[0].cluster.server}")?, authorization })
    }

    /// Creates each YAML document in turn, with `query`. All must be admitted.
    pub fn create(&self, documents: &[impl AsRef<str>], query: &str) -> Result<Vec<Reply>> {
        let requests = documents.iter().map(AsRef::as_ref).map(|document| {
            let path = format!("{}?{query}", collection(document)?);
            self.request("POST", &path, "Content-Type: application/yaml", document)
        });
        self.send(&requests.collect::<Result<Vec<_>>>()?)
    }

    /// Sends each merge patch to its path, in turn.
    pub fn patch(&self, patches: impl Iterator<Item = (String, Value)>) -> Result<()> {
        let requests = patches
            .map(|(path, patch)| self.request("PATCH", &path, MERGE_PATCH, &patch.to_string()));
        self.send(&requests.collect::<Result<Vec<_>>>()?).map(drop)
    }

    /// Sends a merge patch over a connection that is open already, and returns the time at which it was sent.
    pub fn timed_patch(&self, path: &str, change: &Value) -> Result<Instant> {
        let mut curl = self.curl(path);
        curl.args(["--request", "PATCH", "--header", MERGE_PATCH, "--header", "Expect:"]);
        curl.args(["--upload-file", "-", "--output", "/dev/null"]);
        let mut curl = curl.stdin(Stdio::piped()).spawn()?;
        let mut body = curl.stdin.take().context("curl has no input")?;
        thread::sleep(CONNECTING);
        let start = Instant::now();
        body.write_all(change.to_string().as_bytes())?;
        drop(body);
        ensure!(curl.wait()?.success(), "the patch of {path} failed");
        Ok(start)
    }

    /// A bare watch of one object: the arrival time of each event, starting with the current state.
    pub fn watch(&self, collection: &str, name: &str) -> Result<(Process, Receiver<Instant>)> {
        let query = format!("watch&resourceVersion=0&fieldSelector=metadata.name={name}");
        let mut curl = self.curl(&format!("{collection}?{query}"));
        let mut curl = curl.arg("--no-buffer").stdout(Stdio::piped()).spawn()?;
        let events = BufReader::new(curl.stdout.take().context("curl has no output")?).lines();
        let (sender, moments) = mpsc::channel();
        thread::spawn(move || {
            events.map_while(Result::ok).try_for_each(|_| sender.send(Instant::now()))
        });
        Ok((Process(curl), moments))
    }

    fn curl(&self, path: &str) -> Command {
        self.curl_to(&format!("{}{path}", self.server))
    }

    /// A request with the administrator's token.
    pub fn curl_to(&self, url: &str) -> Command {
        let options = ["--insecure", "--silent", "--show-error", "--fail", "--noproxy", "*"];
        let mut curl = self.cluster.command(["curl", "--header", &self.authorization]);
        curl.args(options).arg(url);
        curl
    }

    /// A section of curl's config file.
    fn request(&self, method: &str, path: &str, content_type: &str, body: &str) -> Result<String> {
        let mut request = "insecure\nsilent\nshow-error\nnoproxy *\noutput /dev/null\n".to_owned();
        for (option, value) in [
            ("request", method),
            ("url", &format!("{}{path}", self.server)),
            ("header", &self.authorization),
            ("header", content_type),
            ("data-raw", body),
            ("write-out", "%{http_code} %{time_total} %header{warning}\n"),
        ] {
            writeln!(request, "{option} {}", json!(value))?;
        }
        Ok(request)
    }

    fn send(&self, requests: &[String]) -> Result<Vec<Reply>> {
        let mut curl = self.cluster.command(["curl", "--config", "-"]);
        curl.input(&requests.join("next\n"))?.read()?.lines().map(reply).collect()
    }
}

fn reply(line: &str) -> Result<Reply> {
    let timed = line.strip_prefix("200 ").or(line.strip_prefix("201 "));
    let timed = timed.with_context(|| format!("a write ended with {line}"))?;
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
