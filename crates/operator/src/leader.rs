//! Leader election by a Lease.
//!
//! No two clocks are compared. A candidate takes over only after it has itself seen the Lease stand still for
//! [`LEASE_DURATION`], and the leader stops [`RENEW_DEADLINE`] after it began its last successful renewal.

use std::time::Duration;

use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::Timestamp,
};
use kube::{
    Api, Client,
    api::{ListParams, ObjectMeta, PostParams},
};
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

const LEASE: &str = "portwarden";
const LEASE_DURATION: Duration = Duration::from_secs(15);
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RETRY_PERIOD: Duration = Duration::from_secs(2);

pub(crate) struct Election {
    api: Api<Lease>,
    /// Outside a pod: the Leases of all namespaces, among which that of an installed operator may be.
    everywhere: Option<Api<Lease>>,
    identity: String,
    /// The Lease as last read, and since when it has been so.
    seen: Option<(LeaseSpec, Instant)>,
}

impl Election {
    pub fn new(client: Client, namespace: &str) -> Self {
        // A restarted container must not pass for its former self, which may not be quite dead.
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "portwarden".to_owned());
        let identity = format!("{host}_{:x}", Timestamp::now().as_nanosecond());
        let everywhere =
            std::env::var_os("KUBERNETES_SERVICE_HOST").is_none().then(|| Api::all(client.clone()));
        Self { api: Api::namespaced(client, namespace), everywhere, identity, seen: None }
    }

    /// Waits for the Lease, and then runs `work` for as long as it is certainly held.
    pub async fn lead(&mut self, work: impl Future<Output = ()>) {
        let deadline = loop {
            let deadline = Instant::now() + RENEW_DEADLINE;
            if self.claim_by(deadline).await {
                break deadline;
            }
            sleep(RETRY_PERIOD).await;
        };
        tracing::info!(self.identity, "leading");
        tokio::select! {
            // After a pause of the whole process, the deadline is looked at before any work goes on.
            biased;
            () = self.hold(deadline) => tracing::warn!("no longer leading: the Lease could not be renewed"),
            () = work => {}
        }
    }

    /// Hands the Lease over at once. The work must have stopped.
    pub async fn resign(&self) {
        let release = async {
            let mut lease = self.api.get_opt(LEASE).await?.unwrap_or_default();
            let holder = &mut lease.spec.get_or_insert_default().holder_identity;
            if holder.take_if(|holder| *holder == self.identity).is_some() {
                self.api.replace(LEASE, &PostParams::default(), &lease).await?;
            }
            kube::Result::<()>::Ok(())
        };
        if !matches!(timeout(RETRY_PERIOD, release).await, Ok(Ok(()))) {
            tracing::warn!("could not hand the Lease over; it will expire");
        }
    }

    async fn hold(&mut self, mut deadline: Instant) {
        loop {
            sleep_until(deadline.min(Instant::now() + RETRY_PERIOD)).await;
            let start = Instant::now();
            if start >= deadline {
                return;
            }
            if self.claim_by(deadline).await {
                deadline = start + RENEW_DEADLINE;
            } else if self
                .seen
                .as_ref()
                .is_some_and(|(spec, _)| spec.holder_identity.as_ref() != Some(&self.identity))
            {
                return;
            }
        }
    }

    async fn claim_by(&mut self, deadline: Instant) -> bool {
        match timeout_at(deadline, self.claim()).await {
            Ok(Ok(held)) => return held && Instant::now() < deadline,
            Ok(Err(kube::Error::Api(status)))
                if status.is_conflict() || status.is_already_exists() => {}
            // Only the CRD is installed, and the operator runs on somebody's laptop.
            Ok(Err(kube::Error::Api(status)))
                if status.details.as_ref().is_some_and(|details| details.kind == "namespaces") =>
            {
                self.api = self.api.clone().constrain("default");
                return Box::pin(self.claim_by(deadline)).await;
            }
            Ok(Err(error)) => tracing::warn!(%error, "cannot claim the Lease"),
            Err(_) => tracing::warn!("the API server did not answer for the Lease in time"),
        }
        false
    }

    /// The write carries the version that was read, so of two candidates only one succeeds.
    async fn claim(&mut self) -> kube::Result<bool> {
        self.follow_rival().await?;
        let current = self.api.get_opt(LEASE).await?;
        let spec = current.as_ref().and_then(|lease| lease.spec.clone()).unwrap_or_default();
        if !self.may_claim(&spec, current.is_some(), Instant::now()) {
            return Ok(false);
        }
        let spec = claimed(spec, &self.identity, Timestamp::now());
        let (params, next) = (PostParams::default(), Some(spec.clone()));
        if let Some(lease) = current {
            self.api.replace(LEASE, &params, &Lease { spec: next, ..lease }).await?;
        } else {
            let metadata = ObjectMeta { name: Some(LEASE.to_owned()), ..ObjectMeta::default() };
            self.api.create(&params, &Lease { metadata, spec: next }).await?;
        }
        self.seen = Some((spec, Instant::now()));
        Ok(true)
    }

    /// Two operators with a Lease each would both lead, so one outside a pod competes for the other's.
    async fn follow_rival(&mut self) -> kube::Result<()> {
        let Some(everywhere) = &self.everywhere else { return Ok(()) };
        let named = ListParams::default().fields(&format!("metadata.name={LEASE}"));
        let leases = match everywhere.list(&named).await {
            Err(kube::Error::Api(status)) if status.is_forbidden() => return Ok(()),
            leases => leases?.items,
        };
        if let Some(namespace) = contested(&leases, &self.identity)
            .filter(|namespace| self.api.namespace() != Some(namespace))
        {
            self.api = everywhere.clone().constrain(namespace);
            self.seen = None;
        }
        Ok(())
    }

    fn may_claim(&mut self, spec: &LeaseSpec, exists: bool, now: Instant) -> bool {
        // Whoever held a Lease that was deleted may still be at work, so what was last seen still counts.
        if exists && self.seen.as_ref().is_none_or(|(seen, _)| seen != spec) {
            self.seen = Some((spec.clone(), now));
        }
        self.seen.as_ref().is_none_or(|(seen, since)| is_free(seen, &self.identity, now - *since))
    }
}

