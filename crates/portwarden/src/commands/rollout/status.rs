//! `portwarden rollout status`.

use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::{Context, ensure};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::jiff::Timestamp;
use kube::api::ListParams;
use kube::core::Selector;
use kube::runtime::{WatchStreamExt, reflector, watcher};
use kube::{Api, Client, ResourceExt};
use portwarden_model::names::ROLLOUT_LABEL;
use portwarden_rollout::{Member, Pod, Set, State};

use super::view::View;
use crate::exit::Exit;
use crate::output;

#[derive(clap::Args)]
pub struct Options {
    /// Wait until the rollout completes or stalls
    #[arg(long, short)]
    watch: bool,

    /// Stop watching after this long, and exit 1
    #[arg(long, requires = "watch", value_name = "SECONDS")]
    timeout: Option<u32>,
}

pub async fn run(client: &Client, set: StatefulSet, options: &Options) -> anyhow::Result<Exit> {
    let selector = Selector::try_from(set.spec.selector.clone())?.to_string();
    let pods = Api::<core::Pod>::default_namespaced(client.clone());
    let listed = pods
        .list(&ListParams::default().labels(&selector))
        .await
        .context("cannot list the pods")?;
    let first = view(&set, &listed);
    output::stdout(&first.in_full())?;
    if let Some(exit) = verdict(&first) {
        return Ok(exit);
    }
    if !options.watch {
        return Ok(Exit::Fine);
    }
    let timeout =
        options.timeout.map_or(Duration::MAX, |seconds| Duration::from_secs(seconds.into()));
    tokio::time::timeout(timeout, watch(client, &set.name_any(), &selector, first))
        .await
        .unwrap_or_else(|_| {
            output::stderr(&format!("the rollout did not end within {} s\n", timeout.as_secs()));
            Ok(Exit::Findings)
        })
}

fn verdict(view: &View) -> Option<Exit> {
    match view.state {
        State::Complete => Some(Exit::Fine),
        State::Stalled => Some(Exit::Findings),
        State::Progressing | State::Paused => None,
    }
}

fn view<'a>(set: &StatefulSet, pods: impl IntoIterator<Item = &'a core::Pod>) -> View {
    let uid = set.uid().unwrap_or_default();
    let pods = pods.into_iter().filter_map(|pod| Pod::owned_by(&uid, pod)).collect();
    View::new(&Member { set: Set::from(set), pods }, Timestamp::now().as_second())
}

async fn watch(
    client: &Client,
    name: &str,
    selector: &str,
    mut shown: View,
) -> anyhow::Result<Exit> {
    let (sets, set_writer) = reflector::store::<StatefulSet>();
    let (pods, pod_writer) = reflector::store::<core::Pod>();
    let by_name =
        watcher::Config::default().fields(&format!("metadata.name={name}")).labels(ROLLOUT_LABEL);
    let by_label = watcher::Config::default().labels(selector);
    let set_events = watcher(Api::default_namespaced(client.clone()), by_name).reflect(set_writer);
    let pod_events = watcher(Api::default_namespaced(client.clone()), by_label).reflect(pod_writer);
    let mut events = std::pin::pin!(stream::select(
        set_events.default_backoff().map_ok(drop),
        pod_events.default_backoff().map_ok(drop)
    ));
    loop {
        // A pod also becomes available by time alone.
        if let Ok(event) = tokio::time::timeout(Duration::from_secs(1), events.next()).await
            && let Err(error) = event.context("the watch ended")?
        {
            ensure!(!is_forbidden(&error), "cannot watch StatefulSet {name}: {error}");
        }
        if sets.wait_until_ready().now_or_never().is_none()
            || pods.wait_until_ready().now_or_never().is_none()
        {
            continue;
        }
        let set = sets
            .state()
            .pop()
            .with_context(|| format!("StatefulSet {name} was deleted, or lost its label"))?;
        let next = view(&set, pods.state().iter().map(AsRef::as_ref));
        show(&next, &shown)?;
        shown = next;
        if let Some(exit) = verdict(&shown) {
            return Ok(exit);
        }
    }
}

fn is_forbidden(error: &watcher::Error) -> bool {
    use watcher::Error::{InitialListFailed, WatchStartFailed};
    matches!(error, InitialListFailed(kube::Error::Api(status)) | WatchStartFailed(kube::Error::Api(status))
        if status.code == 401 || status.code == 403)
}

/// A terminal has its table redrawn in place, if that fits. A log gets the lines that changed.
fn show(next: &View, shown: &View) -> anyhow::Result<()> {
    let (old, new) = (shown.in_full(), next.in_full());
    let fits = terminal_size::terminal_size_of(io::stdout()).is_some_and(|(width, height)| {
        old.lines().count() < height.0.into()
            && old.lines().all(|line| line.chars().count() < width.0.into())
    });
    if old == new {
        Ok(())
    } else if io::stdout().is_terminal() && fits {
        output::data(&format!("\x1b[{}F\x1b[J{new}", old.lines().count()))
    } else {
        output::stdout(&next.changes_since(shown))
    }
}
