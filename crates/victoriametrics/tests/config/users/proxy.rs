//! The objects around a VMAuth, and the real vmauth.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    process::{Child, Command},
    thread,
    time::{Duration, Instant},
};

use portwarden_victoriametrics::{Defaults, Observed, ParentKind};
use serde_json::{Value, json};

use crate::{ALL, Cluster, describe, fields::pem, object, parse, programs::releases, verdicts};

/// The object of this kind that a VMAuth gives, or the VMAuth's first fault.
fn rendered(spec: &str, kind: &str) -> Result<Value, String> {
    let auth =
        json!({"metadata": {"name": "main", "namespace": "monitoring"}, "spec": parse(spec)});
    let observed = Observed::new(Defaults::default(), "portwarden:1".into());
    let (outcome, _) = ParentKind::VMAuth.render(&auth, &observed);
    let bundle = outcome.map_err(|faults| describe(&faults[0]))?;
    let found = bundle.all_objects().find(|object| object.json["kind"] == kind);
    Ok(found.map(|object| object.json.clone()).unwrap_or_default())
}

#[test]
fn every_rule_of_an_http_route_sends_to_vmauth() {
    let route = |spec| rendered(spec, "HTTPRoute").unwrap()["spec"].take();
    let backends = json!([{"name": "vmauth-main", "port": 9000}]);
    let matches = json!([{"path": {"type": "PathPrefix", "value": "/"}}]);
    assert_eq!(
        route("{port: 9000, httpRoute: {hostnames: [a.test], parentRefs: [{name: g, port: 443}]}}"),
        json!({
            "hostnames": ["a.test"],
            "parentRefs": [{"name": "g", "port": 443}],
            "rules": [{"matches": matches, "backendRefs": backends}],
        })
    );
    assert_eq!(
        route("{port: 9000, httpRoute: {extraRules: [{timeouts: {request: 1m}}]}}")["rules"],
        json!([{"timeouts": {"request": "1m"}, "backendRefs": backends}])
    );
    assert_eq!(rendered("httpRoute: {}", "HTTPRoute"), Ok(Value::Null));
    let local = "{extraArgs: {httpListenAddr: '127.0.0.1:80'}, httpRoute: {hostnames: [a]}}";
    assert!(
        rendered(local, "HTTPRoute").unwrap_err().starts_with("spec.httpRoute: vmauth listens")
    );
}

#[test]
fn an_external_config_is_a_key_of_a_secret_or_a_file() {
    let controller = |spec| rendered(spec, "Deployment");
    assert_eq!(
        controller("externalConfig: {secretRef: {name: a, key: config.yaml}}").unwrap()["spec"],
        controller("configSecret: a").unwrap()["spec"]
    );
    let local = controller("externalConfig: {localPath: /a}").unwrap().to_string();
    assert!(local.contains("-auth.config=/a\"") && local.contains("-configCheckInterval=1m"));
    assert_eq!(
        controller("{configSecret: a, externalConfig: {localPath: /a}}").unwrap_err(),
        "spec.externalConfig: vmauth takes one config"
    );
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[test]
#[ignore = "needs vmauth: cargo xtask test"]
fn vmauth_shows_a_backend_the_login_and_parameters_of_its_route() {
    let [_, (tag, programs)] = releases();
    let (directory, store) =
        (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let pair = rcgen::generate_simple_self_signed(["a.test".into()]).unwrap();
    let [cert, key] = [
        pem("CERTIFICATE", pair.cert.der()),
        pem("PRIVATE KEY", &pair.signing_key.serialize_der()),
    ];
    let spec = "
bearerToken: t
dump_request_on_errors: true
tlsConfig: {ca: &cert {secret: {name: s, key: cert}}, cert: *cert, keySecret: {name: s, key: key}, serverName: a.test, insecureSkipVerify: true}
targetRefs:
- name: store
  query_args: [{name: extra_label, values: ['a=b c']}]
  targetRefBasicAuth: {username: {name: s, key: user}, password: {name: s, key: password}}";
    let mut cluster = Cluster::with(&[object("VMUser", "a/ada", spec)])
        .secret("a/s", &[("cert", &cert), ("key", &key), ("user", "a"), ("password", "b\n")])
        .tag(tag);
    cluster.directory = directory.path().to_str().unwrap().into();
    let url = format!("http://{}", store.local_addr().unwrap());
    let generated = cluster.users(&format!(
        "{{{ALL}, defaultTargetRefs: [{{name: store, static: {{url: '{url}'}}}}],
          unauthorizedAccessConfig: [{{src_paths: [/open], url_prefix: '{url}'}}], tlsConfig: {{serverName: a}}}}"
    ));
    assert_eq!(verdicts(&generated), ["ada: applied"]);
    assert!(generated.files().all(|(name, _)| name >= "config.yaml"));
    for (name, text) in generated.files() {
        fs::write(directory.path().join(name), text).unwrap();
    }

    // The test's own loopback address keeps other tests from taking the port meanwhile.
    let address = TcpListener::bind("127.6.0.18:0").unwrap().local_addr().unwrap();
    let mut command = Command::new(format!("{programs}/vmauth"));
    command.args(["-auth.config=config.yaml", "-loggerLevel=ERROR"]).current_dir(&directory);
    let mut vmauth = Running(command.arg(format!("-httpListenAddr={address}")).spawn().unwrap());
    let deadline = Instant::now() + Duration::from_mins(2);
    let mut client = loop {
        if let Ok(client) = TcpStream::connect(address) {
            break client;
        }
        assert!(vmauth.0.try_wait().unwrap().is_none() && Instant::now() < deadline);
        thread::sleep(Duration::from_millis(20));
    };
    let backend = thread::spawn(move || {
        let (mut stream, _) = store.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n").unwrap();
        head
    });
    client
        .write_all(b"GET /q?extra_label=mine HTTP/1.0\r\nAuthorization: Bearer t\r\n\r\n")
        .unwrap();
    let mut response = String::new();
    client.read_to_string(&mut response).unwrap();
    assert!(response.starts_with("HTTP/1.0 200"), "{response}");
    let head = backend.join().unwrap();
    assert_eq!(head[0], "GET /q?extra_label=a%3Db+c HTTP/1.1");
    assert!(head.contains(&"Authorization: Basic YTpi".to_owned()), "{head:?}");
}
