//! Telling a volume that lags behind the API from one that has moved past it.
//!
//! A volume carries no version, but it shows the object's contents in their order, skipping some.

use serde::{Deserialize, Serialize};

use crate::report::Digest;

const MAX_LENGTH: usize = 256;

/// The contents from the one in the volume to the newest known. `None` is a gap, where the API was not watched.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct History(Vec<Option<Digest>>);

impl History {
    pub fn new(mounted: Digest) -> Self {
        Self(vec![Some(mounted)])
    }

    /// The API showed `digest` after a time without a watch.
    pub fn listed(&mut self, digest: Digest) {
        if self.0.last() != Some(&Some(digest)) {
            self.0.push(None);
            self.watched(digest);
        }
    }

    /// The API showed `digest` as the very next content.
    pub fn watched(&mut self, digest: Digest) {
        if self.0.last() != Some(&Some(digest)) {
            self.0.push(Some(digest));
        }
        if self.0.len() > MAX_LENGTH {
            // The oldest entries, but for the volume's own, become a gap.
            self.0.splice(1..=MAX_LENGTH / 2, [None]);
        }
    }

    /// Forgets what the volume has passed. Returns whether its content is on the history.
    pub fn catch_up(&mut self, mounted: Digest) -> bool {
        let position = self.0.iter().position(|digest| *digest == Some(mounted));
        self.0.drain(..position.unwrap_or(0));
        position.is_some()
    }

    /// Like [`History::catch_up`] while the API is unreachable. Returns whether the volume is newer than all that the API showed.
    pub fn overtake(&mut self, mounted: Digest) -> bool {
        if self.catch_up(mounted) {
            return false;
        }
        // Unknown content may be from a gap. Each gap excuses one: the kubelet's next refresh reads what is current.
        let gap = self.0.iter().position(Option::is_none);
        self.0.splice(..gap.map_or(self.0.len(), |gap| gap + 1), [Some(mounted)]);
        gap.is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn digest(content: impl ToString + Copy) -> Digest {
        Digest::of([("key", content.to_string())])
    }

    /// Starts at `a`, sees `watched` through the API, loses it, and returns which of `mounted` it follows.
    fn followed(watched: &str, mounted: &str) -> String {
        let mut history = History::new(digest('a'));
        watched.chars().for_each(|content| history.watched(digest(content)));
        mounted.chars().filter(|content| history.overtake(digest(content))).collect()
    }

    #[test]
    fn a_lagging_volume_is_not_followed() {
        assert_eq!(followed("bc", "aabbc"), "");
        assert_eq!(followed("ba", "aba"), "");
    }

    #[test]
    fn a_volume_that_moves_past_the_api_is_followed() {
        assert_eq!(followed("", "abbc"), "bc");
        assert_eq!(followed("bc", "ad"), "d");
    }

    #[test]
    fn a_revert_is_followed_once_the_volume_has_caught_up() {
        assert_eq!(followed("b", "aba"), "a");
    }

    #[test]
    fn content_from_before_a_list_is_not_followed() {
        let mut history = History::new(digest('a'));
        history.listed(digest('c'));
        assert_eq!(
            ['a', 'b', 'b', 'c', 'd'].map(|content| history.overtake(digest(content))),
            [false, false, false, false, true]
        );
    }

    #[test]
    fn a_list_that_shows_no_change_leaves_no_gap() {
        let mut history = History::new(digest('a'));
        history.listed(digest('a'));
        assert!(history.overtake(digest('b')));
    }

    #[test]
    fn a_stuck_volume_costs_bounded_memory() {
        let mut history = History::new(digest(0));
        (1..1000).for_each(|content| history.watched(digest(content)));
        assert!(history.0.len() <= MAX_LENGTH);
        assert_eq!(
            [0, 5, 999, 1000].map(|content| history.overtake(digest(content))),
            [false, false, false, true]
        );
    }
}
