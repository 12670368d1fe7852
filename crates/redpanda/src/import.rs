//! A release as a `Workload` and the objects around it, for the user to keep.

use portwarden_manifest::Object;
use portwarden_product::{ChartOptions, Import, ImportError};
use portwarden_workload::text_of;
use serde_json::json;

use crate::{
    Release,
    lower::{Lowering, Options, cert_manager, listeners::Defaults, lower},
    merged::Merged,
    running::Running,
};

pub(crate) fn import(
    objects: &[&Object],
    options: &ChartOptions,
    with_defaults: bool,
) -> Result<Import, ImportError> {
    let releases = Release::among(objects, options);
    let [release] = &releases[..] else { return Err(ImportError::Releases(releases.len())) };
    let defaults = if with_defaults { Defaults::All } else { Defaults::None };
    let options = Options { defaults, is_import: true, running: &Running::default() };
    let lowered = lower(&Merged::of(release), options);
    let mut lowering = lowered.map_err(|refused| ImportError::Refused(refused.findings))?;
    publish_hosts(&mut lowering);

    let mut objects = cert_manager::objects(&lowering, &lowering.certificates);
    let mut notes = needs(&lowering);
    notes.splice(..0, lowering.notes);
    objects.splice(..0, lowering.objects);
    objects.push(lowering.workload);
    Ok(Import { objects, notes })
}

/// A `Workload` has external-dns publish only the hosts that it is told to advertise.
fn publish_hosts(Lowering { workload, published_hosts, .. }: &mut Lowering) {
    let mut listeners = workload["spec"]["listeners"].as_array_mut().into_iter().flatten();
    let exposed = listeners.find(|listener| listener["external"].is_object());
    if let Some(listener) = exposed.filter(|_| !published_hosts.is_empty()) {
        listener["external"]["externalDns"] = json!(true);
        listener["advertise"] = json!({"hosts": published_hosts});
    }
}

/// What the operator would do for a `Redpanda` resource, and is now the user's to do.
fn needs(lowering: &Lowering) -> Vec<String> {
    let mut notes = Vec::new();
    if !lowering.certificates.is_empty() {
        notes.push("needed: cert-manager, or else a secretRef in each of tls.certs".to_owned());
    }
    if let Some(user) = lowering.accounts.as_ref().map(|accounts| &accounts.bootstrap) {
        let (secret, key) = (&user.password.name, &user.password.key);
        notes.push(format!(
            "needed: the Secret {secret}, with the password of {} as {key}; log in as that user to make the others",
            user.name
        ));
    }
    for secret in &lowering.secrets {
        let name = text_of(&secret["metadata"]["name"]);
        notes.push(format!("left out: the Secret {name}, as it holds credentials"));
    }
    if lowering.properties.license.is_some() {
        notes.push("left out: the license; give it to `rpk cluster license set`".to_owned());
    }
    if lowering.deletes_retired_claims {
        notes.push("left out: statefulset.persistentVolumeClaimRetentionPolicy".to_owned());
    }
    notes.push(
        "a Workload does not wait for the cluster's health, decommission brokers or update cluster properties; \
         `install --with redpanda` does"
            .to_owned(),
    );
    notes
}
