//! The pods' reports on configs.

/// The pods of one parent.
#[derive(Clone, Debug, Default)]
pub struct Pods {
    /// Each of them.
    pub reports: Vec<PodReport>,
    /// Whether the program is up in any of them.
    pub is_serving: bool,
}

/// What one pod reports. Configs are named by their hashes.
#[derive(Clone, Debug, Default)]
pub struct PodReport {
    /// The pod's name.
    pub name: String,
    /// Whether it is Ready, and so worth waiting for.
    pub is_ready: bool,
    /// The config that its program last accepted.
    pub running: Option<String>,
    /// The config that its program refused, and why.
    pub rejected: Option<(String, String)>,
    /// The config on which it gets no verdict from its program.
    pub failing: Option<String>,
    /// When its program last started only to exit with an error, in Unix seconds.
    pub crashed_at: Option<i64>,
}

impl PodReport {
    fn runs(&self, config: &str) -> bool {
        self.running.as_deref() == Some(config) && !self.fails_on(config)
    }

    fn fails_on(&self, config: &str) -> bool {
        self.failing.as_deref() == Some(config)
    }

    /// Whether it reports on none of the ledger's configs, like a pod of an earlier release.
    fn is_silent(&self) -> bool {
        self.running.is_none() && self.rejected.is_none() && self.failing.is_none()
    }

    fn reports_on(&self, config: &str) -> bool {
        self.runs(config) || self.fails_on(config)
    }
}

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Answer {
    Accepted,
    Rejected(String),
    Crashed(String),
}

impl Pods {
    pub(super) fn any_runs(&self, config: &str) -> bool {
        self.reports.iter().any(|pod| pod.runs(config))
    }

    /// Whether no Ready pod will give a verdict.
    pub(super) fn are_silent(&self) -> bool {
        self.reporting().next().is_none()
    }

    fn reporting(&self) -> impl Iterator<Item = &PodReport> {
        self.reports.iter().filter(|pod| pod.is_ready && !pod.is_silent())
    }

    /// One pod can reject a config. Accepting it takes every Ready pod, since pods of two releases may disagree.
    pub(super) fn answer(&self, config: &str) -> Option<Answer> {
        let rejection = self.reports.iter().find_map(|pod| {
            let (_, why) = pod.rejected.as_ref().filter(|(rejected, _)| rejected == config)?;
            Some(Answer::Rejected(format!("pod {} rejected it: {why}", pod.name)))
        });
        let is_accepted =
            self.reports.iter().any(|pod| pod.runs(config) && pod.crashed_at.is_none())
                && self.reporting().all(|pod| pod.reports_on(config));
        rejection.or(is_accepted.then_some(Answer::Accepted))
    }

    pub(super) fn crash(&self, config: &str, published_at: i64) -> Option<Answer> {
        let mut pods = self.reports.iter();
        let pod =
            pods.find(|pod| pod.reports_on(config) && pod.crashed_at >= Some(published_at))?;
        Some(Answer::Crashed(format!("pod {} exits on it; the program's log says why", pod.name)))
    }
}
