//! Following the volume, and reloading by URL.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::Arc,
};

use http::{Method, StatusCode};
use portwarden_reloader::run;
use portwarden_server::bind;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::{
    pod::{Pod, free_address, get, until},
    program::Program,
};

const FAILED: &str = r#"reloads_total{result="failed"}"#;
const REJECTED: &str = r#"reloads_total{result="rejected"}"#;
const BROKEN_ARCHIVE: &[u8] = b"\x1f\x8b\x08cut short";

#[tokio::test]
async fn a_change_is_one_reload_and_the_start_is_none_on_either_ip_family() {
    for ip in ["127.0.0.1", "::1"] {
        let pod = Pod::start("one").await;
        let program = Program::start_at(&pod, free_address(ip)).await;
        let sidecar =
            pod.sidecar_at(free_address(ip), &format!("{} --reload-method=PUT", program.direct()));
        sidecar.runs("one").await;
        pod.mount("source", "two");
        sidecar.runs("two").await;
        assert_eq!(program.memory().read, ["two"]);
        assert_eq!(program.memory().method, Method::PUT);
        assert_eq!(std::fs::read_dir(pod.path("output")).unwrap().count(), 1);
    }
}

#[tokio::test]
async fn no_host_means_both_ip_families() {
    let port = free_address("::").port();
    let _listener = bind(&format!(":{port}").parse().unwrap(), "port").unwrap();
    for ip in ["127.0.0.1", "::1"] {
        tokio::net::TcpStream::connect((ip, port)).await.unwrap();
    }
}

#[tokio::test]
async fn a_taken_port_is_an_error_that_names_it() {
    let pod = Pod::start("one").await;
    let program = Program::start(&pod).await;
    let error =
        run(pod.args(&format!("{} --listen-address={}", program.direct(), program.address))).await;
    let expected = format!("cannot listen on {}; choose another --listen-address", program.address);
    assert_eq!(error.unwrap_err().to_string(), expected);
}

#[tokio::test]
async fn a_rejection_puts_the_last_good_file_back_and_a_fix_heals_it() {
    let pod = Pod::start("one").await;
    let program = Program::start(&pod).await;
    let sidecar = pod.sidecar(&program.direct());
    sidecar.runs("one").await;
    pod.mount("source", "bad");
    program.has_read(&["bad", "one"]).await;
    sidecar.shows("config_current 0").await;
    assert!(get(sidecar.address, "/health").await.starts_with("HTTP/1.0 200"));

    pod.mount("source", "two");
    sidecar.runs("two").await;
    sidecar.shows("config_current 1").await;
}

#[tokio::test]
async fn a_metric_left_by_the_last_reload_is_not_the_verdict() {
    for (metric, timeout) in [("reload_successful", 600), ("flag_alone", 5)] {
        let pod = Pod::start("one").await;
        let program = Program::start(&pod).await;
        let sidecar =
            pod.sidecar(&format!("{} --confirm-timeout={timeout}", program.confirmed_by(metric)));
        sidecar.runs("one").await;
        // The metric stays 1 for a while after the first call, and 0 after the second.
        pod.mount("source", "bad");
        program.has_read(&["bad", "one"]).await;
        pod.mount("source", "two");
        sidecar.runs("two").await;
        assert_eq!(program.memory().read, ["bad", "one", "two"]);
        sidecar.shows(&format!("{REJECTED} 1")).await;
    }
}

