//! What the program should run: the object as the API shows it, or else its volume, and the watched directories.

mod api;
mod history;
mod volume;

use std::{path::Path, pin::pin, sync::Arc};

use anyhow::{Context, Result};
use futures::StreamExt;
use tokio::sync::watch;

use self::{api::Update, history::History};
use crate::{
    Args,
    blocking::blocking,
    cluster::Cluster,
    config::{Config, Parts},
    last_good::LastGood,
    metrics::Metrics,
    report::{Digest, ReportKey},
    state::{Slot, StateDir},
};

#[derive(Clone)]
pub struct Wanted {
    pub parts: Parts,
    /// The content of the directories that the program reads in place.
    pub watched: Digest,
    pub key: ReportKey,
}

pub struct Source {
    args: Arc<Args>,
    state: StateDir,
    history: History,
    api_answers: bool,
    wanted: watch::Sender<Wanted>,
}

impl Source {
    /// Starts from the volume, unless an earlier run knew something newer.
    pub fn open(args: Arc<Args>, state: StateDir) -> Result<Self> {
        let mounted =
            volume::read(&args.source_dir).with_context(|| unreadable(&args.source_dir))?;
        let config = state.load(Slot::WANTED).unwrap_or(mounted);
        let history = state.load(Slot::HISTORY).unwrap_or_else(|| History::new(config.digest()));
        state.save(Slot::WANTED, &config);
        // Without the operator's key, a random one keeps the hashes from revealing anything.
        let key = args.operator_dir.as_deref().and_then(volume::report_key);
        let key = key.or_else(ReportKey::generate).context("the system gives no random bytes")?;
        let watched = volume::fingerprint(&args.watch_dirs);
        let parts = Parts { config: Arc::new(config), volumes: read_copied(&args)? };
        let wanted = watch::Sender::new(Wanted { parts, watched, key });
        let mut source = Self { args, state, history, api_answers: false, wanted };
        source.check_volume();
        source.state.save(Slot::HISTORY, &source.history);
        Ok(source)
    }

    pub fn wanted(&self) -> Wanted {
        self.wanted.borrow().clone()
    }

    /// What other pods accepted, as far as the operator has told this one.
    pub fn last_good(&self) -> LastGood {
        let mounted = self.args.operator_dir.as_deref().and_then(|dir| volume::read(dir).ok());
        LastGood::from_entries(mounted.iter().flat_map(Config::entries))
    }

    pub fn subscribe(&self) -> watch::Receiver<Wanted> {
        self.wanted.subscribe()
    }

    /// Keeps [`Source::wanted`] current, for ever.
    pub async fn follow(mut self, cluster: &Cluster, metrics: &Metrics) {
        let args = Arc::clone(&self.args);
        let mut dirs = vec![&args.source_dir];
        dirs.extend(args.watch_dirs.iter().chain(&args.operator_dir));
        dirs.extend(args.copy_dirs.iter().map(|copy| &copy.from));
        let mut changes = pin!(volume::changes(&dirs));
        let mut updates = api::updates(&args, cluster);
        loop {
            let before = self.history.clone();
            tokio::select! {
                Some(update) = updates.next() => self.take_update(update, metrics),
                _ = changes.next() => self.check_watch_dirs().await,
            }
            self.check_key();
            self.check_volume();
            if self.history != before {
                self.state.save(Slot::HISTORY, &self.history);
            }
        }
    }

    fn take_update(&mut self, update: Update, metrics: &Metrics) {
        self.api_answers = !matches!(update, Update::Lost(_));
        match update {
            Update::Listed(config) => {
                self.history.listed(config.digest());
                self.want(config, "API");
            }
            Update::Changed(config) => {
                self.history.watched(config.digest());
                self.want(config, "API");
            }
            Update::Absent => tracing::warn!("the object does not exist; keeping the last config"),
            Update::Lost(error) => {
                metrics.count_api_error();
                tracing::warn!(%error, "cannot follow the object through the API; following its volume meanwhile");
            }
        }
    }

    /// The operator makes a new key when its Secret is deleted.
    fn check_key(&self) {
        if let Some(key) = self.args.operator_dir.as_deref().and_then(volume::report_key) {
            self.wanted.send_if_modified(|wanted| std::mem::replace(&mut wanted.key, key) != key);
        }
    }

    fn check_volume(&mut self) {
        match volume::read(&self.args.source_dir) {
            // The kubelet empties an optional volume whose object is deleted.
            Ok(config) if config.is_empty() => {}
            Ok(config) if self.api_answers => drop(self.history.catch_up(config.digest())),
            Ok(config) => {
                if self.history.overtake(config.digest()) {
                    self.want(config, "volume");
                }
            }
            Err(error) => {
                tracing::warn!(dir = %self.args.source_dir.display(), %error, "cannot read the volume");
            }
        }
    }

    async fn check_watch_dirs(&mut self) {
        let args = Arc::clone(&self.args);
        let (watched, volumes) =
            blocking(move || (volume::fingerprint(&args.watch_dirs), read_copied(&args))).await;
        let before = self.wanted();
        let volumes = volumes.unwrap_or_else(|error| {
            tracing::warn!(%error, "keeping the last copy");
            before.parts.volumes.clone()
        });
        if watched != before.watched || volumes != before.parts.volumes {
            tracing::info!("a watched directory changed");
            self.wanted
                .send_modify(|wanted| (wanted.watched, wanted.parts.volumes) = (watched, volumes));
        }
    }

    fn want(&self, config: Config, from: &str) {
        if config.digest() != self.wanted.borrow().parts.config.digest() {
            let hash = self.wanted.borrow().key.hash(config.digest());
            tracing::info!(config = %hash, from, "the config changed");
            self.state.save(Slot::WANTED, &config);
            self.wanted.send_modify(|wanted| wanted.parts.config = Arc::new(config));
        }
    }
}

fn read_copied(args: &Args) -> Result<Vec<Arc<Config>>> {
    let read = |dir| volume::read_tree(dir).with_context(|| unreadable(dir));
    args.copy_dirs.iter().map(|copy| read(&copy.from).map(Arc::new)).collect()
}

fn unreadable(dir: &Path) -> String {
    format!("cannot read the config in {}", dir.display())
}
