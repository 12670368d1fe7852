//! Runs the steps that [`Progress`] decides.

use std::{sync::Arc, time::Duration};

use anyhow::anyhow;
use tokio::{sync::watch, time::timeout};

use crate::{
    blocking::blocking,
    config::{Config, Parts},
    last_good::{CONFIG, LastGood},
    metrics::Metrics,
    output::{Files, Output},
    program::Program,
    progress::{Inputs, Outcome, Progress, Step},
    report::{ConfigHash, Report},
    source::Wanted,
    state::{Slot, StateDir},
};

pub struct Applier {
    output: Arc<Output>,
    state: StateDir,
    progress: Progress,
    last_good: Parts,
    /// What the files hold, so that a retry need not write them again.
    written: Option<Parts>,
}

impl Applier {
    /// Resumes where the init container or an earlier sidecar stopped, or else from what other pods accepted.
    pub fn resume(
        wanted: &Wanted,
        output: Output,
        state: StateDir,
        of_other_pods: impl FnOnce() -> LastGood,
    ) -> Self {
        let own = state.load::<Parts>(Slot::LAST_GOOD);
        let own = own.filter(|parts| parts.volumes.len() == wanted.parts.volumes.len());
        let (last_good, is_suspect) = match own {
            Some(parts) => (parts, false),
            None => inherit(&of_other_pods(), &wanted.parts, &output),
        };
        // Holds no second copy of what has not changed.
        let last_good = wanted.parts.or(&last_good, &last_good.digests());
        let mut progress = state
            .load::<Progress>(Slot::PROGRESS)
            .filter(|progress| progress.last_good() == last_good.digests())
            .unwrap_or_else(|| Progress::new(inputs(wanted), last_good.digests()));
        if is_suspect {
            progress.suspect();
        }
        Self { output: Arc::new(output), state, progress, last_good, written: None }
    }

    /// The init container's run. It runs again when a node restarts the pod, and must not then write a rejected config.
    pub fn write_first(mut self, wanted: &Wanted) -> anyhow::Result<()> {
        self.progress.start(inputs(wanted));
        let files = Files::of(self.target(wanted).config).or_else(|_| {
            self.progress.suspect();
            self.progress.start(inputs(wanted));
            Files::of(self.target(wanted).config)
        });
        let files = files.map_err(|unusable| anyhow!("cannot use the config: {unusable}"))?;
        let parts = self.target(wanted);
        self.output.write_changed(&files, &parts, None)?;
        self.state.save(Slot::LAST_GOOD, &self.last_good);
        self.state.save(Slot::PROGRESS, &self.progress);
        let config = wanted.key.hash(parts.config.digest());
        if parts == wanted.parts {
            tracing::info!(%config, "wrote the first config");
        } else {
            tracing::warn!(%config, "wrote the last good config, as the newest was rejected");
        }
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
        self.state.save(Slot::LAST_GOOD, &self.last_good);
        let (volumes, ports) = (self.output.volume_names(), self.output.ports());
        loop {
            let wanted = source.borrow_and_update().clone();
            self.progress.want(inputs(&wanted));
            let pause = match self.progress.next() {
                Some(step) => self.take(step, &wanted, &mut program, metrics).await,
                None => Duration::MAX,
            };
            self.state.save(Slot::PROGRESS, &self.progress);
            let mut report = self.progress.report(&wanted.key, &volumes);
            if report.running.is_some() {
                report.ports.clone_from(&ports);
            }
            metrics.show(&report, wanted.key.hash(wanted.parts.config.digest()));
            reports.send_if_modified(|last| std::mem::replace(last, report) != *last);
            if let Ok(Err(_closed)) = timeout(pause, source.changed()).await {
                return;
            }
        }
    }

    fn target(&self, wanted: &Wanted) -> Parts {
        wanted.parts.or(&self.last_good, &self.progress.target().parts)
    }

    async fn take(
        &mut self,
        step: Step,
        wanted: &Wanted,
        program: &mut Program,
        metrics: &Metrics,
    ) -> Duration {
        let parts = self.target(wanted);
        let outcome = if step == Step::AwaitStart {
            program.started().await
        } else {
            // Before the write: a program that watches its files may crash on them unasked.
            let before = program.reach().await;
            let outcome = match (self.write(&parts).await, before) {
                (Ok(()), Ok(())) => program.reload().await,
                (Ok(()), Err(reason)) => Outcome::Down(reason),
                (Err(outcome), _) => outcome,
            };
            metrics.count_reload(&outcome);
            outcome
        };
        log(step, wanted.key.hash(parts.config.digest()), &outcome);
        let pause = self.progress.record(outcome);
        if self.progress.last_good() != self.last_good.digests() {
            self.state.save(Slot::LAST_GOOD, &parts);
            self.last_good = parts;
        }
        pause
    }

    async fn write(&mut self, parts: &Parts) -> Result<(), Outcome> {
        if self.written.as_ref() == Some(parts) {
            self.mark_dirty();
            return Ok(());
        }
        let config = Arc::clone(&parts.config);
        let files = blocking(|| Files::of(config))
            .await
            .map_err(|why| Outcome::Unusable(why.to_string()))?;
        self.mark_dirty();
        let (output, before) = (Arc::clone(&self.output), self.written.take());
        let (next, last_good) = (parts.clone(), self.last_good.clone());
        blocking(move || {
            output.write_changed(&files, &next, before.as_ref()).inspect_err(|_| {
                // A program that restarts must not find half of each config.
                if let Ok(files) = Files::of(Arc::clone(&last_good.config)) {
                    output.write_changed(&files, &last_good, None).ok();
                }
            })
        })
        .await
        .map_err(|error| Outcome::Failed(format!("{error:#}")))?;
        self.written = Some(parts.clone());
        Ok(())
    }

    fn mark_dirty(&mut self) {
        self.progress.mark_dirty();
        self.state.save(Slot::PROGRESS, &self.progress);
    }
}

/// What other pods accepted in place of `wanted`, and whether they rejected any of that.
fn inherit(last_good: &LastGood, wanted: &Parts, output: &Output) -> (Parts, bool) {
    let (names, ports, mut is_rejected) = (output.volume_names(), output.ports(), false);
    let mut part = |name: &str, wanted: &Arc<Config>| {
        is_rejected |= last_good.has_rejected(name, wanted.digest(), &ports);
        Arc::clone(last_good.accepted(name).unwrap_or(wanted))
    };
    let config = part(CONFIG, &wanted.config);
    let volumes =
        names.iter().zip(&wanted.volumes).map(|(name, files)| part(name, files)).collect();
    (Parts { config, volumes }, is_rejected)
}

fn inputs(wanted: &Wanted) -> Inputs {
    Inputs { parts: wanted.parts.digests(), watched: wanted.watched }
}

fn log(step: Step, config: ConfigHash, outcome: &Outcome) {
    match (step, outcome) {
        (Step::AwaitStart, Outcome::Accepted) => tracing::info!("the program is up"),
        (Step::AwaitStart, Outcome::Failed(reason)) | (_, Outcome::Down(reason)) => {
            tracing::info!(%config, reason, "waiting for the program");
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
