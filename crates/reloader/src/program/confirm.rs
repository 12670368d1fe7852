//! Reading the verdict on a reload from the program's metrics.
//!
//! The call returns before the program has reloaded, and a program may cache its metrics for a second, so the first
//! readings after a call are those of the reload before. The metrics beside `X_successful` tell when one has ended:
//!
//! - `X_total` counts reloads as they begin, one after another, so the start of a second proves the end of the first.
//!   Nothing less will do where a reload can hang, as a rule evaluator's does for a group's whole interval.
//! - Without it, the flag flips, or `X_success_timestamp_seconds` moves.
//! - Failing that, the reading at the timeout counts.

use std::time::Duration;

use http::Method;
use tokio::time::{Instant, sleep};

use super::{http::Endpoint, trigger::Trigger};
use crate::progress::Outcome;

const POLL_INTERVAL: Duration = Duration::from_millis(250);
const MAX_LINE_BYTES: usize = 16 * 1024;

pub struct Confirm {
    page: Endpoint,
    metric: String,
    timeout: Duration,
}

/// The result of one scrape.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reading {
    /// Whether every series of the metric is 1; `None` without any.
    success: Option<bool>,
    succeeded_at: Option<f64>,
    begun: Option<f64>,
}

/// What two readings prove about a reload that was asked for between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Proof {
    Nothing,
    Begun,
    Ended,
}

impl Confirm {
    pub fn new(page: Endpoint, metric: String, timeout: Duration) -> Self {
        Self { page, metric, timeout }
    }

    pub async fn read(&self) -> Result<Reading, String> {
        let mut scanner = Scanner::new(&self.metric);
        let status = self.page.request(Method::GET, |bytes| scanner.feed(bytes)).await?;
        if status.is_success() {
            Ok(scanner.finish())
        } else {
            Err(format!("{} answered {status}", self.page))
        }
    }

    /// Reloads the program and waits for its verdict.
    pub(super) async fn reload(&self, trigger: &mut Trigger) -> Result<Outcome, String> {
        let before = self.read().await?;
        let mut reading = before;
        for goal in [Proof::Begun, Proof::Ended] {
            let outcome = trigger.send().await?;
            if outcome != Outcome::Accepted {
                return Ok(outcome);
            }
            reading = self.read_until(|reading| reading.since(before) >= goal).await?;
            if reading.since(before) != Proof::Begun {
                break;
            }
        }
        if before.begun.is_some() && reading.since(before) != Proof::Ended {
            return Err(format!(
                "the program has not finished reloading after {} s",
                self.timeout.as_secs()
            ));
        }
        match reading.success {
            Some(true) => Ok(Outcome::Accepted),
            Some(false) => {
                Ok(Outcome::Refused(format!("{} is 0; the program's log says why", self.metric)))
            }
            None => Err(format!("{} has no metric {}", self.page, self.metric)),
        }
    }

    /// The first reading that is `enough`, or else one from after the time is up.
    async fn read_until(&self, enough: impl Fn(Reading) -> bool) -> Result<Reading, String> {
        let deadline = Instant::now() + self.timeout;
        loop {
            sleep(POLL_INTERVAL).await;
            let is_late = Instant::now() >= deadline;
            let reading = self.read().await?;
            if is_late || enough(reading) {
                return Ok(reading);
            }
        }
    }
}

impl Reading {
    pub fn is_success(self) -> bool {
        self.success == Some(true)
    }

    fn since(self, before: Self) -> Proof {
        if let Some(begun_before) = before.begun {
            return match self.begun.map(|begun| begun - begun_before) {
                Some(2.0..) => Proof::Ended,
                Some(1.0..) => Proof::Begun,
                _ => Proof::Nothing,
            };
        }
        match (before.success, self.success) {
            (Some(true), Some(true)) if self.succeeded_at > before.succeeded_at => Proof::Ended,
            (Some(true), Some(false)) | (None | Some(false), Some(true)) => Proof::Ended,
            // A metric that has only now appeared at 0 may not have been set yet.
            _ => Proof::Nothing,
        }
    }
}

/// Picks a [`Reading`] out of the text format, one line at a time.
struct Scanner<'a> {
    metric: &'a str,
    timestamp: Option<String>,
    counter: Option<String>,
    line: Vec<u8>,
    reading: Reading,
}

impl<'a> Scanner<'a> {
    fn new(metric: &'a str) -> Self {
        let sibling =
            |suffix| metric.strip_suffix("_successful").map(|stem| format!("{stem}_{suffix}"));
        let (timestamp, counter) = (sibling("success_timestamp_seconds"), sibling("total"));
        Self { metric, timestamp, counter, line: Vec::new(), reading: Reading::default() }
    }

