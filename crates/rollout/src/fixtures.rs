//! A short notation for sets in tests.

use crate::{GateAnswer, Member, Pod, Policy, PolicyError, Seconds, Set, Trouble};

pub const NOW: Seconds = 10_000;

pub fn policy(annotations: &[(&str, &str)]) -> Result<Policy, PolicyError> {
    Policy::parse(
        &annotations.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect(),
    )
}

/// The set `db` on its way from revision `old` to `new`, with a word for each ordinal: `-` for no pod, or the
/// revision followed by any of `,up=SECONDS` `,restarted=SECONDS` `,unready` `,failing` `,terminating` `,zone=NAME`
/// and `,open`.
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
        ..Pod::default()
    };
    for it in traits {
        let ago = |seconds: &str| Some(NOW - seconds.parse::<Seconds>().unwrap());
        match it.split_once('=').unwrap_or((it, "")) {
            ("up", seconds) => pod.ready_since = ago(seconds),
            ("restarted", seconds) => pod.restarted_at = ago(seconds),
            ("unready", _) => pod.ready_since = None,
            ("failing", _) => {
                (pod.ready_since, pod.trouble) =
                    (None, Some(Trouble::Failing("CrashLoopBackOff".into())));
            }
            ("terminating", _) => pod.terminating = true,
            ("zone", zone) => pod.zone = Some(zone.into()),
            ("open", _) => pod.gate = GateAnswer::Open,
            _ => panic!("unknown trait {it}"),
        }
    }
    pod
}
