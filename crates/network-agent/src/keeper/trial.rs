//! Takes steps on trial, and keeps or undoes them.

use std::time::Duration;

use super::{Contact, Keeper, Lost, Machine, list};
use crate::journal::{Record, Trial};

impl<M: Machine> Keeper<M> {
    /// Either `kept` is the record afterwards, or all is undone and the caller has to write the record.
    pub(super) fn try_out(
        &mut self,
        trial: Trial,
        contact: &mut dyn Contact,
        time: Duration,
        kept: Record,
    ) -> Result<(), Lost> {
        let (steps, mut begun) = (trial.steps.clone(), 0);
        let failed = |error: anyhow::Error| Lost::Failed(format!("{error:#}"));
        self.record.trial = Some(trial);
        let mut attempt = || {
            self.journal
                .set_begun(0)
                .and_then(|()| self.journal.write(&self.record))
                .map_err(failed)?;
            for step in &steps {
                self.journal.set_begun(begun + 1).map_err(failed)?;
                begun += 1;
                tracing::info!("{step}");
                self.machine
                    .take(step)
                    .map_err(|error| failed(error.context(format!("cannot {step}"))))?;
            }
            if begun > 0 {
                contact
                    .hold(time)
                    .map_err(|lost| lost.and(|cause| format!("after {}: {cause}", list(&steps))))?;
            }
            self.journal.write(&kept).map_err(failed)
        };
        if let Err(lost) = attempt() {
            tracing::warn!(?lost, "undoing the change");
            let remains = self.undo(begun);
            return Err(lost.and(|cause| cause + &remains));
        }
        self.record = kept;
        Ok(())
    }

    /// Takes back the first `begun` steps of the trial, as far as it can. Returns what remains, as a clause.
    pub(super) fn undo(&mut self, begun: usize) -> String {
        let steps = self.record.trial.take().map(|trial| trial.steps).unwrap_or_default();
        let (mut remaining, mut errors) = (Vec::new(), Vec::new());
        for (index, step) in steps.into_iter().enumerate().take(begun).rev() {
            let undo = step.undo();
            tracing::info!("{undo}");
            if let Err(error) = self.machine.take(&undo) {
                errors.push(format!("cannot {undo}: {error:#}"));
                remaining.push(step);
            }
            // A full disk must not keep the node cut off.
            if remaining.is_empty()
                && let Err(error) = self.journal.set_begun(index)
            {
                tracing::warn!("{error:#}");
            }
        }
        self.counters.undone.inc();
        // No template asks for them, so each repair tries again.
        self.record.done.extend(remaining.into_iter().rev());
        if errors.is_empty() {
            String::new()
        } else {
            format!("; the undo is incomplete: {}", list(&errors))
        }
    }
}

impl Lost {
    fn and(self, reword: impl FnOnce(String) -> String) -> Self {
        match self {
            Self::Failed(cause) => Self::Failed(reword(cause)),
            Self::Stopped => Self::Stopped,
        }
    }
}
