//! `portwarden rollout`.

mod status;
mod view;

use anyhow::{Context, ensure};
use k8s_openapi::api::apps::v1::StatefulSet;
use kube::api::{Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use portwarden_model::names::ROLLOUT_LABEL;
use portwarden_rollout::annotation;
use serde_json::json;

use crate::exit::Exit;
use crate::{connection, output, runtime};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,

    /// The StatefulSet's namespace [default: the context's]
    #[arg(long, short, global = true)]
    namespace: Option<String>,

    #[command(flatten)]
    connection: connection::Args,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Show a rollout's progress; exit 1 if it has stalled
    Status {
        #[command(flatten)]
        set: Name,
        #[command(flatten)]
        options: status::Options,
    },
    /// Stop replacing pods until resumed
    Pause(Name),
    /// Continue a paused rollout
    Resume(Name),
}

#[derive(clap::Args)]
struct Name {
    /// The StatefulSet, as `NAME` or `statefulset/NAME`
    #[arg(value_parser = set_name)]
    name: String,
}

fn set_name(text: &str) -> Result<String, &'static str> {
    match text.split_once('/') {
        None if !text.is_empty() => Ok(text.to_owned()),
        Some(("sts" | "statefulset" | "statefulsets" | "statefulset.apps", name)) => set_name(name),
        _ => Err("expected the name of a StatefulSet"),
    }
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    runtime::block_on(async {
        let client = connection::client(args.connection.config(args.namespace.as_deref()).await?)?;
        let (Verb::Status { set, .. } | Verb::Pause(set) | Verb::Resume(set)) = &args.verb;
        let set = opted_in(&client, &set.name).await?;
        match &args.verb {
            Verb::Status { options, .. } => status::run(&client, set, options).await,
            Verb::Pause(_) => set_paused(client, &set, Some("true"), "paused").await,
            Verb::Resume(_) => set_paused(client, &set, None, "resumed").await,
        }
    })
}

async fn opted_in(client: &Client, name: &str) -> anyhow::Result<StatefulSet> {
    let place = format!("StatefulSet {name} in namespace {}", client.default_namespace());
    let set = Api::<StatefulSet>::default_namespaced(client.clone()).get_opt(name).await;
    let set = set
        .with_context(|| format!("cannot read {place}"))?
        .with_context(|| format!("there is no {place}"))?;
    ensure!(
        set.labels().contains_key(ROLLOUT_LABEL),
        "Portwarden does not roll {place}: it lacks the label {ROLLOUT_LABEL}"
    );
    Ok(set)
}

async fn set_paused(
    client: Client,
    set: &StatefulSet,
    value: Option<&str>,
    done: &str,
) -> anyhow::Result<Exit> {
    let name = set.name_any();
    let patch = Patch::Merge(json!({"metadata": {"annotations": {annotation::PAUSED: value}}}));
    let params =
        PatchParams { field_manager: Some("portwarden-cli".to_owned()), ..PatchParams::default() };
    let sets = Api::<StatefulSet>::default_namespaced(client);
    sets.patch(&name, &params, &patch)
        .await
        .with_context(|| format!("cannot annotate StatefulSet {name}"))?;
    output::stdout(&format!("statefulset/{name} {done}\n"))?;
    Ok(Exit::Fine)
}