/// The namespace of the Lease to compete for: one that another holds, and of those the last to be renewed.
fn contested<'a>(leases: &'a [Lease], identity: &str) -> Option<&'a str> {
    let rank = |lease: &&Lease| {
        let spec = lease.spec.clone().unwrap_or_default();
        (!is_free(&spec, identity, Duration::ZERO), spec.renew_time)
    };
    leases.iter().max_by_key(rank)?.metadata.namespace.as_deref()
}

fn is_free(spec: &LeaseSpec, identity: &str, unchanged_for: Duration) -> bool {
    let holder = spec.holder_identity.as_deref().unwrap_or_default();
    holder.is_empty() || holder == identity || unchanged_for >= LEASE_DURATION
}

fn claimed(mut spec: LeaseSpec, identity: &str, now: Timestamp) -> LeaseSpec {
    if spec.holder_identity.replace(identity.to_owned()).as_deref() != Some(identity) {
        spec.acquire_time = Some(MicroTime(now));
        spec.lease_transitions =
            Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
    }
    LeaseSpec {
        renew_time: Some(MicroTime(now)),
        lease_duration_seconds: LEASE_DURATION.as_secs().try_into().ok(),
        ..spec
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_holder_is_displaced_only_after_it_has_surely_stopped() {
        let held = claimed(LeaseSpec::default(), "other", Timestamp::UNIX_EPOCH);
        assert!(!is_free(&held, "me", RENEW_DEADLINE));
        assert!(is_free(&held, "me", LEASE_DURATION));
        assert!(is_free(&held, "other", Duration::ZERO));
        assert!(is_free(&LeaseSpec { holder_identity: None, ..held }, "me", Duration::ZERO));
    }

    #[test]
    fn an_installed_operators_lease_goes_before_our_own() {
        let lease = |namespace: &str, holder, second| Lease {
            metadata: ObjectMeta { namespace: Some(namespace.to_owned()), ..ObjectMeta::default() },
            spec: Some(claimed(
                LeaseSpec::default(),
                holder,
                Timestamp::from_second(second).unwrap(),
            )),
        };
        let leases = [lease("default", "me", 3), lease("ops", "other", 2), lease("old", "gone", 1)];
        assert_eq!(contested(&leases, "me"), Some("ops"));
        assert_eq!(contested(&leases[..1], "me"), Some("default"));
    }

    #[test]
    fn only_a_new_holder_counts_as_a_transition() {
        let claim = |spec, identity| claimed(spec, identity, Timestamp::UNIX_EPOCH);
        let renewed = claim(claim(LeaseSpec::default(), "a"), "a");
        assert_eq!(renewed.lease_transitions, Some(0));
        assert_eq!(claim(renewed, "b").lease_transitions, Some(1));
    }
}
