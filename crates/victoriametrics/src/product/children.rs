//! The status of each scrape, rule and user: a condition for each parent that selects it, and a summary.

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Condition, jiff::Timestamp};
use portwarden_model::ObjectRef;
use portwarden_plan::{
    Action, Wait, Write,
    conditions::{self, Succession},
};
use serde_json::{Value, json};

use super::{
    catalogue::{Catalogue, Opinion},
    status,
};
use crate::config::{Outcome, unsupported};

const APPLIED: &str = "ConfigParsedAndApplied";
const LOADING: &str = "Loading";
const REFUSED: &str = "Refused";

/// The writes for those whose status is out of date, and for the objects of kinds that we do not run.
pub(super) fn statuses(catalogue: &Catalogue, now: Timestamp) -> Vec<Write> {
    let write = |object: &ObjectRef, version: &Value, status: Value| {
        let patch = json!({"metadata": {"resourceVersion": version}, "status": status});
        Write::to(object, None, Action::MergeStatus(patch))
    };
    let selectable = catalogue.opinions().filter_map(|(entry, opinions)| {
        let status = entry.status();
        let last = conditions::in_status(&status);
        let next =
            next(&Succession { last: &last, generation: entry.child.generation, now }, &opinions)?;
        let is_current = status::says(&status, &next);
        (!is_current).then(|| write(&entry.child.id.reference(), &entry.resource_version, next))
    });
    let refused = catalogue.unanswered.iter().map(|(object, (version, generation))| {
        let reason = unsupported(&object.kind).to_string();
        write(object, version, status::in_upstreams_form("failed", Some(&reason), *generation, &[]))
    });
    selectable.chain(refused).collect()
}

/// A merge patch for the status; `None` while there is nothing to say yet.
fn next(succession: &Succession, opinions: &[(&ObjectRef, Opinion)]) -> Option<Value> {
    let conditions: Vec<_> = opinions
        .iter()
        .filter_map(|(parent, opinion)| condition(succession, parent, *opinion))
        .collect();
    let current = || {
        conditions.iter().filter(|condition| condition.observed_generation == succession.generation)
    };
    let because = |reason| {
        current()
            .find(|condition| condition.reason == reason)
            .map(|condition| condition.message.as_str())
    };
    let (word, reason) = if current().any(|condition| condition.status == "True") {
        ("operational", None)
    } else if opinions.iter().any(|(_, opinion)| matches!(opinion, Opinion::Awaited)) {
        return None;
    } else if let Some(message) = because(LOADING) {
        ("expanding", Some(message))
    } else if let Some(message) = because(REFUSED) {
        ("failed", Some(message))
    } else {
        let message = current().next().map(|condition| condition.message.as_str());
        ("ignored", message.or(Some("no resource that runs has taken it")))
    };
    Some(status::in_upstreams_form(word, reason, succession.generation, &conditions))
}

fn condition(succession: &Succession, parent: &ObjectRef, opinion: Opinion) -> Option<Condition> {
    let (name, namespace) = (&parent.name, parent.namespace.as_deref()?);
    let type_ =
        format!("{name}.{namespace}.{}.victoriametrics.com/Applied", parent.kind.to_lowercase());
    let last = conditions::find(succession.last, &type_);
    let (outcome, is_loaded) = match opinion {
        Opinion::Awaited | Opinion::Unchanged => return last.cloned(),
        Opinion::NotSelected => return None,
        Opinion::Selected { outcome, is_loaded } => (outcome, is_loaded),
    };
    // Once loaded it stays so, while another child's change is on its way.
    let was_loaded = last.is_some_and(|last| {
        last.status == "True" && last.observed_generation == succession.generation
    });
    let content = match outcome.obstacle() {
        None if is_loaded && *outcome == Outcome::Applied || was_loaded => {
            Wait::new(APPLIED, format!("every pod of {parent} has loaded it"))
        }
        None => Wait::new(LOADING, format!("not every pod of {parent} has loaded it yet")),
        Some(why) if matches!(outcome, Outcome::Refused(_) | Outcome::Rejected { .. }) => {
            Wait::new(REFUSED, why)
        }
        Some(why) => Wait::new("LeftOut", why),
    };
    Some(succession.condition(&type_, content.reason == APPLIED, content))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes a child through what its parents `a` and `b` say at each generation, and returns its word each time.
    fn words(steps: &[(i64, [Opinion; 2])]) -> Vec<String> {
        let [a, b] = ["a", "b"].map(|name| ObjectRef::new("VMAuth", Some("ns"), name));
        let mut status = Value::Null;
        let step = |&(generation, [first, second]): &(i64, [Opinion; 2])| {
            let last = conditions::in_status(&status);
            let succession = Succession {
                last: &last,
                generation: Some(generation),
                now: Timestamp::UNIX_EPOCH,
            };
            let Some(next) = next(&succession, &[(&a, first), (&b, second)]) else {
                return String::new();
            };
            status = next;
            status["updateStatus"].as_str().unwrap().to_owned()
        };
        steps.iter().map(step).collect()
    }

    #[test]
    fn a_generation_is_applied_only_once_loaded_and_then_stays_so() {
        use Opinion::{Awaited, NotSelected, Selected, Unchanged};
        let [loading, loaded] =
            [false, true].map(|is_loaded| Selected { outcome: &Outcome::Applied, is_loaded });
        let refusal = Outcome::Refused(Vec::new());
        let refused = Selected { outcome: &refusal, is_loaded: true };
        let rejection = Outcome::Rejected { reason: String::new(), keeps_last: true };
        let [waiting, rejected] =
            [&Outcome::Waiting, &rejection].map(|outcome| Selected { outcome, is_loaded: true });
        let (steps, expected): (Vec<_>, Vec<_>) = [
            ((1, [Awaited, NotSelected]), ""),
            ((1, [loading, NotSelected]), "expanding"),
            ((1, [loaded, refused]), "operational"),
            ((1, [loading, NotSelected]), "operational"),
            ((1, [Unchanged, NotSelected]), "operational"),
            ((2, [Awaited, NotSelected]), ""),
            ((2, [loading, NotSelected]), "expanding"),
            ((3, [refused, NotSelected]), "failed"),
            ((3, [NotSelected, NotSelected]), "ignored"),
            ((4, [waiting, NotSelected]), "expanding"),
            ((4, [rejected, NotSelected]), "failed"),
        ]
        .into_iter()
        .unzip();
        assert_eq!(words(&steps), expected);
    }
}
