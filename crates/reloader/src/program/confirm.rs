//! Reading the verdict on a reload from the program's metrics.
//!
//! The call returns before the program has reloaded, and VictoriaMetrics caches its metrics for a second, so the first
//! readings after a call are those of the reload before. Only a change, or the lack of one for long enough, counts.

use std::time::Duration;

use http::Method;
use tokio::time::{Instant, sleep};

use super::http::Endpoint;
use crate::progress::Outcome;

const POLL_INTERVAL: Duration = Duration::from_millis(250);
const MAX_LINE_BYTES: usize = 16 * 1024;

pub struct Confirm {
    page: Endpoint,
    metric: String,
    patience: Duration,
}

/// What one look at the metrics showed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reading {
    /// Whether every series of the metric is 1; `None` without any.
    success: Option<bool>,
    /// `X_success_timestamp_seconds`, which Prometheus, Alertmanager and VictoriaMetrics keep beside `X_successful`.
    succeeded_at: Option<f64>,
}

impl Confirm {
    pub fn new(page: Endpoint, metric: String, patience: Duration) -> Self {
        Self { page, metric, patience }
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

    /// Waits for the verdict on a reload that was asked for just after the reading `before`.
    pub async fn verdict(&self, before: Reading) -> Result<Outcome, String> {
        let deadline = Instant::now() + self.patience;
        loop {
            sleep(POLL_INTERVAL).await;
            let is_late = Instant::now() >= deadline;
            let reading = self.read().await?;
            if is_late || reading.is_newer_than(before) {
                return match reading.success {
                    Some(true) => Ok(Outcome::Accepted),
                    Some(false) => Ok(Outcome::Refused(format!(
                        "{} is 0; the program's log says why",
                        self.metric
                    ))),
                    None => Err(format!("{} has no metric {}", self.page, self.metric)),
                };
            }
        }
    }
}

impl Reading {
    pub fn is_success(self) -> bool {
        self.success == Some(true)
    }

    /// Whether a reload has certainly ended between the two readings.
    fn is_newer_than(self, before: Self) -> bool {
        match (before.success, self.success) {
            (Some(true), Some(true)) => self.succeeded_at > before.succeeded_at,
            // A metric that has only now appeared at 0 may not have been set yet.
            (None | Some(false), Some(false)) | (_, None) => false,
            (Some(true), Some(false)) | (None | Some(false), Some(true)) => true,
        }
    }
}

/// Picks a [`Reading`] out of the text format, one line at a time.
struct Scanner<'a> {
    metric: &'a str,
    timestamp: Option<String>,
    line: Vec<u8>,
    reading: Reading,
}

impl<'a> Scanner<'a> {
    fn new(metric: &'a str) -> Self {
        let timestamp = metric
            .strip_suffix("_successful")
            .map(|stem| format!("{stem}_success_timestamp_seconds"));
        Self { metric, timestamp, line: Vec::new(), reading: Reading::default() }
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
        let Reading { success, succeeded_at } = &mut self.reading;
        if let Some(value) = sample(&line, self.metric) {
            *success = Some(success.unwrap_or(true) && (value - 1.0).abs() < f64::EPSILON);
        } else if let Some(value) = self.timestamp.as_ref().and_then(|name| sample(&line, name)) {
            *succeeded_at = Some(succeeded_at.map_or(value, |other| other.min(value)));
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
        assert!(!reading(1, 100).is_newer_than(reading(1, 100)));
        assert!(!reading(0, 100).is_newer_than(reading(0, 100)));
        assert!(!scan("reload_successful 1").is_newer_than(scan("reload_successful 1")));
        assert!(!scan("").is_newer_than(reading(1, 100)));
        // The timestamp may be set a moment before the flag.
        assert!(!reading(0, 101).is_newer_than(reading(0, 100)));
    }

    #[test]
    fn a_flip_or_a_later_success_is_one() {
        assert!(reading(0, 100).is_newer_than(reading(1, 100)));
        assert!(reading(1, 100).is_newer_than(reading(0, 100)));
        assert!(reading(1, 101).is_newer_than(reading(1, 100)));
    }
}