    fn feed(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend(piece.iter().take(MAX_LINE_BYTES - self.line.len()));
            if piece.ends_with(b"\n") {
                self.end_line();
            }
        }
    }

    fn finish(mut self) -> Reading {
        self.end_line();
        self.reading
    }

    fn end_line(&mut self) {
        let line = String::from_utf8_lossy(&self.line);
        let Reading { success, succeeded_at, begun } = &mut self.reading;
        if let Some(value) = sample(&line, self.metric) {
            *success = Some(success.unwrap_or(true) && (value - 1.0).abs() < f64::EPSILON);
        }
        for (name, least) in [(&self.timestamp, succeeded_at), (&self.counter, begun)] {
            if let Some(value) = name.as_ref().and_then(|name| sample(&line, name)) {
                *least = Some(least.map_or(value, |other| other.min(value)));
            }
        }
        self.line.clear();
    }
}

/// The value in `line`, if that is a sample of the metric `name`.
fn sample(line: &str, name: &str) -> Option<f64> {
    let rest =
        line.trim_start().strip_prefix(name).filter(|rest| rest.starts_with(['{', ' ', '\t']))?;
    let after_labels = rest.rsplit_once('}').map_or(rest, |(_, after)| after);
    after_labels.split_whitespace().next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scan(page: &str) -> Reading {
        let mut scanner = Scanner::new("reload_successful");
        page.as_bytes().chunks(7).for_each(|chunk| scanner.feed(chunk));
        scanner.finish()
    }

    fn reading(success: u8, at: u32) -> Reading {
        scan(&format!("reload_successful {success}\nreload_success_timestamp_seconds {at}\n"))
    }

    #[test]
    fn every_series_must_be_one() {
        for (page, success) in [
            ("reload_successful 1", Some(true)),
            ("reload_successful{a=\"} 0\"} 1.0e0 1700000000\r\n", Some(true)),
            ("reload_successful{a=\"1\"} 0\nreload_successful{a=\"2\"} 1\n", Some(false)),
            ("reload_successful NaN\n", Some(false)),
            (
                "# HELP reload_successful 1\nreload_successful_total 1\nx_reload_successful 1\n",
                None,
            ),
        ] {
            assert_eq!(scan(page).success, success, "{page}");
        }
    }

    #[test]
    fn an_endless_line_hides_nothing() {
        assert!(
            scan(&format!("{}\nreload_successful 1", "x".repeat(2 * MAX_LINE_BYTES))).is_success()
        );
    }

    #[test]
    fn what_the_last_reload_left_is_no_verdict() {
        assert_eq!(reading(1, 100).since(reading(1, 100)), Proof::Nothing);
        assert_eq!(reading(0, 100).since(reading(0, 100)), Proof::Nothing);
        assert_eq!(scan("reload_successful 1").since(scan("reload_successful 1")), Proof::Nothing);
        assert_eq!(scan("").since(reading(1, 100)), Proof::Nothing);
        // The timestamp may be set a moment before the flag.
        assert_eq!(reading(0, 101).since(reading(0, 100)), Proof::Nothing);
    }

    #[test]
    fn a_flip_or_a_later_success_is_one() {
        assert_eq!(reading(0, 100).since(reading(1, 100)), Proof::Ended);
        assert_eq!(reading(1, 100).since(reading(0, 100)), Proof::Ended);
        assert_eq!(reading(1, 101).since(reading(1, 100)), Proof::Ended);
    }

    #[test]
    fn where_reloads_are_counted_only_the_next_one_proves_the_end() {
        let counted =
            |success, begun| scan(&format!("reload_successful {success}\nreload_total {begun}"));
        let proofs = [0, 5, 6, 7].map(|begun| counted(0, begun).since(counted(1, 5)));
        assert_eq!(proofs, [Proof::Nothing, Proof::Nothing, Proof::Begun, Proof::Ended]);
    }

    portwarden_fuzz::targets!(metrics_pages);

    fn metrics_pages() -> portwarden_fuzz::Target {
        let seed = "# TYPE reload_total counter\nreload_total 3\nreload_successful{a=\"} 0\"} 1 17\n\
            reload_success_timestamp_seconds 1.7e9\n";
        portwarden_fuzz::Target::text([seed], |page| {
            let mut whole = Scanner::new("reload_successful");
            whole.feed(page.as_bytes());
            // As text, since NaN equals nothing.
            let reading = format!("{:?}", whole.finish());
            assert_eq!(format!("{:?}", scan(page)), reading);
        })
    }
}
