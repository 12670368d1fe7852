use super::{Step::*, *};
use crate::report::{ConfigHash, Standing};

const KEY: &ReportKey = &ReportKey::TEST;

fn hash(content: &str) -> ConfigHash {
    KEY.hash(digest(content))
}

fn digest(content: &str) -> Digest {
    Digest::of([("key", content)])
}

fn inputs(config: &str) -> Inputs {
    Inputs { parts: config.split('+').map(digest).collect(), watched: digest("") }
}

fn refused() -> Outcome {
    Outcome::Refused("no".into())
}

fn failed() -> Outcome {
    Outcome::Failed("down".into())
}

/// Checks that `step` is due, and answers it.
#[track_caller]
fn answer(progress: &mut Progress, step: Step, outcome: Outcome) -> Duration {
    assert_eq!(progress.next(), Some(step));
    if step != AwaitStart && !matches!(outcome, Outcome::Unusable(_)) {
        progress.mark_dirty();
    }
    progress.record(outcome)
}

fn starting() -> Progress {
    let mut progress = Progress::new(inputs("a"), inputs("a").parts);
    progress.start(inputs("a"));
    progress
}

fn running() -> Progress {
    let mut progress = starting();
    answer(&mut progress, AwaitStart, Outcome::Accepted);
    progress
}

fn rejected() -> Progress {
    let mut progress = running();
    progress.want(inputs("b"));
    answer(&mut progress, LoadWanted, refused());
    assert_eq!(progress.report(KEY, &[]).rejected, None, "the last good files are not back yet");
    answer(&mut progress, LoadLastGood, Outcome::Accepted);
    progress
}

#[test]
fn the_first_config_is_current_once_the_program_is_up() {
    let mut progress = starting();
    answer(&mut progress, AwaitStart, failed());
    assert_eq!(progress.report(KEY, &[]), Report::default());
    answer(&mut progress, AwaitStart, Outcome::Accepted);
    assert_eq!(progress.report(KEY, &[]).standing(hash("a")), Standing::Current);
    assert_eq!(progress.next(), None);
}

#[test]
fn a_rejected_config_is_not_tried_again_until_something_changes() {
    let mut progress = rejected();
    progress.want(inputs("b"));
    assert_eq!(progress.next(), None);
    assert_eq!(progress.report(KEY, &[]).running, Some(hash("a")));
    assert_eq!(progress.report(KEY, &[]).standing(hash("b")), Standing::Rejected("no"));

    progress.want(Inputs { watched: digest("certificate"), ..inputs("b") });
    answer(&mut progress, LoadWanted, Outcome::Accepted);
    assert_eq!(progress.report(KEY, &[]).standing(hash("b")), Standing::Current);
}

#[test]
fn reverting_a_rejected_config_needs_no_reload() {
    let mut progress = rejected();
    progress.want(inputs("a"));
    assert_eq!(progress.next(), None);
    assert_eq!(progress.report(KEY, &[]), running().report(KEY, &[]));
}

#[test]
fn reverting_a_config_that_had_no_verdict_needs_one() {
    let mut progress = running();
    progress.want(inputs("b"));
    answer(&mut progress, LoadWanted, failed());
    progress.want(inputs("a"));
    assert_eq!(progress.next(), Some(LoadWanted));
}

#[test]
fn an_unusable_config_leaves_the_program_alone() {
    let mut progress = running();
    progress.want(inputs("b"));
    answer(&mut progress, LoadWanted, Outcome::Unusable("bad gzip".into()));
    assert_eq!(progress.next(), None);
    assert_eq!(progress.report(KEY, &[]).standing(hash("b")), Standing::Rejected("bad gzip"));
}

#[test]
fn failures_back_off_and_are_reported_when_they_last() {
    let mut progress = running();
    progress.want(inputs("b"));
    let delays = [(); 5].map(|()| answer(&mut progress, LoadWanted, failed()).as_millis());
    assert_eq!(delays, [200, 400, 800, 1600, 3200]);
    assert_eq!(progress.report(KEY, &[]).standing(hash("b")), Standing::Behind);
    answer(&mut progress, LoadWanted, failed());
    assert_eq!(progress.report(KEY, &[]).standing(hash("b")), Standing::Failing("down"));

    progress.want(inputs("c"));
    assert_eq!(answer(&mut progress, LoadWanted, failed()).as_millis(), 200);
}

#[test]
fn no_config_is_blamed_if_the_program_refuses_all() {
    let mut progress = running();
    progress.want(inputs("b"));
    answer(&mut progress, LoadWanted, refused());
    assert!(!answer(&mut progress, LoadLastGood, refused()).is_zero());
    assert_eq!(
        progress.report(KEY, &[]).standing(hash("b")),
        Standing::Failing("the last good config is refused too: no")
    );

    // It recovers between the two calls of the next round.
    answer(&mut progress, LoadWanted, refused());
    answer(&mut progress, LoadLastGood, Outcome::Accepted);
    answer(&mut progress, LoadWanted, Outcome::Accepted);
    assert_eq!(progress.report(KEY, &[]).standing(hash("b")), Standing::Current);
}

