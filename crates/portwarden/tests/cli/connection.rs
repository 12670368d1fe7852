//! Reaching the API server: kubeconfigs and proxies. Every server here is the test's own, on loopback.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use serde_json::{Value, json};

use crate::support::{Project, Run};

const SECRET: &str = "hunter2";

/// Hands each connection, with the first line of its request, to `answer`.
fn serve(answer: impl Fn(&str, TcpStream) + Clone + Send + 'static) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for stream in listener.incoming().map(Result::unwrap) {
            let answer = answer.clone();
            thread::spawn(move || {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                if let Some(request) = head.first() {
                    answer(request, stream);
                }
            });
        }
    });
    address
}

/// An API server whose every list is empty.
fn empty_cluster() -> SocketAddr {
    serve(|request, mut stream| {
        let is_discovery = request.starts_with("GET /apis ");
        let body =
            if is_discovery { r#"{"groups": []}"# } else { r#"{"metadata": {}, "items": []}"# };
        let head =
            format!("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}", body.len());
        write!(stream, "{head}\r\n\r\n{body}").unwrap();
    })
}

/// An HTTP proxy that leads only to `target`, and the requests that it gets.
fn proxy_to(target: SocketAddr) -> (SocketAddr, Receiver<String>) {
    let (sender, requests) = mpsc::channel();
    let address = serve(move |request, client| {
        sender.send(request.to_owned()).unwrap();
        let server = TcpStream::connect(target).unwrap();
        (&client).write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        thread::scope(|scope| {
            for (mut from, mut to) in [(&client, &server), (&server, &client)] {
                scope.spawn(move || io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Write)));
            }
        });
    });
    (address, requests)
}

fn kubeconfig(server: SocketAddr, user: &Value) -> String {
    let config = json!({
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": {"server": format!("http://{server}"), "insecure-skip-tls-verify": true}}],
        "users": [{"name": "u", "user": user}],
    });
    config.to_string()
}

/// Runs with no variables but these and `KUBECONFIG`.
fn run(kubeconfig: &str, arguments: &str, variables: &[(&str, &str)]) -> Run {
    let project = Project::new(&[("config", kubeconfig)]);
    let mut command = project.command(arguments);
    Run::of(command.env_clear().env("KUBECONFIG", "absent:config").envs(variables.iter().copied()))
}

#[test]
fn a_proxy_is_used_unless_the_server_is_exempt() {
    let server = empty_cluster();
    let (proxy, requests) = proxy_to(server);
    let (url, bare) = (format!("http://{proxy}"), proxy.to_string());
    for (variables, is_proxied) in [
        (&[("HTTPS_PROXY", url.as_str())][..], true),
        (&[("https_proxy", &bare)], true),
        (&[("HTTPS_PROXY", &url), ("NO_PROXY", ".example.test")], true),
        (&[("HTTPS_PROXY", &url), ("NO_PROXY", ".example.test,127.0.0.1")], false),
        (&[("HTTPS_PROXY", &url), ("no_proxy", "127.0.0.0/8")], false),
    ] {
        let run = run(&kubeconfig(server, &json!({})), "check --cluster", variables);
        assert_eq!(run.status, 0, "{variables:?}: {}", run.stderr);
        let seen: Vec<_> = requests.try_iter().collect();
        assert_eq!(!seen.is_empty(), is_proxied, "{variables:?}");
        assert!(
            seen.iter().all(|line| line.starts_with(&format!("CONNECT {server} "))),
            "{seen:?}"
        );
    }
}

#[track_caller]
fn refuses_discreetly(run: &Run, message: &str) {
    run.refused_with(message);
    assert!(!format!("{}{}", run.stdout, run.stderr).contains(SECRET), "{}", run.stderr);
}

#[test]
fn a_malformed_kubeconfig_is_named_and_not_quoted() {
    for user in [format!("{{token: {SECRET}: x}}"), SECRET.to_owned()] {
        let config = format!("users:\n- name: u\n  user: {user}\n");
        for arguments in [
            "check --cluster",
            "ports --cluster --kubeconfig=config",
            "why web --context=c",
            "nodes",
            "rollout status web",
            "operator --log-level=trace",
            "agent --node=a --log-level=trace",
        ] {
            let run = run(&config, arguments, &[]);
            refuses_discreetly(&run, "kubeconfig config: it is malformed at line 3, column");
        }
    }
}

#[test]
fn a_credential_that_cannot_be_used_is_not_quoted() {
    let server = empty_cluster();
    let plugin = |script: String| json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "/bin/sh", "args": ["-c", script]}});
    for (user, message) in [
        (plugin(format!("echo {SECRET}; exit 3")), "plugin /bin/sh ended with exit status: 3"),
        (plugin(format!("echo 'status: {SECRET}'")), "did not print an ExecCredential"),
        (json!({"tokenFile": SECRET}), "cannot read the token's file"),
        (json!({"client-key": SECRET}), "the file that client-key names"),
    ] {
        for arguments in ["check --cluster", "rollout status web"] {
            refuses_discreetly(&run(&kubeconfig(server, &user), arguments, &[]), message);
        }
    }
    let proxy = format!("ftp://user:{SECRET}@{server}");
    let run = run(&kubeconfig(server, &json!({})), "check --cluster", &[("HTTPS_PROXY", &proxy)]);
    refuses_discreetly(&run, "the proxy's URL must start with");
}
