//! New pods while a config is rejected, copied volumes, and programs that crash.

use std::fs;

use portwarden_reloader::{
    last_good::{CONFIG, LastGood},
    report::{Problem, Report},
    run,
};
use tokio::net::TcpListener;

use crate::{
    pod::{KEY, Pod, free_address, hash, report_key, until},
    program::Program,
};

const COPY: &str = "--copy-dir=%/rules=%/copy";

/// Mounts what the operator keeps once other pods have accepted `good`, and perhaps rejected a later config.
fn keep(pod: &Pod, good: &str, rejected: Option<&str>) {
    let current = |content: &str| [(CONFIG.to_owned(), [(KEY.to_owned(), content.into())].into())];
    let mut report = Report { running: Some(hash(good)), ..Report::default() };
    let mut kept = LastGood::default().updated(current(good), &report, &report_key());
    if let Some(bad) = rejected {
        report.rejected = Some(Problem::new(hash(bad), "no"));
        kept = kept.updated(current(bad), &report, &report_key());
    }
    for (name, chunk) in kept.chunks() {
        fs::write(pod.path("operator").join(name), chunk).unwrap();
    }
}

#[tokio::test]
async fn a_new_pod_starts_on_the_last_good_config_and_then_tries_the_new_one() {
    // This program takes `two`, as a newer version might.
    for (newest, read, runs) in [("bad", &["bad", "one"][..], "one"), ("two", &["two"], "two")] {
        let pod = Pod::mounting(newest);
        keep(&pod, "one", Some(newest));
        pod.init().await.unwrap();
        assert_eq!(pod.output(), "one");
        let program = Program::start(&pod).await;
        let sidecar = pod.sidecar(&program.direct());
        program.has_read(read).await;
        sidecar.runs(runs).await;
    }
}

#[tokio::test]
async fn a_config_that_nobody_rejected_goes_first_so_a_revoked_password_does_not_return() {
    let pod = Pod::mounting("new password");
    keep(&pod, "old password", Some("bad"));
    pod.init().await.unwrap();
    assert_eq!(pod.output(), "new password");
    let program = Program::start(&pod).await;
    pod.sidecar(&program.direct()).runs("new password").await;
    assert_eq!(program.memory().read, ["new password"]);
}

#[tokio::test]
async fn a_program_that_cannot_start_gets_the_last_good_config_without_the_operator() {
    let pod = Pod::mounting("bad");
    keep(&pod, "one", None);
    pod.init().await.unwrap();
    let address = free_address("127.0.0.1");
    let sidecar = pod.sidecar(&format!("--reload-url=http://{address}/now"));
    until(async || pod.output(), |content| content == "one").await;
    let program = Program::start_at(&pod, address).await;
    program.has_read(&["one", "bad", "one"]).await;
    sidecar.runs("one").await;
}

#[tokio::test]
async fn a_broken_archive_does_not_fail_a_new_pod() {
    let pod = Pod::mounting(b"\x1f\x8b\x08cut short");
    keep(&pod, "one", None);
    pod.init().await.unwrap();
    assert_eq!(pod.output(), "one");
}

#[tokio::test]
async fn a_config_that_crashes_the_program_is_rolled_back_and_not_tried_again() {
    let pod = Pod::start("one").await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let sidecar = pod.sidecar(&format!("--reload-url=http://{address}/now --confirm-timeout=1"));
    sidecar.runs("one").await;
    pod.mount("source", "two");
    // It ends at the first call. A check whether it is up sends nothing.
    while listener.accept().await.unwrap().0.peek(&mut [0]).await.unwrap() == 0 {}
    drop(listener);

    sidecar.counts(r#"reloads_total{result="rejected"}"#).await;
    until(async || pod.output(), |content| content == "one").await;
    let program = Program::start_at(&pod, address).await;
    sidecar.counts(r#"reloads_total{result="accepted"}"#).await;
    pod.mount("source", "three");
    program.has_read(&["one", "three"]).await;
}

#[tokio::test]
async fn a_rejected_volume_is_rolled_back_and_blocks_nothing_else() {
    let pod = Pod::mounting("one");
    pod.mount("rules", "first");
    run(pod.args(&format!("--once {COPY}"))).await.unwrap();
    let copy = || fs::read_to_string(pod.path("copy").join(KEY)).unwrap();
    assert_eq!(copy(), "first");
    let program = Program::start(&pod).await;
    let sidecar = pod.sidecar(&format!("{} {COPY}", program.direct()));
    sidecar.runs("one").await;

    pod.mount("rules", "bad");
    program.has_read(&["one+bad", "one+first"]).await;
    sidecar.shows("config_current 0").await;

    pod.mount("source", "two");
    sidecar.runs("two").await;
    assert_eq!(copy(), "first");
    pod.mount("rules", "second");
    sidecar.shows("config_current 1").await;
    assert_eq!(copy(), "second");
}
