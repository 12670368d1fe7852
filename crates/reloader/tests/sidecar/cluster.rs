//! Following the object through the API, and reporting.

use std::fs;

use portwarden_reloader::report::{Report, Standing};

use crate::{
    api_server::ApiServer,
    pod::{Pod, Sidecar, hash},
    program::Program,
};

async fn start(kind: &'static str) -> (Pod, ApiServer, Program, Sidecar) {
    let pod = Pod::start("one").await;
    let api = ApiServer::start(&pod, kind, "one").await;
    let program = Program::start(&pod).await;
    let sidecar = pod.sidecar(&format!("{} {}", program.direct(), api.flags()));
    sidecar.runs("one").await;
    api.is_watched().await;
    (pod, api, program, sidecar)
}

#[tokio::test]
async fn a_rejection_quotes_the_program_unless_the_config_is_secret() {
    for (kind, ending) in [
        ("ConfigMap", "500 Internal Server Error: cannot parse bad hunter2"),
        (
            "Secret",
            "500 Internal Server Error; its text may quote a Secret, so see the program's log",
        ),
    ] {
        let (pod, api, program, _sidecar) = start(kind).await;
        api.set(Some("bad hunter2"));
        let report = api.last_report(|report| report.rejected.is_some()).await;
        let reason = format!("http://{}/now answered {ending}", program.address);
        assert_eq!(report.standing(hash("bad hunter2")), Standing::Rejected(&reason));
        assert_eq!((report.running, pod.output().as_str()), (Some(hash("one")), "one"));
    }
}

#[tokio::test]
async fn without_the_api_the_volume_is_followed_but_never_backwards() {
    let (pod, api, program, sidecar) = start("Secret").await;
    for content in ["two", "three"] {
        api.set(Some(content));
        sidecar.runs(content).await;
    }
    api.forbid(true);
    sidecar.counts("api_errors_total").await;
    sidecar.kill().await;

    // The init container and the sidecar each read the volume before anything else.
    pod.mount("source", "two");
    pod.init().await.unwrap();
    let sidecar = pod.sidecar(&format!("{} {}", program.direct(), api.flags()));
    sidecar.runs("three").await;
    pod.mount("source", "four");
    sidecar.runs("four").await;

    api.set(Some("five"));
    api.forbid(false);
    api.last_report(|report| report.running == Some(hash("five"))).await;
    assert_eq!(program.memory().read, ["two", "three", "four", "five"]);
}

#[tokio::test]
async fn a_deleted_object_keeps_the_config_until_it_returns() {
    let pod = Pod::start("one").await;
    let api = ApiServer::start(&pod, "Secret", "one").await;
    api.set(None);
    let program = Program::start(&pod).await;
    let sidecar = pod.sidecar(&format!("{} {}", program.direct(), api.flags()));
    api.is_watched().await;
    sidecar.runs("one").await;
    api.set(Some("two"));
    program.has_read(&["two"]).await;
}

#[tokio::test]
async fn a_report_is_repeated_until_it_is_recorded() {
    let (_pod, api, _program, _sidecar) = start("Secret").await;
    let posted = api.reports(|posted| posted.len() >= 2).await;
    let expected = Report { sequence: 1, running: Some(hash("one")), ..Report::default() };
    assert_eq!(posted[..2], [expected.clone(), expected]);
}

#[tokio::test]
async fn a_restarted_sidecar_does_not_repeat_a_recorded_report() {
    let (pod, api, program, sidecar) = start("Secret").await;
    let first = api.last_report(|_| true).await;
    fs::write(pod.path("recorded"), first.encode()).unwrap();
    sidecar.kill().await;
    let before = api.reports(|_| true).await.len();

    let sidecar = pod.sidecar(&format!("{} {}", program.direct(), api.flags()));
    sidecar.runs("one").await;
    api.set(Some("two"));
    let posted = api.reports(|posted| posted.len() > before).await;
    assert_eq!(
        posted[before],
        Report { sequence: 2, running: Some(hash("two")), ..Report::default() }
    );
}
