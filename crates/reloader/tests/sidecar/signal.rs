//! Reloading by signal, with real processes.

#![cfg(target_os = "linux")]

use std::{fs, process::Stdio};

use tokio::process::{Child, Command};

use crate::pod::{KEY, Pod, until};

/// A shell under a name of its own, which copies the config to `loaded` at each SIGUSR1. Under `nohup` it could not trap SIGHUP.
async fn start(pod: &Pod, name: &str, loaded: &str) -> Child {
    let script = format!(
        "trap 'cp output/{KEY} {loaded}' USR1; echo > {loaded}; while :; do sleep 0.1; done"
    );
    let mut command = Command::new(pod.path(name));
    let child = command
        .args(["-c", &script])
        .current_dir(pod.path(""))
        .stdin(Stdio::null())
        .kill_on_drop(true)
        .spawn();
    until(async || pod.path(loaded).exists(), |exists| *exists).await;
    child.unwrap()
}

#[tokio::test]
async fn the_oldest_process_of_the_name_gets_the_signal() {
    let pod = Pod::start("one").await;
    let name = format!("pw-{}", std::process::id());
    std::os::unix::fs::symlink("/bin/sh", pod.path(&name)).unwrap();
    let sidecar = pod.sidecar(&format!("--signal=SIGUSR1 --process={name}"));
    pod.mount("source", "two");
    sidecar.counts(r#"reloads_total{result="failed"}"#).await;

    let _master = start(&pod, &name, "master").await;
    let _worker = start(&pod, &name, "worker").await;
    pod.mount("source", "three");
    until(async || fs::read_to_string(pod.path("master")).unwrap(), |loaded| loaded == "three")
        .await;
    sidecar.runs("three").await;
    assert_eq!(fs::read_to_string(pod.path("worker")).unwrap(), "\n");
}
