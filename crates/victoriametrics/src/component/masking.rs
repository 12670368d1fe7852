//! Keeps a VictoriaMetrics program from showing the credentials that it is given.
//!
//! It serves its command line at `/debug/pprof/cmdline`, and it logs its flags and exports them as metrics.

use k8s_openapi::api::core::v1::{Container, EnvVar};
use portwarden_model::credentials::in_setting;

use super::{
    Component,
    expansion::{flag_variable, last_value, split_flag},
};
use crate::{
    context::Context,
    version::{Feature, Version},
};

/// Every version masks a flag that has one of these in its name.
const MASKED_NAMES: [&str; 7] =
    ["pass", "key", "secret", "token", "remotewrite.url", "remoteread.url", "datasource.url"];

const CLIENTS: [&str; 5] = ["remoteWrite", "remoteRead", "datasource", "notifier", "pushmetrics"];
const CLIENT_FLAGS: [&str; 11] = [
    "url",
    "proxyURL",
    "header",
    "headers",
    "bearerToken",
    "basicAuth.password",
    "oauth2.clientSecret",
    "oauth2.endpointParams",
    "oauth2.tokenUrl",
    "aws.accessKey",
    "aws.secretKey",
];
const SERVER_FLAGS: [&str; 13] = [
    "httpAuth.password",
    "license",
    "vmalert.proxyURL",
    "configAuthKey",
    "deleteAuthKey",
    "flagsAuthKey",
    "forceFlushAuthKey",
    "forceMergeAuthKey",
    "metricsAuthKey",
    "pprofAuthKey",
    "reloadAuthKey",
    "search.resetCacheAuthKey",
    "snapshotAuthKey",
];

impl Component {
    pub(super) fn mask_credentials(&self, context: &mut Context, program: &mut Container) {
        let (args, env) = (program.args.get_or_insert_default(), &mut program.env);
        let flags = args.iter().filter_map(|argument| split_flag(argument));
        let secret = flags.filter(|(name, value)| !in_setting(name, value).is_empty());
        let mut secret: Vec<_> = secret.map(|(name, _)| name.to_owned()).collect();
        secret.dedup();
        if secret.is_empty() || !self.is_native() {
            return;
        }
        for (flag, _) in args.iter().filter_map(|argument| split_flag(argument)).filter(is_in_query)
        {
            context.warn(&format!(
                "{} quotes the query of {flag} when it logs a failed request; use basicAuth or bearerTokenSecret",
                self.name
            ));
        }
        if last_value(args, "envflag.enable").is_none() {
            args.push("-envflag.enable=true".to_owned());
        }
        let reads_variables = last_value(args, "envflag.enable") == Some("true");
        let listed = flag_variable(args, "secret.flags");
        let listed = env.iter().flatten().find(|variable| variable.name == listed);
        let listed = listed.and_then(|variable| variable.value.clone());
        let mut set = |args: &mut Vec<String>, flag: &str| {
            let has_name =
                |argument: &mut String| split_flag(argument).is_some_and(|(name, _)| name == flag);
            let taken: Vec<_> = args.extract_if(.., has_name).collect();
            let values: Vec<_> =
                taken.iter().filter_map(|argument| Some(split_flag(argument)?.1)).collect();
            let (name, env) = (flag_variable(args, flag), env.get_or_insert_default());
            env.retain(|variable| variable.name != name);
            env.push(EnvVar { name, value: Some(values.join(",")), value_from: None });
        };
        // The program would ignore a misspelt variable, and run unprotected. A misspelt flag stops it.
        for flag in secret.iter().filter(|flag| reads_variables && is_known(flag)) {
            set(args, flag);
        }

        let version = self.version(context);
        secret.retain(|flag| !is_masked(flag, version));
        if secret.is_empty() {
            return;
        }
        let list = secret.join(",");
        if !version.may_have(Feature::SecretFlags) {
            if last_value(args, "loggerLevel").is_none() {
                args.push("-loggerLevel=WARN".to_owned());
            }
            context.warn(&format!(
                "before {}, {} shows {list} at /metrics, at /flags and at the log level INFO, \
                 so its default level is WARN; use a later version, or basicAuth or bearerTokenSecret", Feature::SecretFlags.since(), self.name));
        } else if reads_variables {
            // As a variable, since a tag that is no version may be that of a program without the flag.
            args.extend(
                listed.into_iter().chain([list]).map(|list| format!("-secret.flags={list}")),
            );
            set(args, "secret.flags");
        }
    }
}

fn is_masked(flag: &str, version: Version) -> bool {
    let lower = flag.to_lowercase();
    MASKED_NAMES.iter().any(|name| lower.contains(name))
        || matches!(flag, "notifier.url" | "pushmetrics.url")
            && version.certainly_has(Feature::MasksNotifierAndPushUrls)
}

/// Whether a flag is a URL with a credential among its parameters.
fn is_in_query(&(name, value): &(&str, &str)) -> bool {
    let query = value.find('?').filter(|_| name.rsplit('.').next() == Some("url"));
    query.is_some_and(|start| in_setting(name, value).iter().any(|range| range.start > start))
}

fn is_known(flag: &str) -> bool {
    let of_client = |(client, rest)| CLIENTS.contains(&client) && CLIENT_FLAGS.contains(&rest);
    SERVER_FLAGS.contains(&flag) || flag.split_once('.').is_some_and(of_client)
}
