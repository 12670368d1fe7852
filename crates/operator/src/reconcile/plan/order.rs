//! Rolls a resource's `Workload`s one after the other, whoever replaces their pods.

use portwarden_model::ObjectRef;
use portwarden_plan::{Halt, Observed, Owner, Wait, Write, all, runner_of};
use portwarden_product::Lowered;

/// The controllers in order, and whether each rolls now.
pub(super) fn rolling(
    observed: Observed,
    owner: &Owner,
    lowered: &Lowered,
) -> Result<Vec<(ObjectRef, bool)>, Halt> {
    let workloads = lowered.units.iter().map(|unit| &unit.workload);
    all(workloads
        .map(|workload| Ok((runner_of(workload), observed.progress(owner, workload)?.is_rolling))))
}

/// Drops the changes to each controller that comes after one that rolls or is about to, and says what waits for what.
///
/// One that does not exist yet is created at once.
pub(super) fn hold_back(writes: &mut Vec<Write>, parts: &[(ObjectRef, bool)]) -> Option<Wait> {
    let changes =
        |write: &Write, controller: &ObjectRef| write.object == *controller && !write.creates();
    let is_changed = |controller: &ObjectRef| writes.iter().any(|write| changes(write, controller));
    let mut later =
        parts.iter().skip_while(|(controller, is_rolling)| !is_rolling && !is_changed(controller));
    let (first, _) = later.next()?;
    let held: Vec<_> = later
        .map(|(controller, _)| controller)
        .filter(|controller| is_changed(controller))
        .collect();
    writes.retain(|write| !held.iter().any(|controller| changes(write, controller)));
    Some(Wait::new("Progressing", format!("{} waits for {}", held.first()?.name, first.name)))
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    /// The writes that are left. An upper-case name is a part that rolls, or a write that creates.
    fn left(parts: [&str; 3], writes: &[&str]) -> Vec<String> {
        let read = |name: &str| {
            (ObjectRef::new("StatefulSet", None, &name.to_lowercase()), name != name.to_lowercase())
        };
        let write = |(object, is_new): (_, bool)| Write {
            object,
            action: portwarden_plan::Action::Apply(Value::Null),
            uid: (!is_new).then(String::new),
        };
        let mut writes: Vec<_> = writes.iter().copied().map(read).map(write).collect();
        let count = writes.len();
        assert_eq!(hold_back(&mut writes, &parts.map(read)).is_some(), writes.len() < count);
        writes.iter().map(|write| write.object.name.clone()).collect()
    }

    #[test]
    fn a_part_changes_only_when_those_before_it_are_at_rest() {
        assert_eq!(left(["a", "b", "c"], &["a", "b", "c", "other"]), ["a", "other"]);
        assert_eq!(left(["A", "b", "c"], &["b", "c"]), [""; 0]);
        assert_eq!(left(["a", "b", "c"], &["b", "c"]), ["b"]);
        assert_eq!(left(["a", "B", "c"], &["a", "c"]), ["a"]);
        assert_eq!(left(["A", "B", "C"], &["A", "B", "C"]), ["a", "b", "c"]);
    }
}
