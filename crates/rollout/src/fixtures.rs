//! A short notation for sets in tests.

use crate::{GateAnswer, Member, Pod, Policy, PolicyError, Seconds, Set, Trouble};

pub const NOW: Seconds = 10_000;

pub fn policy(annotations: &[(&str, &str)]) -> Result<Policy, PolicyError> {
    Policy::parse(
        &annotations.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect(),
    )
}

/// The set `db` on its way from revision `old` to `new`, with a word for each ordinal: `-` for no pod, or the
/// revision followed by any of `,up=SECONDS` `,restarted=SECONDS` `,unready` `,fell=SECONDS` `,never` (been Ready)
/// `,runs=SECONDS` `,failing` `,unpullable` `,terminating` `,stuck` `,zone=NAME` and `,open`.
pub fn member(pods: &str, annotations: &[(&str, &str)]) -> Member {
    let words = || (0..).zip(pods.split_whitespace());
    let set = Set {
        name: "db".into(),
        generation: 2,
        ordinals: 0..words().last().map_or(0, |(ordinal, _)| ordinal + 1),
        min_ready_seconds: 0,
        ordered: false,
        observed_generation: 2,
        current_revision: "old".into(),
        update_revision: "new".into(),
        policy: policy(annotations),
        report: None,
        canary: None,
    };
    Member {
        set,
        pods: words()
            .filter(|(_, word)| *word != "-")
            .map(|(ordinal, word)| pod(ordinal, word))
            .collect(),
    }
}

fn pod(ordinal: u32, word: &str) -> Pod {
    let mut traits = word.split(',');
    let revision = traits.next().unwrap().into();
    let mut pod = Pod {
        name: format!("db-{ordinal}"),
        ordinal,
        revision,
        ready_since: Some(0),
        was_ready: true,
        created: 100,
        ..Pod::default()
    };
    for word in traits {
        let ago = |seconds: &str| Some(NOW - seconds.parse::<Seconds>().unwrap());
        match word.split_once('=').unwrap_or((word, "")) {
            ("up", seconds) => pod.ready_since = ago(seconds),
            ("restarted", seconds) => pod.restarted_at = ago(seconds),
            ("unready", _) => pod.ready_since = None,
            ("fell", seconds) => {
                (pod.ready_since, pod.unready_since) = (None, ago(seconds).unwrap());
            }
            ("never", _) => (pod.ready_since, pod.was_ready) = (None, false),
            ("runs", seconds) => (pod.ready_since, pod.running_since) = (None, ago(seconds)),
            ("failing", _) => (pod.ready_since, pod.trouble) = (None, Some(Trouble::CrashLoop)),
            ("unpullable", _) => {
                (pod.ready_since, pod.trouble) =
                    (None, Some(Trouble::CannotStart("ImagePullBackOff".into())));
            }
            ("terminating", _) => pod.terminates_at = Some(NOW),
            ("stuck", _) => pod.terminates_at = Some(0),
            ("zone", zone) => pod.zone = Some(zone.into()),
            ("open", _) => pod.gate = GateAnswer::Open,
            _ => panic!("unknown trait {word}"),
        }
    }
    pod
}
