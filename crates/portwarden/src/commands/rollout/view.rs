//! A rollout as text: a line for each pod, and one for the whole.

use std::collections::BTreeMap;

use portwarden_rollout::{Down, Member, Pod, Report, Seconds, State, Wait};

use crate::report::{columns, inert};

/// Beyond this, pods that do not exist get no line each.
const MOST_MISSING: usize = 1000;

pub struct View {
    pub state: State,
    summary: String,
    /// Name, revision, node and condition, by ordinal.
    rows: BTreeMap<u32, [String; 4]>,
}

impl View {
    pub fn new(member: &Member, now: Seconds) -> Self {
        let set = &member.set;
        let missing = |ordinal| {
            let name = format!("{}-{ordinal}", set.name);
            (ordinal, [name, "-".into(), "-".into(), condition(Some(Down::Missing))])
        };
        let mut rows: BTreeMap<_, _> =
            set.ordinals.clone().take(MOST_MISSING).map(missing).collect();
        rows.extend(member.pods.iter().map(|pod| (pod.ordinal, row(member, pod, now))));
        let (state, summary) = match report(member, now) {
            Some(Report { state, updated, replicas, message, .. }) => {
                (state, format!("{state:?}, {updated} of {replicas} updated: {message}"))
            }
            None => (State::Progressing, "the operator has not yet reported on this spec".into()),
        };
        Self { state, summary: inert::line(&format!("{}: {summary}", set.name)).into_owned(), rows }
    }

    pub fn in_full(&self) -> String {
        let table = columns(["Pod", "Revision", "Node", "State"], self.rows.values().cloned());
        format!("{table}{}\n", self.summary)
    }

    pub fn changes_since(&self, old: &Self) -> String {
        let changed = self.rows.iter().filter(|(ordinal, row)| old.rows.get(ordinal) != Some(row));
        let lines = changed.map(|(_, row)| format!("{}\n", row.join("  ")));
        lines.chain((self.summary != old.summary).then(|| format!("{}\n", self.summary))).collect()
    }
}

/// Annotations change without a new generation, so the set itself says whether they are valid now.
fn report(member: &Member, now: Seconds) -> Option<Report> {
    match &member.set.policy {
        Err(error) => Some(Report::waiting(member, &Wait::Invalid(error.clone()), now)),
        Ok(_) => member.set.report.clone().filter(|report| !report.is_about_invalid_settings()),
    }
}

fn row(member: &Member, pod: &Pod, now: Seconds) -> [String; 4] {
    let revision = match member.set.status_is_current() {
        false => "?",
        true if pod.revision == member.set.update_revision => "new",
        true => "old",
    };
    let node = pod.node.clone().unwrap_or_else(|| "-".into());
    [pod.name.clone(), revision.into(), node, condition(pod.down(&member.set, now))]
}

fn condition(down: Option<Down>) -> String {
    let text = down.map_or_else(|| "available".to_owned(), |why| why.to_string());
    inert::line(text.trim_start_matches("is ")).into_owned()
}

#[cfg(test)]
mod tests {
    use portwarden_rollout::{Policy, PolicyError, Set, Trouble};

    use super::*;

    fn member() -> Member {
        let pod = |ordinal, revision: &str| Pod {
            name: format!("db-{ordinal}"),
            ordinal,
            revision: revision.into(),
            node: Some("node2".into()),
            ready_since: Some(0),
            ..Pod::default()
        };
        let trouble = Some(Trouble::CannotStart("ImagePullBackOff".into()));
        let set = Set {
            name: "db".into(),
            generation: 2,
            ordinals: 8..11,
            min_ready_seconds: 0,
            ordered: false,
            observed_generation: 2,
            current_revision: "a".into(),
            update_revision: "b".into(),
            policy: Ok(Policy::default()),
            report: None,
            canary: None,
        };
        Member { set, pods: vec![Pod { ready_since: None, trouble, ..pod(10, "b") }, pod(8, "a")] }
    }

    #[test]
    fn shows_each_pod_and_then_only_what_changed() {
        let mut member = member();
        let first = View::new(&member, 100);
        insta::assert_snapshot!(first.in_full(), @r"
        POD    REVISION  NODE   STATE
        db-8   old       node2  available
        db-9   -         -      does not exist yet
        db-10  new       node2  failing: ImagePullBackOff
        db: the operator has not yet reported on this spec
        ");
        member.pods[1].terminates_at = Some(130);
        member.set.report = Some(Report::waiting(&member, &Wait::Paused, 100));
        insta::assert_snapshot!(View::new(&member, 100).changes_since(&first), @r"
        db-8  old  node2  terminating
        db: Paused, 1 of 3 updated: the rollout is paused
        ");
    }

    #[test]
    fn an_error_lasts_as_long_as_its_cause() {
        let mut member = member();
        let error = PolicyError::Strategy("RollingUpdate".into());
        member.set.report = Some(Report::waiting(&member, &Wait::Invalid(error.clone()), 100));
        assert_eq!(View::new(&member, 100).state, State::Progressing);
        (member.set.report, member.set.policy) = (None, Err(error));
        assert_eq!(View::new(&member, 100).state, State::Stalled);
    }
}
