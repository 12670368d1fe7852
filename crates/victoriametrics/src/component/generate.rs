//! A program's config files, from the scrapes, rules or users that it selects.

use portwarden_workload::Fault;

use super::{Component, Files};
use crate::{
    config::{self, Generated},
    context::Context,
};

impl Component {
    /// Runs a generator of config files, adds its files to `files`, and keeps its faults and verdicts.
    pub fn generate(
        &self,
        context: &mut Context,
        files: &mut Files,
        generator: impl FnOnce(&config::Parent, &config::Observed) -> Result<Generated, Vec<Fault>>,
    ) {
        let image_tag = self.tag(context);
        let parent = config::Parent {
            namespace: context.namespace,
            name: context.name,
            image_tag: &image_tag,
            directory: files.directory,
        };
        match generator(&parent, &context.observed.config) {
            Ok(generated) => {
                files.holds_credentials |= generated.holds_credentials();
                for (name, content) in generated.files() {
                    files.add(name, content);
                }
                context.wanted.borrow_mut().inputs.extend(generated.wanted);
                context.verdicts.extend(generated.verdicts);
                context.user_secrets.extend(generated.user_secrets);
            }
            Err(faults) => context.faults.extend(faults),
        }
    }
}
