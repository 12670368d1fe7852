//! Replaces upstream's config reloader with Portwarden's.

use jsonptr::Token;
use k8s_openapi::api::core::v1::{Container, ResourceRequirements};
use portwarden_workload::{Config, Confirm, Lowering, Reload, ReloaderAdditions};
use serde_json::json;

use super::{Component, auth::Access, config_secret_name, merge::merge_by};
use crate::{context::Context, version::Feature};

pub(super) const UPSTREAM_SIDECAR: &str = "config-reloader";
pub(super) const UPSTREAM_PREPARER: &str = "config-init";
/// Flags that only tune how upstream's reloader works.
const TUNING: [&str; 6] = [
    "delay-interval",
    "resync-interval",
    "watch-interval",
    "log-format",
    "loggerFormat",
    "loggerLevel",
];
pub(super) const ADDRESS_ARGUMENT: &str = "http.listenAddr";

impl Component {
    pub(super) fn reloader_address(&self) -> Option<&str> {
        Some(&self.reloader.extra_args.get(ADDRESS_ARGUMENT)?.0)
    }

    pub(super) fn reloader_address_field(&self) -> String {
        format!("{}/configReloaderExtraArgs/{ADDRESS_ARGUMENT}", self.field)
    }

    /// Adds the config's Secrets to the context, and says how the `Workload` follows them.
    pub(super) fn config(
        &self,
        context: &mut Context,
        watch_volumes: Vec<String>,
        access: &Access,
        lowering: &mut Lowering,
    ) -> Option<Config> {
        let Some(files) = &self.files else {
            self.note_unused_reloader_fields(context);
            return None;
        };
        for (index, data) in files.secrets().into_iter().enumerate() {
            let name = config_secret_name(&files.secret, index);
            lowering.further_secrets.extend((index > 0).then(|| name.clone()));
            self.add_secret(context, name, data, files.holds_credentials);
        }
        lowering.reloader = access.reloader.clone();
        self.translate_reloader_fields(context, &mut lowering.reloader);
        let patch = self.sidecar_patch(context, &mut lowering.reloader);
        let resources = patch.or_else(|| Some(self.reloader.resources.clone()));
        let reload = Reload {
            listener: Some(self.admin().name.clone()),
            path: Some(self.path("/-/reload")),
            confirm: self
                .confirm(context)
                .filter(|_| files.is_confirmed && access.reloader_reads_metrics()),
            watch_volumes,
            ..Reload::default()
        };
        Some(Config {
            secret: Some(files.secret.clone()),
            mount_path: files.directory.to_owned(),
            reload: Some(reload),
            reloader_address: self.reloader_address().map(str::to_owned),
            reloader_resources: resources
                .filter(|resources| *resources != ResourceRequirements::default()),
            ..Config::default()
        })
    }

    fn confirm(&self, context: &Context) -> Option<Confirm> {
        let has_metric =
            self.program.app == "vmalert" || self.version(context).may_have(Feature::ReloadMetric);
        let metric = self.program.reload_metric.filter(|_| has_metric)?;
        let path = Some(self.path("/metrics"));
        Some(Confirm { metric: metric.to_owned(), listener: None, path })
    }

    fn translate_reloader_fields(&self, context: &mut Context, additions: &mut ReloaderAdditions) {
        let mut proxy_protocol = self.admin().proxy_protocol;
        for (name, value) in &self.reloader.extra_args {
            match name.as_str() {
                // Ours listens on both IP families anyway.
                ADDRESS_ARGUMENT | "enableTCP6" => {}
                "reload-use-proxy-protocol" => proxy_protocol = value.0 == "true",
                "reload.tlsCertFile" => additions.args.push(format!("--client-certificate={}", value.0)),
                "reload.tlsKeyFile" => additions.args.push(format!("--client-key={}", value.0)),
                "reload.tlsCAFile" => context.note(format!(
                    "reload.tlsCAFile is not used: the reloader of {} does not verify the program in its own pod",
                    self.name
                )),
                name if TUNING.contains(&name) => context.note(format!("{name} is not used: {} runs Portwarden's reloader", self.name)),
                _ => context.invalid(
                    format!("{}/configReloaderExtraArgs/{}", self.field, Token::new(name).encoded()),
                    "Portwarden's reloader has no such flag",
                    "docs/victoriametrics.md lists those that carry over",
                ),
            }
        }
        additions.args.extend(proxy_protocol.then(|| "--proxy-protocol".to_owned()));
        let choices = [
            ("configReloaderImage", !self.reloader.image.is_empty()),
            ("configReloaderImageTag", !self.reloader.image_tag.is_empty()),
            ("useVMConfigReloader", self.reloader.uses_own_program.is_some()),
        ];
        for (field, _) in choices.iter().filter(|(_, is_set)| *is_set) {
            context.note(format!("{field} is not used: {} runs Portwarden's reloader", self.name));
        }
    }

    fn note_unused_reloader_fields(&self, context: &mut Context) {
        let choices = [
            ("configReloaderExtraArgs", !self.reloader.extra_args.is_empty()),
            ("configReloaderImage", !self.reloader.image.is_empty()),
            ("configReloaderImageTag", !self.reloader.image_tag.is_empty()),
            ("useVMConfigReloader", self.reloader.uses_own_program.is_some()),
            ("configReloaderResources", self.reloader.resources != ResourceRequirements::default()),
        ];
        for (field, _) in choices.iter().filter(|(_, is_set)| *is_set) {
            context.note(format!("{field} is not used: {} has no config to reload", self.name));
        }
    }

    /// Applies the user's patch of upstream's sidecar to ours, and returns the resources in it.
    fn sidecar_patch(
        &self,
        context: &mut Context,
        additions: &mut ReloaderAdditions,
    ) -> Option<ResourceRequirements> {
        let mut containers = self.common.containers.iter().enumerate();
        let (index, patch) =
            containers.find(|(_, container)| container.name == UPSTREAM_SIDECAR)?;
        let mut rest = Container { name: String::new(), ..patch.clone() };
        let (env, mounts) = (rest.env.take(), rest.volume_mounts.take());
        merge_by(&mut additions.env, env.unwrap_or_default(), |a, b| a.name == b.name);
        merge_by(&mut additions.volume_mounts, mounts.unwrap_or_default(), |a, b| {
            a.mount_path == b.mount_path
        });
        additions.security_context = rest.security_context.take();
        let resources = rest.resources.take();
        if rest.image.take().or(rest.image_pull_policy.take()).is_some() {
            context.note(format!(
                "the image of {UPSTREAM_SIDECAR} is not used: {} runs Portwarden's reloader",
                self.name
            ));
        }
        let rest = json!(rest);
        for (field, _) in rest.as_object()?.iter().filter(|(field, _)| *field != "name") {
            context.invalid(
                format!("{}/containers/{index}/{field}", self.field),
                "this cannot be changed on Portwarden's reloader",
                "remove it; the reloader's port and probes follow configReloaderExtraArgs[\"http.listenAddr\"]",
            );
        }
        resources
    }
}
