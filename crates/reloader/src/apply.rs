//! Carries out the steps that [`Progress`] decides.

use std::{sync::Arc, time::Duration};

use tokio::{sync::watch, time::timeout};

use crate::{
    Error,
    blocking::blocking,
    config::Config,
    metrics::Metrics,
    output::{Files, Output},
    program::Program,
    progress::{Inputs, Outcome, Progress, Step},
    report::{ConfigHash, Digest, Report},
    source::Wanted,
    state::{Slot, StateDir},
};

pub struct Applier {
    output: Arc<Output>,
    state: StateDir,
    progress: Progress,
    last_good: Arc<Config>,
    /// What the files hold, so that a retry need not write them again.
    written: Option<Digest>,
}

impl Applier {
    /// Goes on where the init container or an earlier sidecar stopped.
    pub fn resume(wanted: &Wanted, output: Output, state: StateDir) -> Self {
        let other = state
            .load::<Config>(Slot::LastGood)
            .filter(|config| config.digest() != wanted.config.digest());
        let last_good = other.map_or(Arc::clone(&wanted.config), Arc::new);
        let progress = state
            .load::<Progress>(Slot::Progress)
            .filter(|progress| progress.last_good() == last_good.digest())
            .unwrap_or_else(|| Progress::new(inputs(wanted), last_good.digest()));
        Self { output: Arc::new(output), state, progress, last_good, written: None }
    }

    /// The init container's run. It runs again when a node restarts the pod, and must not then write a rejected config.
    pub fn write_first(mut self, wanted: &Wanted) -> Result<(), Error> {
        let config = if self.progress.has_rejected(wanted.config.digest()) {
            &self.last_good
        } else {
            &wanted.config
        };
        let files = Files::of(Arc::clone(config))
            .map_err(|unusable| Error::Config(unusable.to_string()))?;
        self.output
            .write(&files)
            .map_err(|error| Error::Write(self.output.dir().to_owned(), error))?;
        self.state.save(Slot::LastGood, &self.last_good);
        self.progress.start_with(Inputs { config: config.digest(), watched: wanted.watched });
        self.state.save(Slot::Progress, &self.progress);
        tracing::info!(config = %wanted.key.hash(config.digest()), "wrote the first config");
        Ok(())
    }

    /// Keeps the program on what is wanted. A newer config ends a wait, but never a call: its late verdict would be
    /// taken for that of the next.
    pub async fn run(
        mut self,
        mut program: Program,
        mut source: watch::Receiver<Wanted>,
        reports: watch::Sender<Report>,
        metrics: &Metrics,
    ) {
        self.state.save(Slot::LastGood, &self.last_good);
        loop {
            let wanted = source.borrow_and_update().clone();
            self.progress.want(inputs(&wanted));
            let pause = match self.progress.next() {
                Some(step) => self.take(step, &wanted, &mut program, metrics).await,
                None => Duration::MAX,
            };
            self.state.save(Slot::Progress, &self.progress);
            let report = self.progress.report(&wanted.key);
            metrics.show(&report, wanted.key.hash(wanted.config.digest()));
            reports.send_if_modified(|last| std::mem::replace(last, report) != *last);
            if let Ok(Err(_closed)) = timeout(pause, source.changed()).await {
                return;
            }
        }
    }

    async fn take(
        &mut self,
        step: Step,
        wanted: &Wanted,
        program: &mut Program,
        metrics: &Metrics,
    ) -> Duration {
        let config =
            Arc::clone(if step == Step::LoadLastGood { &self.last_good } else { &wanted.config });
        let outcome = if step == Step::AwaitStart {
            program.started().await
        } else {
            let outcome = match self.write(&config).await {
                Ok(()) => program.reload().await,
                Err(outcome) => outcome,
            };
            metrics.count_reload(&outcome);
            outcome
        };
        log(step, wanted.key.hash(config.digest()), &outcome);
        let pause = self.progress.record(outcome);
        if self.progress.last_good() != self.last_good.digest() {
            self.state.save(Slot::LastGood, &config);
            self.last_good = config;
        }
        pause
    }

    async fn write(&mut self, config: &Arc<Config>) -> Result<(), Outcome> {
        if self.written == Some(config.digest()) {
            self.unsettle();
            return Ok(());
        }
        let (hash, config) = (config.digest(), Arc::clone(config));
        let files = blocking(|| Files::of(config))
            .await
            .map_err(|why| Outcome::Unusable(why.to_string()))?;
        self.unsettle();
        self.written = None;
        let (output, last_good) = (Arc::clone(&self.output), Arc::clone(&self.last_good));
        blocking(move || {
            // A program that restarts must not find half of each config.
            output
                .write(&files)
                .inspect_err(|_| drop(Files::of(last_good).map(|files| output.write(&files))))
        })
        .await
        .map_err(|error| {
            Outcome::Failed(format!("cannot write to {}: {error}", self.output.dir().display()))
        })?;
        self.written = Some(hash);
        Ok(())
    }

    fn unsettle(&mut self) {
        self.progress.unsettle();
        self.state.save(Slot::Progress, &self.progress);
    }
}

fn inputs(wanted: &Wanted) -> Inputs {
    Inputs { config: wanted.config.digest(), watched: wanted.watched }
}

fn log(step: Step, config: ConfigHash, outcome: &Outcome) {
    match (step, outcome) {
        (Step::AwaitStart, Outcome::Accepted) => tracing::info!("the program is up"),
        (Step::AwaitStart, Outcome::Failed(reason)) => {
            tracing::info!(reason, "waiting for the program");
        }
        (Step::LoadLastGood, Outcome::Accepted) => {
            tracing::info!(%config, "the last good config is back");
        }
        (_, Outcome::Accepted) => tracing::info!(%config, "reloaded"),
        (_, Outcome::Failed(reason)) => {
            tracing::warn!(%config, reason, "the reload failed and will be retried");
        }
        (_, Outcome::Refused(reason) | Outcome::Unusable(reason)) => {
            tracing::warn!(%config, reason, "refused");
        }
    }
}
