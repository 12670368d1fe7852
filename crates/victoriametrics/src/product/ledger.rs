//! Keeps a resource's [`Ledger`] in Secrets, and tells it what the pods say.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use k8s_openapi::ByteString;
use kube::ResourceExt;
use portwarden_plan::{Halt, Observed, Owner, all_flat, last_good};
use portwarden_product::Unit;
use portwarden_reloader::report::{Digest, Standing};
use serde_json::json;

use super::vitals::Vitals;
use crate::{
    Bundle, ParentKind,
    config::{Kind, Ledger, PodReport, Pods, Proposal},
    gzip::CHUNK_BYTES,
};

/// The key of a ledger's Secrets. One that holds [`CHUNK_BYTES`] is followed by another.
const KEY: &str = "ledger.json.gz";

type Files = BTreeMap<String, Vec<u8>>;

pub(super) struct Keeper<'a> {
    pub kind: ParentKind,
    pub owner: &'a Owner<'a>,
    pub observed: Observed<'a>,
    /// By the pod's name.
    pub vitals: BTreeMap<&'a str, &'a Vitals>,
}

impl Keeper<'_> {
    pub fn load(&self) -> Result<Ledger, Halt> {
        let mut packed = Vec::new();
        let mut has_more = Kind::ALL.iter().any(|child| self.kind.selects(*child));
        while has_more {
            let name = self.secret_name(packed.len() / CHUNK_BYTES);
            let chunk = self.read(&name)?.remove(KEY).unwrap_or_default();
            has_more = chunk.len() == CHUNK_BYTES;
            packed.extend(chunk);
        }
        Ok(Ledger::unpack(&packed))
    }

    /// Returns whether the ledger has changed, so that `bundle` is out of date.
    pub fn learn(&self, ledger: &mut Ledger, bundle: &Bundle) -> bool {
        let pods = self.pods(ledger, bundle);
        let revisions: BTreeSet<_> =
            self.vitals.values().filter_map(|pod| pod.revision.clone()).collect();
        // Each shard has a template of its own.
        let is_rolled_out = pods.is_serving && revisions.len() == bundle.units.len();
        let before = ledger.clone();
        ledger.learn(&pods);
        ledger.note_revisions(&revisions, is_rolled_out);
        *ledger != before
    }

    /// Records the bundle's config, and adds the ledger's Secrets before it, so that no config is published unrecorded.
    /// Returns how soon to look again.
    pub fn record(
        &self,
        ledger: &mut Ledger,
        proposal: &Proposal,
        bundle: &mut Bundle,
    ) -> Result<Option<Duration>, Halt> {
        let Some((unit, config)) =
            bundle.units.iter().find_map(|unit| Some((unit, unit.config.as_ref()?)))
        else {
            return Ok(None);
        };
        let secrets = unit.workload.spec.config_sources();
        if ledger.is_blank() {
            let live = all_flat(secrets.iter().map(|secret| self.read(&secret.name)));
            let (accepted, live) = (self.last_good(unit)?, Files::from_iter(live?));
            ledger.inherit(proposal, hash(&live), &live);
            if accepted.is_some_and(|accepted| accepted == live) {
                ledger.accept_inherited();
            }
            ledger.presume_accepted(&self.pods(ledger, bundle), &live, &config.data);
        }
        let now = self.observed.api.now.as_second();
        ledger.record(proposal, hash(&config.data), now);

        // With the labels of the config's own Secret, which a policy may demand.
        let model = bundle.objects.iter().find(|object| {
            let reference = object.reference();
            reference.kind == "Secret" && secrets.iter().any(|secret| secret.name == reference.name)
        });
        let packed = ledger.pack();
        let chunks = packed.chunks(CHUNK_BYTES).enumerate().filter_map(|(index, chunk)| {
            let mut secret = model?.clone();
            secret.json["metadata"]["name"] = json!(self.secret_name(index));
            secret.json["data"] = json!({KEY: ByteString(chunk.to_vec())});
            Some(secret)
        });
        let chunks: Vec<_> = chunks.collect();
        bundle.objects.splice(..0, chunks);
        Ok(ledger.retry_in(now).map(Duration::from_secs))
    }

    fn last_good(&self, unit: &Unit) -> Result<Option<Files>, Halt> {
        let Some(controller) = unit.rendered.objects.last() else { return Ok(None) };
        let pod_spec = &controller.json["spec"]["template"]["spec"];
        Ok(last_good::read(self.observed.api, self.owner.namespace(), pod_spec)?.0.config())
    }

    fn pods(&self, ledger: &Ledger, bundle: &Bundle) -> Pods {
        // Else a crash is best left in sight: the program would start without the changes, and reject them in silence.
        let mut reloads = bundle.units.iter().filter_map(|unit| unit.workload.spec.reload());
        let gives_verdicts = self.kind == ParentKind::VMAlertmanager
            || reloads.any(|reload| reload.confirm.is_some());
        let report = |(name, pod): (&&str, &&Vitals)| {
            let (is_ready, crashed_at) = (pod.is_ready, pod.crashed_at.filter(|_| gives_verdicts));
            PodReport { name: (*name).to_owned(), is_ready, crashed_at, ..PodReport::default() }
        };
        let mut reports: BTreeMap<_, _> =
            self.vitals.keys().copied().zip(self.vitals.iter().map(report)).collect();
        for config in ledger.configs() {
            let Ok(digest) = serde_json::from_str(config) else { continue };
            let standings = |unit: &Unit| {
                let workload = self.owner.id.sibling("Workload", &unit.workload.name_any());
                self.observed.watched.standings(&workload, digest)
            };
            for (name, standing) in bundle.units.iter().flat_map(standings) {
                let Some(pod) = reports.get_mut(name) else { continue };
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
        let is_serving = self.vitals.values().any(|pod| pod.is_serving);
        Pods { reports: reports.into_values().collect(), is_serving }
    }

    fn secret_name(&self, index: usize) -> String {
        format!("ledger-{index}-{}-{}", self.owner.id.kind.to_lowercase(), self.owner.id.name)
    }

    /// The keys of a Secret; none if it does not exist.
    fn read(&self, name: &str) -> Result<Files, Halt> {
        let secret = self.owner.id.sibling("Secret", name);
        Ok(self.observed.api.contents(&secret)?.unwrap_or_default().data)
    }
}

fn hash(config: &Files) -> String {
    json!(Digest::of(config)).to_string()
}