#[test]
fn a_bad_config_during_start_falls_back_to_the_first() {
    let mut progress = starting();
    progress.want(inputs("b"));
    for _ in 0..2 {
        answer(&mut progress, LoadWanted, refused());
        answer(&mut progress, LoadLastGood, Outcome::Accepted);
    }
    assert_eq!((progress.next(), progress.report(KEY, &[])), (None, rejected().report(KEY, &[])));
}

#[test]
fn a_refused_watched_directory_is_one_report_and_is_retried() {
    let mut progress = running();
    progress.want(Inputs { watched: digest("broken"), ..inputs("a") });
    answer(&mut progress, LoadWanted, Outcome::Refused("at 10:00: no".into()));
    answer(&mut progress, LoadWanted, Outcome::Refused("at 10:01: no".into()));
    assert_eq!(progress.report(KEY, &[]).standing(hash("a")), Standing::Failing("at 10:00: no"));
}

#[test]
fn a_rejection_outlives_a_restart_of_the_pod() {
    let mut progress = rejected();
    progress.start(inputs("b"));
    assert_eq!(progress.report(KEY, &[]).running, None);
    answer(&mut progress, AwaitStart, Outcome::Accepted);
    assert_eq!((progress.next(), progress.report(KEY, &[])), (None, rejected().report(KEY, &[])));
}

/// Has the program be down until it gets other files, and returns how many seconds that took.
fn down_until_the_files_change(progress: &mut Progress) -> u64 {
    let (files, mut waited) = (progress.target(), Duration::ZERO);
    while progress.target() == files && waited < Duration::from_hours(1) {
        waited += answer(progress, progress.next().unwrap(), Outcome::Down("down".into()));
    }
    waited.as_secs()
}

#[test]
fn a_program_that_stays_down_gets_both_configs_in_ever_longer_turns() {
    for (is_suspect, first, turns) in
        [(false, "b", [6, 42, 162, 402]), (true, "a", [42, 162, 402, 402])]
    {
        let mut progress = Progress::new(inputs("b"), inputs("a").parts);
        if is_suspect {
            progress.suspect();
        }
        progress.start(inputs("b"));
        assert_eq!(progress.target(), inputs(first));
        assert_eq!([(); 4].map(|()| down_until_the_files_change(&mut progress)), turns);
    }
}

#[test]
fn the_fix_for_a_crash_loop_stays_longer_than_the_kubelet_waits() {
    let mut progress = starting();
    down_until_the_files_change(&mut progress);
    progress.want(inputs("fix"));
    assert!(down_until_the_files_change(&mut progress) > 300);
}

#[test]
fn a_program_that_is_down_never_gets_what_it_rejected() {
    let mut progress = rejected();
    progress.start(inputs("b"));
    down_until_the_files_change(&mut progress);
    assert_eq!(progress.target(), inputs("a"));
}

#[test]
fn a_start_alone_does_not_displace_what_other_pods_accepted() {
    let mut progress = Progress::new(inputs("b"), inputs("a").parts);
    progress.start(inputs("b"));
    answer(&mut progress, AwaitStart, Outcome::Accepted);
    assert_eq!((progress.next(), progress.report(KEY, &[]).running), (Some(LoadWanted), None));
}

#[test]
fn of_parts_that_change_together_only_the_bad_ones_are_held_back() {
    let names = ["rules".to_owned(), "tls".to_owned()];
    for (wanted, runs, config_rejected, volumes_rejected) in [
        ("bad+b+b", "a+b+b", true, &[][..]),
        ("b+bad+b", "b+a+b", false, &["rules"]),
        ("bad+b+bad", "a+b+a", true, &["tls"]),
        ("a+bad+a", "a+a+a", false, &["rules"]),
    ] {
        let mut progress = Progress::new(inputs("a+a+a"), inputs("a+a+a").parts);
        answer(&mut progress, LoadWanted, Outcome::Accepted);
        progress.want(inputs(wanted));
        while let Some(step) = progress.next() {
            let is_bad = progress.target().parts.contains(&digest("bad"));
            answer(&mut progress, step, if is_bad { refused() } else { Outcome::Accepted });
        }
        let report = progress.report(KEY, &names);
        assert_eq!(progress.target(), inputs(runs), "{wanted}");
        assert_eq!(report.rejected.is_some(), config_rejected, "{wanted}");
        assert!(report.rejected_volumes.keys().eq(volumes_rejected), "{wanted}");
    }
}
