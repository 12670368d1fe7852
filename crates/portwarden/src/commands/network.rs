//! `portwarden network`

use std::{fmt::Write, path::PathBuf};

use anyhow::{Context, bail, ensure};
use kube::api::ApiResource;
use portwarden_manifest::Object;
use portwarden_network::{
    TABLE,
    cluster::{Cluster, Node, NodeNetwork, Standing, State, Template, Verdict},
    node_networks, templates,
};
use serde::Serialize;

use crate::{
    exit::Exit,
    input::{self, Input, UnitKind},
    live::{self, Kind, Reader},
    output,
    report::{inert, text},
    runtime,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show each node's steps and their undo, as if these templates were applied; it changes nothing
    Plan(Box<Args>),
    /// Change this node's network when it is its turn, and repair drift
    #[cfg(target_os = "linux")]
    Agent(Box<super::Logged<portwarden_network_agent::Args>>),
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Files or directories with templates; `-` is standard input [default: only those in the cluster]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Plan as if this template were deleted; may be repeated
    #[arg(long, value_name = "[NAMESPACE/]NAME")]
    delete: Vec<String>,

    /// Output format
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    #[command(flatten)]
    live: live::Args,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Serialize)]
struct Json<'a> {
    /// Why no node can get a template.
    invalid: Vec<String>,
    nodes: Vec<Row<'a>>,
}

#[derive(Serialize)]
struct Row<'a> {
    name: &'a str,
    state: State,
    message: String,
    templates: Vec<&'a str>,
    refusals: Vec<String>,
    steps: Vec<Pair>,
}

#[derive(Serialize)]
struct Pair {
    step: String,
    undo: String,
}

pub fn run(command: Command) -> anyhow::Result<Exit> {
    match command {
        Command::Plan(args) => plan(&args),
        #[cfg(target_os = "linux")]
        Command::Agent(args) => super::in_pod::network_agent(*args),
    }
}

fn plan(args: &Args) -> anyhow::Result<Exit> {
    let mut wanted = input::Args::default();
    wanted.paths.clone_from(&args.paths);
    let input = Input::load(&wanted, &|_| false)?;
    if let Some(unit) = input.units.iter().find(|unit| unit.kind != UnitKind::File) {
        bail!(
            "{} is a chart or a kustomization; render it, and pipe that into `network plan -`",
            unit.path.display()
        );
    }
    let unreadable = input.unreadable();
    if !unreadable.is_empty() {
        output::stderr(&text::findings(&unreadable, &input));
        return Ok(Exit::CouldNotRun);
    }
    let own: Vec<_> =
        input.objects().filter(|object| TABLE.runs(object.api_version(), object.kind())).collect();
    ensure!(args.paths.is_empty() || !own.is_empty(), "the input holds no HostNetworkTemplate");
    let (mut cluster, namespace) = runtime::block_on(read(&args.live))?;
    for name in &args.delete {
        let name = if name.contains('/') { name.clone() } else { format!("{namespace}/{name}") };
        cluster
            .templates
            .remove(&name)
            .with_context(|| format!("there is no HostNetworkTemplate {name:?}"))?;
    }
    cluster.templates.extend(own.into_iter().map(|object| template(object, &namespace)));

    let verdicts = cluster.judge();
    let standings = cluster.standings(&verdicts, &cluster.turns(&verdicts));
    let json = Json {
        invalid: cluster
            .templates
            .values()
            .filter_map(Template::refusal)
            .map(ToString::to_string)
            .collect(),
        nodes: standings
            .into_iter()
            .map(|standing| Row::of(verdicts.get(standing.name), standing))
            .collect(),
    };
    output::data(&match args.format {
        Format::Text => json.text()?,
        Format::Json => inert::json(&json)?,
    })?;
    let has_seen_all = verdicts.len() == cluster.networks.len();
    let is_fine = has_seen_all
        && json.invalid.is_empty()
        && json.nodes.iter().all(|node| node.state > State::Stalled);
    Ok(if is_fine { Exit::Fine } else { Exit::Findings })
}

