//! Runs the generated files through the real vmagent, vmalert and vmauth.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    path::Path,
    process::{Child, Command, Stdio},
    sync::mpsc::{Receiver, channel},
    thread,
    time::{Duration, Instant},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use portwarden_victoriametrics::config::{Generated, Outcome};
use serde_json::{Value, json};

use crate::{
    ALL, Cluster, OLD,
    fields::{Samples, remove, samples},
    object, rules, scrapes, tenants,
};

pub const PATIENCE: Duration = Duration::from_mins(2);

/// The tag of each release that is installed, and the directory of its programs.
pub fn releases() -> [(&'static str, String); 2] {
    let tools = std::env::var("TEST_CLUSTER_TOOLS").unwrap_or_else(|_| "/opt/k8s".into());
    [(OLD, "/usr/bin".into()), (NEWER, format!("{tools}/victoriametrics-1.112/bin"))]
}

/// The release that Debian 13 has.
pub const NEWER: &str = "v1.112.0";

pub fn dry_run(program: &str, config: &Path) -> Result<(), String> {
    let flag = if program.ends_with("vmagent") { "-promscrape.config" } else { "-rule" };
    let output = Command::new(program).args(["-dryRun", flag]).arg(config).output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    // The newer vmagent goes on without a job that it cannot use.
    if output.status.success() && !log.contains("skipping `scrape_config`") {
        Ok(())
    } else {
        Err(log.into())
    }
}

pub fn write(generated: &Generated, directory: &Path) {
    assert!(
        generated.verdicts.iter().all(|verdict| verdict.outcome == Outcome::Applied),
        "{generated:?}"
    );
    for (name, text) in generated.files() {
        fs::write(directory.join(name), text).unwrap();
    }
}

pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// vmauth has no `-dryRun`, but listens only once it has accepted its config.
fn start_vmauth(program: &str, directory: &Path, host: &str) -> (Running, SocketAddr) {
    // The test's own loopback address keeps other tests from taking the port meanwhile.
    let address = TcpListener::bind((host, 0)).unwrap().local_addr().unwrap();
    let arguments =
        ["-auth.config=config.yaml", "-loggerLevel=ERROR", &format!("-httpListenAddr={address}")];
    let mut vmauth =
        Running(Command::new(program).args(arguments).current_dir(directory).spawn().unwrap());
    let deadline = Instant::now() + PATIENCE;
    while TcpStream::connect(address).is_err() {
        assert!(
            vmauth.0.try_wait().unwrap().is_none() && Instant::now() < deadline,
            "vmauth did not start"
        );
        thread::sleep(Duration::from_millis(20));
    }
    (vmauth, address)
}

/// A server that answers 200 and hands over the head of each request.
pub fn backend() -> (SocketAddr, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, (sender, heads)) = (listener.local_addr().unwrap(), channel());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            _ = sender
                .send(lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n"));
            _ = stream
                .write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
        }
    });
    (address, heads)
}

fn is_let_through(address: SocketAddr, path: &str, login: &str) -> bool {
    let (mut stream, mut response) = (TcpStream::connect(address).unwrap(), String::new());
    let request = format!(
        "GET {path} HTTP/1.0\r\nAuthorization: Basic {}\r\n\r\n",
        BASE64_STANDARD.encode(login)
    );
    stream.write_all(request.as_bytes()).unwrap();
    stream.read_to_string(&mut response).unwrap();
    response.starts_with("HTTP/1.0 200")
}

#[test]
#[ignore = "needs vmagent, vmalert and vmauth: cargo xtask test"]
fn the_programs_accept_every_field_that_we_do_not_refuse_for_their_version() {
    let Samples { objects, cluster, directory } = samples();
    let (mut cluster, directory) = (cluster.tag(OLD), directory.path());
    // No version is checked for these, and `discovery.rs` gives them to the newer release.
    let is_newer = |object: &Value| {
        object["kind"] == "VMScrapeConfig" || object.to_string().contains("proxy_client_config")
    };
    let is_enterprise = |object: &Value| {
        ["\"ip_filters\"", "\"tenant\":"].iter().any(|key| object.to_string().contains(key))
    };
    for mut object in
        objects.into_iter().filter(|object| !is_newer(object) && !is_enterprise(object))
    {
        let generated = loop {
            cluster.replace_children(std::slice::from_ref(&object));
            let generated = cluster.generate();
            let Outcome::Refused(faults) = &generated.verdicts[0].outcome else { break generated };
            assert!(faults[0].message.starts_with("v1.79 of the program"), "{}", faults[0]);
            assert!(remove(&mut object, &faults[0].field).is_some(), "{}", faults[0]);
        };
        write(&generated, directory);
        match object["kind"].as_str().unwrap() {
            "VMUser" => drop(start_vmauth("vmauth", directory, "127.6.0.1")),
            "VMRule" => dry_run("vmalert", &directory.join("rules.yaml")).unwrap(),
            _ => dry_run("vmagent", &directory.join("vmagent.yaml")).unwrap(),
        }
    }
}

