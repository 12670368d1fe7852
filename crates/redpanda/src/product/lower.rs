//! Lowers a resource in a cluster. The brokers that run decide how many pods it has, and may forbid the change.

use kube::ResourceExt;
use portwarden_manifest::Object;
use portwarden_model::{
    Finding, base64,
    names::{INPUTS_HASH_ANNOTATION, KEEP_ANNOTATION},
};
use portwarden_plan::{
    Action, Halt, Observed, Owner, Record, Refusal, Snapshot, Write, all, contents,
};
use portwarden_product::{ChartOptions, Lowered, Unit};
use portwarden_rollout::annotation;
use portwarden_workload::RenderedObject;
use serde_json::{Value, json};

use super::{certificates, guards, journal::Journal, moving_ports, observe};
use crate::{
    Release,
    key::Key,
    lower::Lowering,
    merged::Merged,
    resource::{self, Draft, Units, beside, ordinal_served_by},
    running::Running,
};

/// Upstream's way to have a resource left alone.
const MANAGED_ANNOTATION: &str = "cluster.redpanda.com/managed";
/// In the pod template: how many brokers were to form the cluster.
const FOUNDERS_ANNOTATION: &str = "portwarden.dev/founders";

pub(super) fn lower(owner: &Owner, record: &Record, observed: Observed) -> Result<Lowered, Halt> {
    if owner.json["metadata"]["annotations"][MANAGED_ANNOTATION] == "false" {
        return Err(Halt::Paused);
    }
    let (api, object) = (observed.api, Object::from_json(owner.json));
    let release = Release::among(&[&object], &ChartOptions::default()).pop().ok_or(Halt::Paused)?;
    let merged = Merged::of(&release);
    let journal = Journal::read(api, owner);
    let running = running(api, owner, record, &merged)?;
    let mut lowering =
        resource::lower(&merged, &running).map_err(|refused| refusal(&refused.findings))?;

    let journal = journal?;
    let is_forming = running.inherited.is_none()
        && !journal.has_formed
        && running.set.as_ref().is_none_or(|set| set["status"]["readyReplicas"].as_u64() < Some(1));
    guards::check(
        api,
        owner,
        record,
        &guards::Change { lowering: &lowering, running: &running, journal: &journal, is_forming },
    )?;

    let ((mut unit, console), inputs) = render(api, owner, &object, &lowering, &running)?;
    let replicas = running.replicas().filter(|_| !is_forming).unwrap_or(0).max(lowering.replicas);
    hold(&mut unit, &lowering, record, &running, replicas, is_forming);

    if has_pods_on_other_config(api, owner, &lowering, &unit)? {
        moving_ports::keep(&mut unit.rendered.objects, record.objects());
    }
    if is_forming {
        lowering.notes.extend(unused_claims(api, owner, &lowering)?);
    }

    let has_monitors = observed.watched.defined_kinds.contains("ServiceMonitor");
    if lowering
        .objects
        .extract_if(.., |json| json["kind"] == "ServiceMonitor" && !has_monitors)
        .count()
        > 0
    {
        lowering.notes.push("the ServiceMonitor is left out, as its CRD was not found".to_owned());
    }
    let units: Vec<_> = [unit].into_iter().chain(console).collect();
    lowering.notes.extend(units.iter().flat_map(|unit| unit.rendered.notes.clone()));
    let certificates = certificates::provide(observed, owner, &lowering);
    let writes = bootstrap_secret(api, owner, &mut lowering, &journal)?.into_iter().collect();
    let around = lowering.objects.iter().chain(&lowering.secrets).cloned().chain(certificates?);
    let objects = around.map(|json| beside(&lowering, json)).collect();
    Ok(Lowered { objects, units, inputs, writes, recheck: None, details: Some(Box::new(lowering)) })
}

fn running(
    api: &Snapshot,
    owner: &Owner,
    record: &Record,
    merged: &Merged,
) -> Result<Running, Halt> {
    let get = |kind: &str, name: &str| -> Result<_, Halt> {
        // The name goes into a URL. Rendering refuses one that is no label.
        let name = Some(name).filter(|name| portwarden_model::dns::is_label(name));
        let found = name.map(|name| api.get(&owner.id.sibling(kind, name))).transpose()?;
        Ok(found.flatten().map(|object| json!(object)))
    };
    // It is missing for a moment while it is recreated around its pods.
    let set =
        get("StatefulSet", &merged.full_name())?.or_else(|| record.controllers().next().cloned());
    Running::read(merged, set, get)
}

fn refusal(findings: &[Finding]) -> Refusal {
    let line = |finding: &Finding| format!("{} (help: {})", finding.message, finding.help);
    let rule =
        findings.first().map_or(portwarden_model::Rule::InvalidChartValue, |first| first.rule);
    Refusal::by_rule(rule, findings.iter().map(line).collect::<Vec<_>>().join("\n"))
}

/// Also returns the ConfigMaps and Secrets that were read.
fn render(
    api: &Snapshot,
    owner: &Owner,
    object: &Object,
    lowering: &Lowering,
    running: &Running,
) -> Result<(Units, Vec<Object>), Halt> {
    let draft = Draft::new(lowering).map_err(|faults| Refusal::of_faults(&faults))?;
    let wanted = draft.inputs();
    let found = all(wanted.iter().map(|input| api.input(&input.within(owner.namespace()))));
    let (namespace, found) = (api.namespace(owner.namespace())?, found?);
    let inputs = wanted.into_iter().zip(found.iter().map(|input| input.as_ref().map(contents)));
    let unit = draft.render(object, running, inputs.collect(), namespace);
    Ok((unit.map_err(|faults| Refusal::of_faults(&faults))?, found.into_iter().flatten().collect()))
}

