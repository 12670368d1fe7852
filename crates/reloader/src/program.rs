//! Asking the program to reload, and learning what it made of the config.

mod confirm;
mod dial;
mod http;
mod process;
mod tls;
mod trigger;

use std::time::Duration;

use tokio::time::sleep;

use self::{
    confirm::Confirm,
    http::{Access, Credential, Endpoint},
    process::{Process, SETTLING_TIME},
    trigger::Trigger,
};
use crate::{Args, progress::Outcome};

pub struct Program {
    trigger: Trigger,
    confirm: Option<Confirm>,
    /// The longest that a reload takes.
    timeout: Duration,
}

impl Program {
    pub fn new(args: &Args) -> anyhow::Result<Self> {
        let login = args.login.clone();
        let access = Access {
            key: Credential { value: login.reload_key, file: login.reload_key_file },
            username: Credential { value: login.username, file: None },
            password: Credential { value: login.password, file: login.password_file },
            proxy_protocol: args.proxy_protocol,
            identity: args.client_certificate.clone().zip(args.client_key.clone()),
        };
        let trigger = match (args.reload_url.clone(), args.signal, args.process.clone()) {
            (Some(url), ..) => Trigger::Call {
                endpoint: Box::new(Endpoint::new(url, access.clone())),
                method: args.reload_method.clone(),
                confidential: args.is_confidential(),
            },
            (None, Some(signal), Some(name)) => Trigger::Signal(Process::new(name, signal)),
            _ => anyhow::bail!("give --reload-url or --signal, or --once"),
        };
        let key = Credential { value: login.confirm_key, file: login.confirm_key_file };
        let metrics =
            args.confirm_url.clone().map(|url| Endpoint::new(url, Access { key, ..access }));
        let timeout = Duration::from_secs(args.confirm_timeout.into());
        let confirm = metrics
            .zip(args.confirm_metric.clone())
            .map(|(page, metric)| Confirm::new(page, metric, timeout));
        Ok(Self { trigger, confirm, timeout })
    }

    /// Whether the program runs at this moment.
    pub async fn reach(&mut self) -> Result<(), String> {
        match &mut self.trigger {
            Trigger::Call { endpoint, .. } => endpoint.connect().await,
            Trigger::Signal(process) => process.settled().await.map(drop),
        }
    }

    /// Whether the program came up with the files that it found.
    pub async fn started(&mut self) -> Outcome {
        match self.stays_up().await {
            Ok(()) => self.judge_start().await.unwrap_or_else(Outcome::Failed),
            Err(reason) => Outcome::Down(reason),
        }
    }

    /// Reloads a program that was just reached. One that then exits, and does not come back, has refused the files.
    pub async fn reload(&mut self) -> Outcome {
        let outcome = self.try_reload().await.unwrap_or_else(Outcome::Failed);
        let may_have_crashed = match (&outcome, &self.trigger) {
            (_, Trigger::Signal(process)) if process.exits_on_signal() => false,
            (Outcome::Accepted, _) => self.confirm.is_none(),
            (outcome, _) => matches!(outcome, Outcome::Failed(_)),
        };
        if !may_have_crashed || self.stays_up().await.is_ok() {
            return outcome;
        }
        // Wait before looking again: a program that crashes on its files also comes back for a moment.
        sleep(self.timeout).await;
        match self.started().await {
            Outcome::Down(_) => Outcome::Refused(
                "the program ended when it was reloaded; its last log says why".to_owned(),
            ),
            restarted => restarted,
        }
    }

    async fn stays_up(&mut self) -> Result<(), String> {
        self.reach().await?;
        sleep(SETTLING_TIME).await;
        self.reach().await
    }

    async fn judge_start(&mut self) -> Result<Outcome, String> {
        match &self.confirm {
            // Some programs set the metric only at their first reload.
            Some(confirm) if !confirm.read().await?.is_success() => self.try_reload().await,
            _ => Ok(Outcome::Accepted),
        }
    }

    async fn try_reload(&mut self) -> Result<Outcome, String> {
        match &self.confirm {
            Some(confirm) => confirm.reload(&mut self.trigger).await,
            None => self.trigger.send().await,
        }
    }
}
