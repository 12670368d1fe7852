//! The commands that ready the resources for their own operator.

use std::collections::HashMap;

use portwarden_manifest::Object;
use portwarden_model::{ObjectRef, names::ROLLOUT_LABEL};
use portwarden_plan::CONTROLLERS;

use super::{Found, finish};
use crate::live::{self, Kind, Reader, controller_of};

const HEADING: &str = "\
# Run these once Portwarden is installed without the part that runs these resources, and then start their own operator.
# They restart no pod. They pin the running versions, and keep two controllers from replacing the same pods.
";

pub async fn controllers(args: &live::Args) -> anyhow::Result<Vec<Object>> {
    let mut reader = Reader::connect(args).await?;
    reader.namespaces(vec![reader.namespace().to_owned()]).await?;
    let mut found = Vec::new();
    for kind in CONTROLLERS {
        found.extend(reader.list(&Kind::new("apps/v1", kind)).await?);
    }
    finish(reader).map(|()| found)
}

pub fn script(resources: &[&Found], controllers: &[Object]) -> String {
    let mut by_owner = HashMap::<_, Vec<_>>::new();
    for (owner, controller) in
        controllers.iter().filter_map(|each| Some((controller_of(each)?, each)))
    {
        by_owner.entry(owner).or_default().push(controller);
    }
    let mut script = HEADING.to_owned();
    for Found { object, predecessor, .. } in resources {
        let own = by_owner.remove(object.reference()).unwrap_or_default();
        let running: Vec<_> = own.iter().map(|controller| controller.root().to_json()).collect();
        if let Some(patch) = (predecessor.pin_versions)(&object.root().to_json(), &running) {
            script += &kubectl(
                "patch",
                object.reference(),
                &format!("--type=merge --patch={}", quoted(&patch.to_string())),
            );
        }
        let is_rolled =
            |set: &&Object| set.root().get("metadata").get("labels").get(ROLLOUT_LABEL).exists();
        for set in own.into_iter().filter(is_rolled) {
            script += &kubectl("label", set.reference(), &format!("{ROLLOUT_LABEL}-"));
        }
    }
    script
}

/// The API server allows no name of these kinds that a shell would read otherwise.
fn kubectl(verb: &str, object: &ObjectRef, rest: &str) -> String {
    let namespace = object.namespace.as_deref().unwrap_or_default();
    format!(
        "kubectl {verb} --namespace={namespace} {}/{} {rest}\n",
        object.kind.to_lowercase(),
        object.name
    )
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_quote_in_a_tag_stays_text() {
        assert_eq!(super::quoted("a'; rm b"), r"'a'\''; rm b'");
    }
}
