//! The status of each scrape, rule and user: a condition for each parent that selects it, and a summary.

use std::time::Duration;

use futures::{StreamExt, stream};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Condition, jiff::Timestamp};
use kube::api::{Patch, PatchParams};
use portwarden_model::ObjectRef;
use portwarden_victoriametrics::config::{ChildId, Outcome};
use serde_json::{Value, json};

use super::{catalogue::Opinion, status};
use crate::{
    kinds,
    workload::{
        State,
        conditions::{self, Succession},
        progress::Wait,
    },
};

const CONCURRENT_PATCHES: usize = 8;
/// Lets the watches show our own writes, and a burst of changes count as one.
const SETTLING_TIME: Duration = Duration::from_millis(300);
const LONGEST_RETRY: Duration = Duration::from_secs(5);

const APPLIED: &str = "ConfigParsedAndApplied";
const LOADING: &str = "Loading";
const REFUSED: &str = "Refused";

pub(super) async fn write_statuses(state: &State) {
    let (shared, mut retry) = (&state.victoriametrics, SETTLING_TIME);
    loop {
        shared.statuses.notified().await;
        tokio::time::sleep(SETTLING_TIME).await;
        state.watches.wait().await;
        let writes = stream::iter(due(state)).map(|(child, patch)| write(state, child, patch));
        if writes.buffer_unordered(CONCURRENT_PATCHES).collect::<Vec<_>>().await.contains(&false) {
            tokio::time::sleep(retry).await;
            retry = (retry * 2).min(LONGEST_RETRY);
            shared.statuses.notify_one();
        } else {
            retry = SETTLING_TIME;
        }
    }
}

fn due(state: &State) -> Vec<(ChildId, Value)> {
    let (catalogue, now) = (state.victoriametrics.catalogue(), Timestamp::now());
    let patches = catalogue.opinions().filter_map(|(entry, opinions)| {
        let last = status::conditions_of(&entry.status);
        let next =
            next(&Succession { last: &last, generation: entry.child.generation, now }, &opinions)?;
        let patch =
            json!({"metadata": {"resourceVersion": entry.resource_version}, "status": next});
        (!status::says(&entry.status, &next)).then(|| (entry.child.id.clone(), patch))
    });
    patches.collect()
}

/// Returns whether there is no need to try again.
async fn write(state: &State, child: ChildId, patch: Value) -> bool {
    let api = kinds::api(&state.context.client, &kinds::selected(child.kind), &child.reference());
    match api.patch_status(&child.name, &PatchParams::default(), &Patch::Merge(patch)).await {
        Ok(_) => true,
        // Only the first is sure to show in the watch.
        Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => status.code == 404,
        Err(error) => {
            tracing::warn!(%child, %error, "could not write the status; it will be tried again");
            false
        }
    }
}

/// A merge patch for the status; `None` while there is nothing to say yet.
fn next(succession: &Succession, opinions: &[(&ObjectRef, Opinion)]) -> Option<Value> {
    let conditions: Vec<_> = opinions
        .iter()
        .filter_map(|(parent, opinion)| condition(succession, parent, *opinion))
        .collect();
    let current = || conditions.iter().filter(|it| it.observed_generation == succession.generation);
    let because = |reason| current().find(|it| it.reason == reason).map(|it| it.message.as_str());
    let (word, reason) = if current().any(|it| it.status == "True") {
        ("operational", None)
    } else if opinions.iter().any(|(_, opinion)| matches!(opinion, Opinion::Awaited)) {
        return None;
    } else if let Some(message) = because(LOADING) {
        ("expanding", Some(message))
    } else if let Some(message) = because(REFUSED) {
        ("failed", Some(message))
    } else {
        (
            "ignored",
            Some(
                current()
                    .next()
                    .map_or("no resource that runs has taken it", |it| it.message.as_str()),
            ),
        )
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
            let last = status::conditions_of(&status);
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
