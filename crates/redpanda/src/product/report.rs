//! What follows the writes for a spec: the users and properties, one step for the brokers, and the status.

use std::time::Duration;

use kube::ResourceExt;
use portwarden_plan::{Halt, Observed, Owner, Progress, Snapshot, Wait, all};
use portwarden_product::{Outcome, Report};
use portwarden_workload::Input;

use super::{
    journal::Journal,
    observe::{Brokers, View},
    properties::{self, Syncer},
    status::{self, Standing},
    steps::{Taken, Taker},
    users,
};
use crate::{brokers, lower::Lowering};

/// No watch shows what happens inside a cluster.
const WHILE_BUSY: Duration = Duration::from_secs(2);
const WHILE_WAITING: Duration = Duration::from_secs(10);
const AT_REST: Duration = Duration::from_secs(30);

pub(super) fn report(owner: &Owner, outcome: &Outcome, observed: Observed) -> Result<Report, Halt> {
    let api = observed.api;
    let lowering =
        outcome.applied.and_then(|applied| applied.details.as_ref()?.downcast_ref::<Lowering>());
    let units = outcome.applied.iter().flat_map(|applied| &applied.units);
    let mut progress = all(units.map(|unit| observed.progress(owner, &unit.workload)))?.into_iter();
    let mut standing = Standing {
        progress: progress.next().unwrap_or_default(),
        console: progress.next(),
        ..Standing::default()
    };
    let before = Journal::read(api, owner)?;
    let (mut journal, mut taken) = (before.clone(), Taken::default());

    // Even with no spec applied, a broker that we drained must be let go.
    let own_sets =
        observed.watched.children.of(&owner.id).filter(|(child, _)| child.kind == "StatefulSet");
    let name = lowering
        .map(|lowering| lowering.name.clone())
        .or(own_sets.map(|(set, _)| set.name.clone()).next());
    let brokers = name.map(|name| Brokers::observe(api, owner, &name, None)).transpose()?.flatten();
    if let Some(brokers) = brokers.as_ref().filter(|brokers| owner.controls(brokers.live)) {
        let lack = lowering
            .map(|lowering| missing_certificate(api, owner, lowering))
            .transpose()?
            .flatten();
        let cluster = brokers.cluster(
            &before,
            lowering.map(|own| own.replicas),
            properties::restarts(owner),
            lack.clone(),
        );
        let decision = brokers::next(&cluster, brokers)?;
        taken = Taker { api, owner, brokers, cluster: &cluster }.take(decision, &mut journal)?;
        if let Ok(view) = &brokers.view {
            journal.has_formed = true;
            journal.oldest = view.oldest().or(journal.oldest);
            let configure = |lowering| configure(api, owner, view, lowering, &mut journal);
            standing.configuration = lowering.map(configure).transpose()?;
        }
        standing.health =
            Some(cluster.is_whole().map_err(|wait| Wait::new(wait.reason(), wait.to_string())));
        let trouble = observed
            .watched
            .pods
            .of(&owner.id.sibling("Workload", &brokers.live.name_any()))
            .find_map(|(_, pod)| pod.trouble.as_deref());
        standing.progress.wait = first_wait(lack, taken.wait.clone(), trouble, &standing.progress);
    }
    standing.notes = lowering.map(|lowering| lowering.notes.clone());

    let recheck = match &standing.configuration {
        _ if taken.is_stalled => WHILE_WAITING,
        _ if taken.wait.is_some() => WHILE_BUSY,
        Some(Err(wait)) if wait.reason == "Applying" => WHILE_BUSY,
        _ if standing.wait().is_some() => WHILE_WAITING,
        _ => AT_REST,
    };
    // The status goes first, so that a write that keeps failing cannot hide the state.
    let mut writes = status::writes(owner, outcome, &standing, api.now);
    writes.extend(taken.writes);
    writes.extend((journal != before).then(|| journal.save(api, owner)).transpose()?);
    Ok(Report { writes, progress: standing.progress, is_ready: None, recheck: Some(recheck) })
}

/// The most telling of the reasons why the pods are not all as they should be.
fn first_wait(
    lack: Option<String>,
    step: Option<Wait>,
    trouble: Option<&str>,
    progress: &Progress,
) -> Option<Wait> {
    let with_trouble = |mut wait: Wait| {
        wait.message.extend(trouble.into_iter().flat_map(|trouble| ["; ", trouble]));
        wait
    };
    let cannot_create =
        progress.wait.clone().filter(|wait| wait.reason == portwarden_plan::FailedCreate::REASON);
    let lack = lack.map(|lack| Wait::new("MissingInput", lack));
    lack.or(cannot_create).or(step.map(with_trouble)).or_else(|| progress.wait.clone())
}

fn missing_certificate(
    api: &Snapshot,
    owner: &Owner,
    lowering: &Lowering,
) -> Result<Option<String>, Halt> {
    let secrets = all(lowering
        .tls_secrets
        .iter()
        .map(|name| api.input(&Input::secret(name).within(owner.namespace()))))?;
    let lacks = |(name, secret): (&String, Option<portwarden_manifest::Object>)| {
        let has = |key| {
            secret.as_ref().is_some_and(|secret| {
                secret.root().get("data").get(key).as_str().is_some_and(|text| !text.is_empty())
            })
        };
        (!has("tls.crt") || !has("tls.key"))
            .then(|| format!("waiting for Secret {name} to have tls.crt and tls.key"))
    };
    Ok(lowering.tls_secrets.iter().zip(secrets).find_map(lacks))
}

/// Users go first, as a property may shut out whoever has no account. A property may need the license.
fn configure(
    api: &Snapshot,
    owner: &Owner,
    view: &View,
    lowering: &Lowering,
    journal: &mut Journal,
) -> Result<Result<(), Wait>, Halt> {
    let mut users = Ok(());
    if let Some(accounts) = &lowering.accounts {
        users = users::sync(api, owner, &view.controller, accounts, journal)?;
        if !journal.users.contains_key(&accounts.bootstrap.name) {
            return Ok(users);
        }
    }
    let syncer = Syncer { api, owner, view, lowering };
    let license = syncer.license(journal)?;
    Ok(users.and(license).and(syncer.properties(journal)?))
}
