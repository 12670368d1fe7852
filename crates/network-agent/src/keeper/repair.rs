//! Brings back what the node has lost of its templates, by drift or by a reboot.

use std::time::{Duration, Instant};

use anyhow::Result;
use portwarden_network::{Host, Revision, Step, plan};

use super::{Contact, Keeper, Lost, Machine, list};
use crate::journal::{Record, Trial};

/// A repair that failed may cut the node off again, so each wait is four times the last.
const FIRST_WAIT: Duration = Duration::from_mins(1);
const LONGEST_WAIT: Duration = Duration::from_hours(6);

/// A repair that failed.
pub(super) struct Setback {
    cause: String,
    at: Instant,
    wait: Duration,
}

impl<M: Machine> Keeper<M> {
    /// Returns the node as it is afterwards, and why it still differs from its templates.
    pub(super) fn repair(&mut self, contact: &mut dyn Contact) -> Result<(Host, Option<String>)> {
        let (mut host, templates) = (self.machine.observe()?, self.record.templates.clone());
        let cause = match plan(&host, &self.record.done, &templates, &[]) {
            Err(refusals) => list(&refusals),
            Ok(whole) => match self.mend(&mut host, &whole.steps, whole.done, contact)? {
                Ok(()) => {
                    self.setbacks.clear();
                    return Ok((host, Some(list(&whole.missing)).filter(|text| !text.is_empty())));
                }
                Err(cause) => cause,
            },
        };
        // A NIC that is gone or a switch that is down must not keep all else from coming back. Planned as if nothing
        // had been done yet, a part takes nothing away from the others.
        for part in templates.iter().flat_map(Revision::parts) {
            let Some(part) =
                plan(&host, &[], &[part], &[]).ok().filter(|own| !own.steps.is_empty())
            else {
                continue;
            };
            let mut done = self.record.done.clone();
            done.extend(part.done.into_iter().filter(|step| !self.record.done.contains(step)));
            _ = self.mend(&mut host, &part.steps, done, contact)?;
        }
        Ok((host, Some(cause)))
    }

    /// Takes the steps unless they have failed lately, and reads `host` again.
    fn mend(
        &mut self,
        host: &mut Host,
        steps: &[Step],
        done: Vec<Step>,
        contact: &mut dyn Contact,
    ) -> Result<Result<(), String>> {
        let repaired = Record { done, ..self.record.clone() };
        if steps.is_empty() {
            if repaired != self.record {
                self.journal.write(&repaired)?;
            }
            self.record = repaired;
            return Ok(Ok(()));
        }
        let key: String = steps.iter().map(Step::to_string).collect();
        if let Some(setback) = self.setbacks.get(&key).filter(|own| own.at.elapsed() < own.wait) {
            return Ok(Err(setback.cause.clone()));
        }
        // If the API server is out of reach already, the repair may be what it lacks. It is proved all the same.
        let had_contact = contact.establish(None, &self.record.neighbours).is_ok();
        let result = self.try_out(
            Trial { assignment: None, steps: steps.to_vec() },
            contact,
            Duration::ZERO,
            repaired,
        );
        if result.is_err() {
            self.journal.write(&self.record)?;
        }
        *host = self.machine.observe()?;
        let is_needed_again = || {
            plan(host, &self.record.done, &self.record.templates, &[])
                .is_ok_and(|next| next.steps == steps)
        };
        let cause = match result {
            Ok(()) if is_needed_again() => {
                format!("something undoes this at once: {}", list(steps))
            }
            Ok(()) => {
                self.counters.repaired.inc();
                return Ok(Ok(()));
            }
            Err(Lost::Failed(cause)) => cause,
            Err(Lost::Stopped) => "the agent is stopping".to_owned(),
        };
        let last = self.setbacks.get(&key).filter(|_| had_contact);
        let wait = last.map_or(FIRST_WAIT, |last| LONGEST_WAIT.min(last.wait * 4));
        self.setbacks.insert(key, Setback { cause: cause.clone(), at: Instant::now(), wait });
        Ok(Err(cause))
    }
}