/// Keeps `replicas` pods and their Services, and leaves their restarts and their removal to [`crate::brokers`].
fn hold(
    unit: &mut Unit,
    lowering: &Lowering,
    record: &Record,
    running: &Running,
    replicas: u32,
    is_forming: bool,
) {
    let objects = &mut unit.rendered.objects;
    for set in objects
        .iter_mut()
        .map(|object| &mut object.json)
        .filter(|json| json["kind"] == "StatefulSet")
    {
        set["metadata"]["annotations"][annotation::MEMBERS] = json!("brokers");
        set["spec"]["replicas"] = json!(replicas);
        // Founders whose lists of seeds differ never form a cluster, so until then a new count replaces them.
        let founders = &running.spec()["template"]["metadata"]["annotations"][FOUNDERS_ANNOTATION];
        let founders = if is_forming { json!(replicas.to_string()) } else { founders.clone() };
        if !founders.is_null() {
            set["spec"]["template"]["metadata"]["annotations"][FOUNDERS_ANNOTATION] = founders;
        }
        // The claims may be those of an earlier cluster, and nobody has been asked what they hold.
        if is_forming {
            set["spec"]["persistentVolumeClaimRetentionPolicy"]["whenScaled"] = json!("Retain");
        }
    }
    let is_leaving = |json: &&Value| {
        ordinal_served_by(json)
            .is_some_and(|ordinal| (lowering.replicas..replicas).contains(&ordinal))
    };
    let services = record.objects().iter().filter(is_leaving);
    objects.splice(
        ..0,
        services.map(|json| RenderedObject::beside(&lowering.name, json.clone(), Vec::new())),
    );
}

fn has_pods_on_other_config(
    api: &Snapshot,
    owner: &Owner,
    lowering: &Lowering,
    unit: &Unit,
) -> Result<bool, Halt> {
    let mut templates = unit.rendered.objects.iter().map(|object| &object.json["spec"]["template"]);
    let wanted = templates
        .find_map(|template| template["metadata"]["annotations"][INPUTS_HASH_ANNOTATION].as_str());
    let pods = observe::pods(api, owner, &lowering.selector)?;
    Ok(pods
        .iter()
        .any(|pod| pod.annotations().get(INPUTS_HASH_ANNOTATION).map(String::as_str) != wanted))
}

/// A resource that is made again over its old claims needs all its brokers.
fn unused_claims(
    api: &Snapshot,
    owner: &Owner,
    lowering: &Lowering,
) -> Result<Option<String>, Halt> {
    let mut claims = observe::claims(api, owner, &lowering.name, &lowering.selector)?;
    claims.retain(|(ordinal, claim)| {
        *ordinal >= lowering.replicas
            && !claim.annotations().contains_key(observe::RETIRED_ANNOTATION)
    });
    let last = claims.into_iter().max_by_key(|(ordinal, _)| *ordinal);
    Ok(last.map(|(ordinal, claim)| {
        format!("claim {} has no pod; if its broker is of this cluster, set statefulset.replicas above {ordinal}", claim.name_any())
    }))
}

/// It has no owner, as the claims that know its password outlive the resource too. Once made, it is never changed.
fn bootstrap_secret(
    api: &Snapshot,
    owner: &Owner,
    lowering: &mut Lowering,
    journal: &Journal,
) -> Result<Option<Write>, Halt> {
    let user = lowering.accounts.as_ref().map(|accounts| &accounts.bootstrap);
    let Some(user) = user.filter(|user| user.is_generated) else { return Ok(None) };
    let name = user.password.input().within(owner.namespace());
    api.watch(&name);
    if let Some(live) = api.get(&name)? {
        if live.data["data"][&user.password.key].is_null() {
            let message = format!("Secret {} has no key {}", live.name_any(), user.password.key);
            return Err(Refusal::new("MissingInput", message).into());
        }
        if user
            .given
            .as_ref()
            .is_some_and(|given| live.data["data"][&user.password.key] != base64::encode(given))
        {
            let note = format!(
                "no effect, as Secret {} has another: auth.sasl.bootstrapUser.password",
                live.name_any()
            );
            lowering.notes.push(note);
        }
        return Ok(None);
    }
    if user.given.is_none()
        && journal.users.contains_key(&user.name)
        && lowering.properties.requires_login()
    {
        let Key { name, key, .. } = &user.password;
        let message = format!(
            "Secret {name} is gone, and the cluster would accept no new password; \
             make it again with the key {key}, from $RPK_PASS in a running broker"
        );
        return Err(Refusal::new("MissingInput", message).into());
    }
    let random = |entropy: [u8; 32]| {
        portwarden_model::hash::hex_prefix([b"bootstrap user".as_slice(), &entropy].concat(), 32)
    };
    let password = user.given.clone().or(api.entropy.map(random)).ok_or(Halt::Postponed)?;
    let mut secret = lowering.object("v1", "Secret", &user.password.name);
    secret["metadata"]["annotations"] = json!({KEEP_ANNOTATION: "true"});
    secret["immutable"] = json!(true);
    secret["data"] = json!({&user.password.key: base64::encode(password)});
    api.tried(Write::to(&name, None, Action::Apply(secret))).map(Some)
}