/// With the namespace that is meant where none is named.
async fn read(args: &live::Args) -> anyhow::Result<(Cluster, String)> {
    let reader = Reader::connect(args).await?;
    let list = async |kind: ApiResource| {
        let objects = reader.list(&Kind::of(kind.clone())).await?;
        ensure!(
            reader.has_listed(&kind.kind),
            "cannot list the {}s of {}; you need that right, and the part node-network with its CRDs",
            kind.kind,
            reader.server
        );
        Ok(objects)
    };
    let named = |object: &Object| (object.reference().name.clone(), object.root().to_json());
    let nodes = list(Kind::new("v1", "Node").resource().clone()).await?;
    let networks = list(node_networks()).await?;
    ensure!(
        !networks.is_empty(),
        "no node has a network agent; `portwarden install --with node-network` adds them"
    );
    let mut templates = list(templates()).await?;
    templates.retain(|object| !object.root().get("metadata").get("deletionTimestamp").exists());
    let cluster = Cluster {
        nodes: nodes.iter().map(named).map(|(name, json)| (name, Node::from_json(&json))).collect(),
        networks: networks
            .iter()
            .map(named)
            .map(|(name, json)| (name, NodeNetwork::from_json(&json)))
            .collect(),
        templates: templates.iter().map(|object| template(object, "")).collect(),
    };
    Ok((cluster, reader.namespace().to_owned()))
}

fn template(object: &Object, default_namespace: &str) -> (String, Template) {
    let reference = object.reference();
    let name = format!(
        "{}/{}",
        reference.namespace.as_deref().unwrap_or(default_namespace),
        reference.name
    );
    (name.clone(), Template::from_json(&name, &object.root().to_json()))
}

impl<'a> Row<'a> {
    fn of(verdict: Option<&'a Verdict>, Standing { state, name, message }: Standing<'a>) -> Self {
        let steps = verdict.into_iter().flat_map(|own| &own.plan.steps);
        Self {
            name,
            state,
            message,
            templates: verdict
                .into_iter()
                .flat_map(|own| &own.templates)
                .map(|own| &*own.name)
                .collect(),
            refusals: verdict
                .into_iter()
                .flat_map(|own| &own.refusals)
                .map(ToString::to_string)
                .collect(),
            steps: steps
                .map(|step| Pair { step: step.to_string(), undo: step.undo().to_string() })
                .collect(),
        }
    }

    fn headline(&self) -> String {
        let steps = crate::report::count(self.steps.len(), "step");
        match self.state {
            State::Failed => format!("failed, and was undone: {}", self.message),
            State::Stalled => self.message.clone(),
            State::Drifted => format!("has drifted: {}", self.message),
            State::Refused if self.refusals.is_empty() => {
                format!("its agent refuses: {}", self.message)
            }
            State::Waiting if self.steps.is_empty() => format!("waits: {}", self.message),
            State::Waiting => format!("{steps}, which wait: {}", self.message),
            _ if self.steps.is_empty() => "no step".to_owned(),
            _ => steps,
        }
    }
}

impl Json<'_> {
    fn text(&self) -> Result<String, std::fmt::Error> {
        let mut text = String::new();
        for refusal in &self.invalid {
            writeln!(text, "invalid: {}", inert::line(refusal))?;
        }
        for node in &self.nodes {
            writeln!(text, "{}: {}", inert::line(node.name), inert::line(&node.headline()))?;
            for refusal in &node.refusals {
                writeln!(text, "  refused: {}", inert::line(refusal))?;
            }
            for (Pair { step, undo }, number) in node.steps.iter().zip(1..) {
                writeln!(
                    text,
                    "{number:4}. {}\n      undo: {}",
                    inert::line(step),
                    inert::line(undo)
                )?;
            }
        }
        Ok(text)
    }
}