#[test]
#[ignore = "needs vmagent and vmalert: cargo xtask test"]
fn the_programs_accept_the_odd_configs() {
    let directory = tempfile::tempdir().unwrap();
    let pods = object("VMPodScrape", "shop/web", "podMetricsEndpoints: [{port: http}]");
    for cluster in [
        Cluster::with(&[]),
        Cluster::with(&[tenants::awkward_scrape()]),
        Cluster { daemon_set_mode: true, ..Cluster::with(&[pods, scrapes::on_control_plane()]) },
    ] {
        write(&cluster.scrapes(ALL), directory.path());
        dry_run("vmagent", &directory.path().join("vmagent.yaml")).unwrap();
    }
    let twins = Cluster::with(&[
        object("VMRule", "a/x", rules::DOWN),
        object("VMRule", "b/x", rules::DOWN),
    ]);
    write(&twins.rules(ALL), directory.path());
    dry_run("vmalert", &directory.path().join("rules*.yaml")).unwrap();
}

#[test]
#[ignore = "needs vmagent: cargo xtask test"]
fn vmagent_sends_a_tenants_credentials_verbatim() {
    let (directory, (target, heads), (store, _writes)) =
        (tempfile::tempdir().unwrap(), backend(), backend());
    let auth = json!({"username": {"name": "s", "key": "user"}, "password": {"name": "s", "key": "password"}});
    let spec = json!({"targetEndpoints": [{"targets": [target.to_string()], "interval": "1s", "basicAuth": auth}]});
    let mut cluster = Cluster::with(&[object("VMStaticScrape", "shop/web", &spec.to_string())])
        .secret("shop/s", &[("user", "%{PRIVATE}"), ("password", "\"%{PRIVATE}")]);
    cluster.directory = directory.path().to_str().unwrap().into();
    write(&cluster.scrapes(ALL), directory.path());
    let arguments = [
        "-promscrape.config=vmagent.yaml",
        "-httpListenAddr=",
        &format!("-remoteWrite.url=http://{store}"),
    ];
    let mut vmagent = Command::new("vmagent");
    let _running = Running(
        vmagent
            .args(arguments)
            .env("PRIVATE", "leaked")
            .current_dir(&directory)
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    let head = heads.recv_timeout(PATIENCE).unwrap();
    assert!(head.contains(&BASE64_STANDARD.encode("%{PRIVATE}:\"%{PRIVATE}")), "{head}");
}

#[test]
#[ignore = "needs vmauth: cargo xtask test"]
fn vmauth_lets_through_its_users_and_nobody_else() {
    let (directory, (store, heads)) = (tempfile::tempdir().unwrap(), backend());
    let route = json!({"static": {"url": format!("http://{store}")}, "paths": ["/"], "target_path_suffix": "/tenant"});
    let spec = json!({"password": "hunter2", "targetRefs": [route]});
    let cluster = Cluster::with(&[object("VMUser", "shop/ada", &spec.to_string())]);
    write(&cluster.users(ALL), directory.path());
    let (_running, address) = start_vmauth("vmauth", directory.path(), "127.6.0.2");
    assert!(is_let_through(address, "/api/v1/query", "ada:hunter2"));
    assert!(heads.recv().unwrap().starts_with("GET /tenant/api/v1/query "));
    assert!(is_let_through(address, "/", "ada:hunter2"));
    assert!(!is_let_through(address, "/api/v1/query", "ada:wrong"));

    write(&Cluster::with(&[]).users(ALL), directory.path());
    let (_running, address) = start_vmauth("vmauth", directory.path(), "127.6.0.2");
    assert!(!is_let_through(address, "/", "nobody:") && !is_let_through(address, "/a", "nobody:"));
}

#[test]
#[ignore = "needs vmauth: cargo xtask test"]
fn a_client_cannot_override_the_headers_of_its_user() {
    for (tag, programs) in releases() {
        let (directory, (store, heads)) = (tempfile::tempdir().unwrap(), backend());
        let fixed = json!({"url": format!("http://{store}")});
        let spec = json!({
            "bearerToken": "t1",
            "headers": ["X-Scope-OrgID: team-a", "X-Class: user"],
            "response_headers": (tag == NEWER).then_some(["X-Resp: yes"]),
            "targetRefs": [{"static": fixed, "paths": ["/own"], "headers": ["X-Class: route"]}, {"static": fixed}],
        });
        let cluster = Cluster::with(&[object("VMUser", "shop/ada", &spec.to_string())]).tag(tag);
        write(&cluster.users(ALL), directory.path());
        let (_running, address) =
            start_vmauth(&format!("{programs}/vmauth"), directory.path(), "127.6.0.3");
        for (path, class) in [("/own", "route"), ("/other", "user")] {
            let (mut stream, mut response) = (TcpStream::connect(address).unwrap(), String::new());
            let headers = "Authorization: Bearer t1\r\nX-Scope-OrgID: other";
            write!(stream, "GET {path} HTTP/1.0\r\n{headers}\r\n\r\n").unwrap();
            stream.read_to_string(&mut response).unwrap();
            let head = heads.recv_timeout(PATIENCE).unwrap().to_lowercase();
            let values =
                |name| head.lines().filter_map(|line| line.strip_prefix(name)).collect::<Vec<_>>();
            assert_eq!(
                [values("x-scope-orgid: "), values("x-class: ")],
                [["team-a"], [class]],
                "{tag}"
            );
            assert_eq!(response.contains("X-Resp: yes"), tag == NEWER, "{response}");
        }
    }
}
