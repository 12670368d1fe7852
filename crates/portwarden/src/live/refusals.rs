//! What the operator refuses for reasons that only the cluster shows.

use std::collections::{BTreeMap, HashMap};

use portwarden_engine::{Expansion, is_expanded};
use portwarden_manifest::Object;
use portwarden_model::{Finding, Rule, Severity};

use super::owner::{controller_of, is_ours, key};
use super::snapshot::Live;

const RULE: Rule = Rule::InvalidWorkload;

/// Those of `objects` that a `Workload` renders.
pub fn children<'a>(
    objects: &'a [Object],
    expansion: &Expansion,
) -> impl Iterator<Item = &'a Object> {
    objects.iter().filter(|object| {
        let owner = expansion.owner(object.reference());
        owner != object.reference() && owner.kind == "Workload"
    })
}

/// The operator never overwrites what is not its own.
pub fn taken_names(
    rendered: &[Object],
    expansion: &Expansion,
    documents: &[Object],
    live: &Live,
) -> Vec<Finding> {
    let standing: HashMap<_, _> =
        live.namesakes.iter().chain(documents).map(|object| (key(object), object)).collect();
    let children: BTreeMap<_, _> =
        children(rendered, expansion).map(|child| (key(child), child)).collect();
    let refusal = |child: &Object| {
        let (name, owner) = (child.reference(), expansion.owner(child.reference()));
        let other = standing.get(&key(child))?;
        let controller = controller_of(other);
        // One that was applied from `render` can be again, though the operator will not adopt it.
        let may_be_by_hand = controller.is_none()
            && is_ours(other)
            && live.objects.iter().all(|object| object.reference() != owner);
        let (severity, help) = match controller {
            Some(controller) if controller == *owner => return None,
            _ if !may_be_by_hand => {
                (Severity::Error, "rename the Workload, or delete the other object")
            }
            _ if live.installed.contains(&"Workload") => (
                Severity::Warning,
                "go on applying what `render` prints, or delete that object before you apply the Workload itself",
            ),
            _ => return None,
        };
        let message = format!("{name} exists, and does not belong to Workload {}", owner.name);
        let place = child.root().get("metadata").get("name").span();
        let finding = Finding::new(RULE, severity, message);
        Some(finding.at(owner, place, "it renders that name").help(help))
    };
    children.into_values().filter_map(refusal).collect()
}

/// The operator's refusal of a live resource's current spec.
pub fn in_status(resource: &Object) -> Option<Finding> {
    let root = Some(resource).filter(|resource| is_expanded(resource))?.root();
    let refusal = root.get("status").get("conditions").items().find(|condition| {
        condition.get("type").as_str() == Some("Accepted")
            && condition.get("status").as_str() == Some("False")
            && condition.get("observedGeneration").as_i64()
                == root.get("metadata").get("generation").as_i64()
    })?;
    let [reason, details] =
        ["reason", "message"].map(|field| refusal.get(field).as_str().unwrap_or_default());
    // `HostPortConflict` stands for `host-port-conflict`.
    let rule =
        Rule::ALL.iter().find(|rule| rule.name().replace('-', "").eq_ignore_ascii_case(reason));
    let name = &resource.reference().name;
    let message = format!("the operator refuses {} {name} ({reason})", resource.kind());
    let finding = Finding::error(rule.copied().unwrap_or(RULE), message);
    let finding = finding.at(resource.reference(), None, "what it ran before stays as it is");
    Some(details.lines().fold(finding, Finding::note))
}
