//! A program's config files, from the scrapes, rules or users that it selects.

use std::collections::BTreeMap;

use portwarden_workload::{Fault, Input};

use super::{Component, Files};
use crate::{
    config::{self, Environment, Generated, Proposal},
    context::Context,
};

impl Component {
    /// Runs a generator of config files, adds its files to `files`, and keeps its faults and verdicts.
    pub fn generate(
        &self,
        context: &mut Context,
        files: &mut Files,
        generator: impl FnOnce(&config::Parent, &config::Observed) -> Result<Generated, Fault>,
    ) {
        let image_tag = self.tag(context);
        let mounts = self.common.volume_mounts.iter();
        let mount_paths: Vec<_> = mounts.map(|mount| mount.mount_path.as_str()).collect();
        let variables = self.variable_names();
        let parent = config::Parent {
            namespace: context.namespace,
            name: context.name,
            image_tag: &image_tag,
            directory: files.directory,
            mount_paths: &mount_paths,
            environment: variables.as_deref().map_or(Environment::Unknown, Environment::Known),
        };
        let mut generated = match generator(&parent, &context.observed.config) {
            Ok(generated) => generated,
            Err(fault) => return context.faults.push(fault),
        };
        files.holds_credentials |= generated.holds_credentials();
        for (name, content) in generated.files() {
            files.add(name, content);
        }
        let proposal =
            generated.proposal.take().map(|proposal| self.with_mounts(context, proposal));
        context.wanted.get_mut().proposal = proposal;
        context.wanted.get_mut().inputs.append(&mut generated.wanted);
        context.notes.append(&mut generated.notes);
        context.config = generated;
    }

    /// The variables that the spec gives the program, unless it takes some from a whole Secret or ConfigMap.
    fn variable_names(&self) -> Option<Vec<&str>> {
        let common = &self.common;
        let patches =
            || common.containers.iter().filter(|patch| patch.name == self.program.container);
        let mut sources = patches().flat_map(|patch| patch.env_from.iter().flatten());
        let variables = patches().flat_map(|patch| patch.env.iter().flatten());
        let names = variables.chain(&common.extra_envs).map(|variable| variable.name.as_str());
        (common.extra_envs_from.is_empty() && sources.next().is_none()).then(|| names.collect())
    }

    /// A rejected child may only lack a file, so the ledger is told when those change.
    fn with_mounts(&self, context: &Context, mut proposal: Proposal) -> Proposal {
        if !context.observed.config.ledger.has_rejections() {
            return proposal;
        }
        let volumes = || self.common.volumes.iter();
        let secrets = volumes().filter_map(|volume| volume.secret.as_ref()?.secret_name.as_ref());
        let config_maps = volumes().filter_map(|volume| Some(&volume.config_map.as_ref()?.name));
        let secrets = secrets.chain(&self.common.secrets).map(|name| Input::secret(name));
        let config_maps =
            config_maps.chain(&self.common.config_maps).map(|name| Input::config_map(name));
        for input in secrets.chain(config_maps) {
            let contents = context.input(&input).and_then(Option::as_ref);
            proposal.add_mount(contents.map_or(&BTreeMap::new(), |contents| &contents.data));
        }
        proposal
    }
}
