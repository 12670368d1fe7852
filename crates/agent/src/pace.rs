//! When to write, so that no host and no outage can make the agents flood the API server.

use std::time::{Duration, Instant};

/// How many writes may follow each other without a pause.
const BURST: u32 = 8;

pub(crate) struct Pace {
    heartbeat: Duration,
    next_heartbeat: Instant,
    /// Heartbeats fall on this and whole periods after it, whatever is written between them.
    beat: Instant,
    /// When the token bucket will be full again.
    full_at: Instant,
}

impl Pace {
    /// `phase` differs by node, so that agents that start together spread their heartbeats.
    pub fn new(heartbeat: Duration, now: Instant, phase: u64) -> Self {
        let beat = now + Duration::from_secs(phase % heartbeat.as_secs().max(1));
        Self { heartbeat, next_heartbeat: now, beat, full_at: now }
    }

    /// Whether to try a write now. A failed attempt counts too.
    pub fn try_acquire(&mut self, has_changed: bool, now: Instant) -> bool {
        // By default two minutes, which for 5,000 nodes is 42 writes a second.
        let interval = self.heartbeat * 2 / 5;
        let is_due = has_changed || now >= self.next_heartbeat;
        let may = is_due && self.full_at <= now + interval * (BURST - 1);
        if may {
            self.full_at = self.full_at.max(now) + interval;
        }
        may
    }

    pub fn written(&mut self, now: Instant) {
        while self.beat <= now {
            self.beat += self.heartbeat.max(Duration::from_secs(1));
        }
        self.next_heartbeat = self.beat;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: u64 = 86_400;

    /// The seconds of one day at which an agent with the default settings tries to write.
    fn attempts(changes: impl Fn(u64) -> bool, succeeds: bool, phase: u64) -> Vec<u64> {
        let start = Instant::now();
        let mut pace = Pace::new(Duration::from_mins(5), start, phase);
        let tries = |second: &u64| {
            let now = start + Duration::from_secs(*second);
            let tries = pace.try_acquire(changes(*second), now);
            if tries && succeeds {
                pace.written(now);
            }
            tries
        };
        (0..DAY).step_by(15).filter(tries).collect()
    }

    #[test]
    fn a_quiet_host_writes_heartbeats_and_a_change_at_once() {
        assert_eq!(attempts(|second| second == 330, true, 0)[..4], [0, 300, 330, 600]);
        assert_eq!(attempts(|_| false, true, 345)[..3], [0, 45, 345]);
    }

    #[test]
    fn five_thousand_nodes_stay_under_fifty_writes_a_second_and_never_go_stale() {
        for attempts in [attempts(|_| true, true, 0), attempts(|_| false, false, 0)] {
            assert!(attempts.len() as u64 * 5000 < 50 * DAY, "{}", attempts.len());
            assert!(attempts.windows(2).all(|pair| pair[1] - pair[0] <= 300));
        }
    }
}
