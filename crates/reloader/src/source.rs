//! What the program should run: the object as the API shows it, or else its volume, and the watched directories.

mod api;
mod history;
mod volume;

use std::{path::PathBuf, pin::pin, sync::Arc};

use futures::{StreamExt, stream};
use tokio::sync::watch;

pub use self::api::Object;
use self::{api::Update, history::History, volume::Changes};
use crate::{
    Args, Error,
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
    volume: PathBuf,
    operator_dir: Option<PathBuf>,
    watch_dirs: Arc<[PathBuf]>,
    copied_dirs: Arc<[PathBuf]>,
    state: StateDir,
    history: History,
    api_answers: bool,
    wanted: watch::Sender<Wanted>,
}

impl Source {
    /// Starts from the volume, unless an earlier run knew something newer.
    pub fn open(args: &Args, state: StateDir) -> Result<Self, Error> {
        let volume = args.source_dir.clone();
        let mounted =
            volume::read(&volume).map_err(|error| Error::Source(volume.clone(), error))?;
        let config = state.load(Slot::Wanted).unwrap_or(mounted);
        let history = state.load(Slot::History).unwrap_or_else(|| History::new(config.digest()));
        state.save(Slot::Wanted, &config);
        // Without the operator's key, a random one keeps the hashes from revealing anything.
        let key = args.operator_dir.as_deref().and_then(volume::report_key);
        let key = key.or_else(ReportKey::generate).ok_or(Error::NoRandomness)?;
        let watched = volume::fingerprint(&args.watch_dirs);
        let copied_dirs: Arc<[_]> = args.copy_dirs.iter().map(|copy| copy.from.clone()).collect();
        let parts = Parts { config: Arc::new(config), volumes: read_all(&copied_dirs)? };
        let wanted = Wanted { parts, watched, key };
        let watch_dirs = args.watch_dirs.as_slice().into();
        let mut source = Self {
            volume,
            operator_dir: args.operator_dir.clone(),
            watch_dirs,
            copied_dirs,
            state,
            history,
            api_answers: false,
            wanted: watch::Sender::new(wanted),
        };
        source.check_volume();
        source.state.save(Slot::History, &source.history);
        Ok(source)
    }

    pub fn wanted(&self) -> Wanted {
        self.wanted.borrow().clone()
    }

    /// What other pods accepted, as far as the operator has told this one.
    pub fn last_good(&self) -> LastGood {
        let mounted = self.operator_dir.as_deref().and_then(|dir| volume::read(dir).ok());
        LastGood::from_entries(mounted.iter().flat_map(Config::entries))
    }

    pub fn subscribe(&self) -> watch::Receiver<Wanted> {
        self.wanted.subscribe()
    }

    /// Keeps [`Source::wanted`] current, for ever.
    pub async fn follow(mut self, object: Option<Object>, cluster: &Cluster, metrics: &Metrics) {
        let others: Vec<_> = self
            .watch_dirs
            .iter()
            .chain(&*self.copied_dirs)
            .chain(&self.operator_dir)
            .cloned()
            .collect();
        let changes = Changes::watch(&self.volume, &others);
        let mut changes = pin!(changes.into_stream());
        let mut updates = pin!(stream::iter(object).flat_map(|object| object.updates(cluster)));
        loop {
            let before = self.history.clone();
            tokio::select! {
                Some(update) = updates.next() => self.take_update(update, metrics),
                _ = changes.next() => self.check_watch_dirs().await,
            }
            self.check_key();
            self.check_volume();
            if self.history != before {
                self.state.save(Slot::History, &self.history);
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
        if let Some(key) = self.operator_dir.as_deref().and_then(volume::report_key) {
            self.wanted.send_if_modified(|wanted| std::mem::replace(&mut wanted.key, key) != key);
        }
    }

    fn check_volume(&mut self) {
        match volume::read(&self.volume) {
            // The kubelet empties an optional volume whose object is deleted.
            Ok(config) if config.is_empty() => {}
            Ok(config) if self.api_answers => drop(self.history.catch_up(config.digest())),
            Ok(config) => {
                if self.history.overtake(config.digest()) {
                    self.want(config, "volume");
                }
            }
            Err(error) => {
                tracing::warn!(dir = %self.volume.display(), %error, "cannot read the volume");
            }
        }
    }

    async fn check_watch_dirs(&mut self) {
        let (in_place, copied) = (Arc::clone(&self.watch_dirs), Arc::clone(&self.copied_dirs));
        let (watched, volumes) =
            blocking(move || (volume::fingerprint(&in_place), read_all(&copied))).await;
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
            self.state.save(Slot::Wanted, &config);
            self.wanted.send_modify(|wanted| wanted.parts.config = Arc::new(config));
        }
    }
}

fn read_all(dirs: &[PathBuf]) -> Result<Vec<Arc<Config>>, Error> {
    let read =
        |dir: &PathBuf| volume::read_tree(dir).map_err(|error| Error::Source(dir.clone(), error));
    dirs.iter().map(|dir| read(dir).map(Arc::new)).collect()
}
