//! Keeps a resource's [`Ledger`] in Secrets, and tells it what the pods say.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use k8s_openapi::{ByteString, jiff::Timestamp};
use kube::Client;
use portwarden_reloader::report::{Digest, Standing};
use portwarden_victoriametrics::{
    Bundle, ParentKind, Part,
    config::{Kind, Ledger, Pods, Witness},
};
use portwarden_workload::Input;
use serde_json::json;

use super::Lowering;
use crate::{
    watch::Key,
    workload::{last_good, observe, owner::Owner, reports, victoriametrics::vitals::Vitals},
};

type Files = BTreeMap<String, Vec<u8>>;

pub(super) async fn load(
    client: &Client,
    kind: ParentKind,
    owner: &Owner<'_>,
) -> kube::Result<Ledger> {
    let mut packed = Vec::new();
    let mut has_more = Kind::ALL.into_iter().any(|child| kind.selects(child));
    while has_more {
        let name = secret_name(owner, packed.len() / Ledger::CHUNK_BYTES);
        let chunk = read(client, owner, &name).await?.remove(Ledger::KEY).unwrap_or_default();
        has_more = chunk.len() == Ledger::CHUNK_BYTES;
        packed.extend(chunk);
    }
    Ok(Ledger::unpack(&packed))
}

impl Lowering<'_> {
    /// Returns whether the ledger has changed, so that `bundle` is out of date.
    pub(super) fn learn(&mut self, bundle: &Bundle) -> bool {
        if self.proposal.is_none() {
            return false;
        }
        let vitals = self.state.victoriametrics.catalogue().pods_of(&self.owner.id);
        let pods = self.pods(bundle);
        let revisions: BTreeSet<_> = vitals.into_values().filter_map(|pod| pod.revision).collect();
        // Each shard has a template of its own.
        let is_rolled_out = pods.is_serving && revisions.len() == bundle.parts.len();

        let ledger = &mut self.observed.config.ledger;
        let before = ledger.clone();
        ledger.learn(&pods);
        ledger.note_revisions(&revisions, is_rolled_out);
        *ledger != before
    }

    /// Records the bundle's config, and adds the ledger's Secrets before it, so that no config is published unrecorded.
    /// Returns how soon to look again.
    pub(super) async fn record(&mut self, bundle: &mut Bundle) -> kube::Result<Option<Duration>> {
        let part = bundle.parts.iter().find_map(|part| Some((part, part.config.as_ref()?)));
        let Some((proposal, (part, config))) = self.proposal.take().zip(part) else {
            return Ok(None);
        };
        let secrets = config_secrets(part);
        if self.observed.config.ledger.is_blank() {
            let mut live = Files::new();
            for name in &secrets {
                live.extend(read(&self.state.context.client, self.owner, name).await?);
            }
            self.observed.config.ledger.inherit(&proposal, hash(&live), &live);
            if self.last_good(part).await?.is_some_and(|accepted| accepted == live) {
                self.observed.config.ledger.accept_inherited();
            }
            let pods = self.pods(bundle);
            self.observed.config.ledger.presume_accepted(&pods, &live, &config.data);
        }
        let (ledger, now) = (&mut self.observed.config.ledger, Timestamp::now().as_second());
        ledger.record(&proposal, hash(&config.data), now);

        // With the labels of the config's own Secret, which a policy may demand.
        let model = bundle.objects.iter().find(|object| {
            let reference = object.reference();
            reference.kind == "Secret" && secrets.contains(&reference.name.as_str())
        });
        let packed = ledger.pack();
        let chunks = packed.chunks(Ledger::CHUNK_BYTES).enumerate().filter_map(|(index, chunk)| {
            let mut secret = model?.clone();
            secret.json["metadata"]["name"] = json!(secret_name(self.owner, index));
            secret.json["data"] = json!({Ledger::KEY: ByteString(chunk.to_vec())});
            Some(secret)
        });
        let chunks: Vec<_> = chunks.collect();
        bundle.objects.splice(..0, chunks);
        Ok(ledger.retry_in(now).map(Duration::from_secs))
    }

    async fn last_good(&self, part: &Part) -> kube::Result<Option<Files>> {
        let controller = part.rendered.objects.last();
        let pod = controller.map(|controller| controller.json["spec"]["template"]["spec"].clone());
        let Some(pod) = pod.and_then(|pod| serde_json::from_value(pod).ok()) else {
            return Ok(None);
        };
        let namespace = self.owner.id.namespace.as_deref().unwrap_or_default();
        last_good::config(&self.state.context.client, namespace, &pod).await
    }

    fn pods(&self, bundle: &Bundle) -> Pods {
        let vitals = self.state.victoriametrics.catalogue().pods_of(&self.owner.id);
        // Else a crash is best left in sight: the program would start without the changes, and reject them in silence.
        let gives_verdicts =
            self.kind == ParentKind::VMAlertmanager || bundle.parts.iter().any(is_confirmed);
        let witness = |(name, pod): (&String, &Vitals)| {
            let (is_ready, crashed_at) = (pod.is_ready, pod.crashed_at.filter(|_| gives_verdicts));
            (
                name.clone(),
                Witness { name: name.clone(), is_ready, crashed_at, ..Witness::default() },
            )
        };
        let mut witnesses: BTreeMap<_, _> = vitals.iter().map(witness).collect();
        let memory = self.state.memory();
        for config in self.observed.config.ledger.configs() {
            let Ok(digest) = serde_json::from_str(config) else { continue };
            let standings =
                |part: &Part| reports::standings(&memory, &Key::of(&part.workload), digest);
            for (name, standing) in bundle.parts.iter().flat_map(standings) {
                let Some(pod) = witnesses.get_mut(name) else { continue };
                match standing {
                    Standing::Current => pod.running = Some(config.to_owned()),
                    Standing::Rejected(why) => {
                        pod.rejected = Some((config.to_owned(), why.to_owned()));
                    }
                    Standing::Failing(_) => pod.failing = Some(config.to_owned()),
                    Standing::Behind => {}
                }
            }
        }
        let is_serving = vitals.values().any(|pod| pod.is_serving);
        Pods { witnesses: witnesses.into_values().collect(), is_serving }
    }
}

fn is_confirmed(part: &Part) -> bool {
    let reload = part.workload.spec.config.as_ref().and_then(|config| config.reload.as_ref());
    reload.is_some_and(|reload| reload.confirm.is_some())
}

fn config_secrets(part: &Part) -> Vec<&str> {
    let spec = &part.workload.spec;
    let first = spec.config.as_ref().and_then(|config| config.secret.as_ref());
    first.into_iter().chain(&spec.lowering.further_secrets).map(String::as_str).collect()
}

fn hash(config: &Files) -> String {
    json!(Digest::of(config)).to_string()
}

fn secret_name(owner: &Owner, index: usize) -> String {
    Ledger::secret_name(&owner.id.kind, &owner.id.name, index)
}

/// The keys of a Secret; none if it does not exist.
async fn read(client: &Client, owner: &Owner<'_>, name: &str) -> kube::Result<Files> {
    let namespace = owner.id.namespace.as_deref().unwrap_or_default();
    let secret = observe::read_input(client, namespace, &Input::secret(name)).await?;
    Ok(secret.map(|secret| portwarden_engine::contents(&secret).data).unwrap_or_default())
}
