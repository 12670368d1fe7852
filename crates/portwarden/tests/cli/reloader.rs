//! What only the reloader's own process shows: its environment, its log and its exit.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Command, Stdio};

fn reloader(pod: &Path, config: &[u8]) -> Command {
    fs::create_dir_all(pod.join("source")).unwrap();
    fs::write(pod.join("source/app.yaml"), config).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_portwarden"));
    command.args(["reloader", "--source-dir=source", "--output-dir=output", "--state-dir=state"]);
    command.current_dir(pod).env_clear();
    command
}

#[test]
fn only_listener_variables_are_expanded() {
    let pod = tempfile::tempdir().unwrap();
    let mut init = reloader(pod.path(), b"$(LISTENER_HTTP_PORT) $(TOKEN)");
    let output =
        init.arg("--once").envs([("LISTENER_HTTP_PORT", "80"), ("TOKEN", "x")]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(fs::read_to_string(pod.path().join("output/app.yaml")).unwrap(), "80 $(TOKEN)");
}

#[test]
fn a_broken_first_config_names_its_key() {
    let pod = tempfile::tempdir().unwrap();
    let output = reloader(pod.path(), b"\x1f\x8bhunter2").arg("--once").output().unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(
        error.contains("key app.yaml is not valid gzip") && !error.contains("hunter2"),
        "{error}"
    );
}

#[test]
fn it_runs_without_credentials_and_sigterm_ends_it_in_the_middle_of_a_call() {
    let pod = tempfile::tempdir().unwrap();
    let program = TcpListener::bind("127.0.0.1:0").unwrap();
    let own_address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut sidecar = reloader(pod.path(), b"config")
        .args(["--secret=app", &format!("--listen-address={own_address}")])
        .arg(format!("--reload-url=http://{}/", program.local_addr().unwrap()))
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut log = BufReader::new(sidecar.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(log.any(|line| line.contains("following its volume meanwhile")));
    let _unanswered = program.accept().unwrap();

    let terminate = format!("kill -TERM {}", sidecar.id());
    assert!(Command::new("sh").args(["-c", &terminate]).status().unwrap().success());
    assert_eq!(sidecar.wait().unwrap().code(), Some(0));
    assert!(!log.any(|line| line.contains("did not answer")));
}
