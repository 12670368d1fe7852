//! The reloader and the agent: their memory, and how soon a config reaches its program.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::iter;
use std::net::TcpListener;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::api::Api;
use super::goals::{Goals, median};
use super::process::{Process, eventually};
use super::{operator, populate};
use crate::cargo;
use crate::cluster::{self, Cluster};
use crate::shell::{Run, command};

const SECRETS: &str = "/api/v1/namespaces/default/secrets";
const AGENT: &str = "127.0.0.1:19537";
const EXPORTER: &str = "127.0.0.1:19538";
const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Args {
    /// How many configs are reloaded, and how many seconds the agent samples and is scraped
    #[arg(long, default_value_t = 40, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
}

pub fn run(args: &Args, goals: &mut Goals) -> Result<()> {
    cluster::prepare()?;
    let binary = cargo::static_binary()?;
    Cluster::with_frozen_control_plane(|cluster| {
        reloader(cluster, &binary, args.rounds, goals)?;
        agent(cluster, &binary, args.rounds, goals)
    })
}

fn reloader(cluster: &Cluster, binary: &Path, rounds: u16, goals: &mut Goals) -> Result<()> {
    // As large as a config with a hundred scrape jobs.
    let config = |round| {
        format!(
            "# {round}\n{}",
            "- {job_name: web, static_configs: [{targets: [web:80]}]}\n".repeat(100)
        )
    };
    let data = |round| json!({"stringData": {"config.yaml": config(round)}});
    let (api, home) = (Api::new(cluster)?, tempfile::tempdir()?);
    let mut secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "config"}});
    secret["stringData"] = data(0)["stringData"].take();
    cluster.apply(&secret.to_string())?;
    for directory in ["source", "output", "state"] {
        fs::create_dir(home.path().join(directory))?;
    }
    fs::write(home.path().join("source/config.yaml"), config(0))?;

    let (url, reloads) = program()?;
    let mut reloader = command(binary);
    reloader.current_dir(&home).args([
        "reloader",
        "--source-dir=source",
        "--output-dir=output",
        "--state-dir=state",
    ]);
    reloader.args(["--secret=config", "--reload-url", &url, "--listen-address=127.0.0.1:19536"]);
    reloader.args([
        "--noted-file=noted",
        "--pod-name=web",
        "--pod-namespace=default",
        "--pod-uid=1",
    ]);
    let reloader = spawn(reloader.arg("--kubeconfig").arg(cluster.state()?.join("kubeconfig")))?;
    let (watch, sightings) = api.watch(SECRETS, "config")?;
    sightings.recv_timeout(TIMEOUT)?;
    let shows = |sample: &str| {
        reloader.memory()?;
        let page = scrape("http://127.0.0.1:19536");
        Ok(page.is_ok_and(|page| page.lines().any(|line| line.ends_with(sample))))
    };
    eventually("the first config to count as loaded", || shows("config_current 1"))?;

    let (mut to_watch, mut to_program) = (Vec::new(), Vec::new());
    for round in 1..=rounds {
        let start = api.timed_patch(&format!("{SECRETS}/config"), &data(round))?;
        for (moments, times) in [(&sightings, &mut to_watch), (&reloads, &mut to_program)] {
            let mut moments = iter::from_fn(|| moments.recv_timeout(TIMEOUT).ok());
            let moment =
                moments.find(|moment| *moment > start).context("the change did not arrive")?;
            times.push(moment.duration_since(start).as_secs_f64() * 1e3);
        }
        let written = fs::read_to_string(home.path().join("output/config.yaml"))?;
        ensure!(written == config(round), "the program was reloaded with another config");
        // The reloader now watches the program for a second, and the next change would wait for that.
        // With no init container, the first config was a reload too.
        let accepted = format!("reloads_total{{result=\"accepted\"}} {}", u32::from(round) + 1);
        eventually("the reload to count as accepted", || shows(&accepted))?;
    }
    let (seen, loaded, memory) = (median(&to_watch), median(&to_program), reloader.memory()?);
    println!("A change reaches a bare watch in {seen:.1} ms, and the program in {loaded:.1} ms");
    goals.at_most("reload / watch, time", loaded / seen, 5.0);
    println!("  the reloader    {memory}\n  the watch, curl {}", watch.memory()?);
    goals.at_most("the reloader's private MiB", memory.private, 2.0);
    Ok(())
}

/// A program that accepts every reload: its URL, and the times of the reload requests.
fn program() -> Result<(String, Receiver<Instant>)> {
    let (listener, (sender, reloads)) = (TcpListener::bind("127.0.0.1:0")?, mpsc::channel());
    let url = format!("http://{}/-/reload", listener.local_addr()?);
    thread::spawn(move || -> Result<()> {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            // The reloader also connects only to see that the program is up.
            if lines.take_while(|line| !line.is_empty()).count() > 0 {
                sender.send(Instant::now())?;
                stream.write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n")?;
            }
        }
        Ok(())
    });
    Ok((url, reloads))
}

fn agent(cluster: &Cluster, binary: &Path, rounds: u16, goals: &mut Goals) -> Result<()> {
    operator::install(cluster, binary, &["--with=agent"])?;
    populate::nodes(&Api::new(cluster)?, 1)?;
    let mut agent = command(binary);
    agent.args(["agent", "--node=node-0", "--protect-metrics", "--metrics-address", AGENT]);
    agent.args(["--health-address=127.0.0.1:19539", "--sample-seconds=1", "--heartbeat-seconds=5"]);
    let agent = spawn(agent.env("KUBECONFIG", cluster.state()?.join("kubeconfig")))?;
    let exporter =
        spawn(command("prometheus-node-exporter").args(["--web.listen-address", EXPORTER]))?;
    let mut ours = Api::new(cluster)?.curl_to(&format!("https://{AGENT}/metrics"));
    cluster.kubectl(["wait", "--for=create", "nodereport/node-0"]).read()?;
    for _ in 0..rounds {
        thread::sleep(Duration::from_secs(1));
        ours.read()?;
        scrape(&format!("http://{EXPORTER}"))?;
    }
    let memory = agent.memory()?;
    println!(
        "After {rounds} scrapes\n  the agent     {memory}\n  node_exporter {}",
        exporter.memory()?
    );
    goals.at_most("the agent's private MiB", memory.private, 3.0);
    Ok(())
}

fn spawn(program: &mut Command) -> Result<Process> {
    Ok(Process(program.stderr(Stdio::null()).spawn()?))
}

fn scrape(server: &str) -> Result<String> {
    command("curl")
        .args(["--silent", "--fail", "--noproxy", "*", &format!("{server}/metrics")])
        .read()
}