#[tokio::test]
async fn a_counted_reload_that_hangs_is_not_accepted() {
    let pod = Pod::start("one").await;
    let program = Program::start(&pod).await;
    let sidecar =
        pod.sidecar(&format!("{} --confirm-timeout=3", program.confirmed_by("counted_successful")));
    sidecar.runs("one").await;
    let brake = program.brake.lock().await;
    pod.mount("source", "bad");
    sidecar.counts(FAILED).await;
    sidecar.shows(r#"reloads_total{result="accepted"} 0"#).await;
    drop(brake);
    until(async || pod.output(), |content| content == "one").await;
}

#[tokio::test]
async fn a_missing_metric_confirms_nothing() {
    let pod = Pod::start("one").await;
    let program = Program::start(&pod).await;
    let sidecar = pod.sidecar(&format!("{} --confirm-timeout=1", program.confirmed_by("absent")));
    pod.mount("source", "two");
    sidecar.counts(FAILED).await;
    assert!(!get(sidecar.address, "/metrics").await.contains("config_info{"));
}

#[tokio::test]
async fn a_program_that_is_not_ready_is_asked_again() {
    let pod = Pod::start("one").await;
    let program = Program::start(&pod).await;
    let sidecar = pod.sidecar(&program.direct());
    program.memory().status = Some(StatusCode::SERVICE_UNAVAILABLE);
    pod.mount("source", "two");
    sidecar.counts(FAILED).await;
    program.memory().status = None;
    sidecar.runs("two").await;
    sidecar.shows(&format!("{REJECTED} 0")).await;
}

#[tokio::test]
async fn a_program_that_is_down_finds_the_newest_config() {
    let pod = Pod::start("bad from the start").await;
    let address = free_address("127.0.0.1");
    let sidecar = pod.sidecar(&format!("--reload-url=http://{address}/now"));
    pod.mount("source", "two");
    sidecar.counts(FAILED).await;
    pod.mount("source", "three");
    until(async || pod.output(), |content| content == "three").await;
    let program = Program::start_at(&pod, address).await;
    sidecar.runs("three").await;
    assert_eq!(program.memory().read, ["three"]);
}

#[tokio::test]
async fn a_broken_archive_never_reaches_the_program() {
    let error = Pod::mounting(BROKEN_ARCHIVE).init().await.unwrap_err().to_string();
    assert!(error.starts_with("cannot use the config: key "), "{error}");

    let pod = Pod::start("one").await;
    let program = Program::start(&pod).await;
    let sidecar = pod.sidecar(&program.direct());
    sidecar.runs("one").await;
    pod.mount("source", BROKEN_ARCHIVE);
    sidecar.counts(REJECTED).await;
    assert_eq!(pod.output(), "one");
    pod.mount("source", "two");
    program.has_read(&["two"]).await;
}

#[tokio::test]
async fn a_watched_directory_reloads_the_program() {
    let pod = Pod::mounting("one");
    pod.mount("rules", "first");
    run(pod.args("--once --watch-dir=%/rules")).await.unwrap();
    let program = Program::start(&pod).await;
    let sidecar = pod.sidecar(&format!("{} --watch-dir=%/rules", program.direct()));
    sidecar.runs("one").await;
    assert!(program.memory().read.is_empty());
    pod.mount("rules", "second");
    program.has_read(&["one"]).await;
}

#[tokio::test]
async fn restarts_keep_the_last_good_config_and_the_rejection() {
    let pod = Pod::start("one").await;
    let program = Program::start(&pod).await;
    let sidecar = pod.sidecar(&program.direct());
    pod.mount("source", "two");
    sidecar.runs("two").await;
    sidecar.kill().await;

    pod.mount("source", "bad");
    let sidecar = pod.sidecar(&program.direct());
    sidecar.shows(r#"reloads_total{result="accepted"} 1"#).await;
    sidecar.kill().await;

    // A node that restarts the pod runs the init container again.
    pod.init().await.unwrap();
    assert_eq!(pod.output(), "two");
    pod.sidecar(&program.direct()).runs("two").await;
    assert_eq!(program.memory().read, ["two", "bad", "two"]);
}

#[tokio::test]
async fn the_hash_matches_no_guess_until_the_operators_key_comes() {
    let pod = Pod::start("one").await;
    std::fs::rename(pod.path("operator/key"), pod.path("key")).unwrap();
    let program = Program::start(&pod).await;
    let mut shown = Vec::new();
    for _ in 0..2 {
        let sidecar = pod.sidecar(&program.direct());
        sidecar.shows("config_current 1").await;
        let page = get(sidecar.address, "/metrics").await;
        shown.push(page.lines().find(|line| line.contains("{hash=")).unwrap().to_owned());
        sidecar.kill().await;
    }
    assert_ne!(shown[0], shown[1]);

    let sidecar = pod.sidecar(&program.direct());
    sidecar.shows("config_current 1").await;
    std::fs::rename(pod.path("key"), pod.path("operator/key")).unwrap();
    sidecar.runs("one").await;
}

#[tokio::test]
async fn unreadable_state_costs_one_reload() {
    let pod = Pod::start("one").await;
    for entry in std::fs::read_dir(pod.path("state")).unwrap() {
        std::fs::write(entry.unwrap().path(), "{").unwrap();
    }
    let program = Program::start(&pod).await;
    pod.sidecar(&program.direct()).runs("one").await;
    assert_eq!(program.memory().read, ["one"]);
}

#[tokio::test]
async fn https_works_with_a_certificate_for_another_name() {
    let rcgen::CertifiedKey { cert, signing_key } =
        rcgen::generate_simple_self_signed(["app.test".into()]).unwrap();
    #[expect(deprecated, reason = "post-quantum key exchange does not matter here")]
    let builder =
        ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = Arc::new(builder.with_single_cert(vec![cert.into()], signing_key.into()).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/reload", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let mut stream =
                StreamOwned::new(ServerConnection::new(Arc::clone(&config)).unwrap(), socket);
            if BufReader::new(&mut stream).lines().map_while(Result::ok).any(|line| line.is_empty())
            {
                stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").unwrap();
            }
        }
    });

    let pod = Pod::start("one").await;
    pod.mount("source", "two");
    pod.sidecar(&format!("--reload-url={url}")).runs("two").await;
}
