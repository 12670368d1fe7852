//! Delays between tries.

use std::time::Duration;

/// A delay that doubles from `first` up to `longest`.
#[derive(Clone, Copy)]
pub struct Backoff {
    pub first: Duration,
    pub longest: Duration,
}

impl Backoff {
    /// The delay after try number `tries`, counted from 1.
    pub fn after(self, tries: u32) -> Duration {
        self.first.saturating_mul(2_u32.saturating_pow(tries.saturating_sub(1))).min(self.longest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_doubles_up_to_the_longest() {
        let backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(5) };
        assert_eq!(
            [1, 2, 3, 4, u32::MAX].map(|tries| backoff.after(tries).as_secs()),
            [1, 2, 4, 5, 5]
        );
    }
}
