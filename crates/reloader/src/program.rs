//! Asking the program to reload, and learning what it made of the config.

mod confirm;
mod dialer;
mod http;
mod process;
mod tls;

use std::time::Duration;

use ::http::{Method, StatusCode};
use tokio::time::sleep;

use self::{
    confirm::Confirm,
    http::{Access, Credential, Endpoint},
    process::Process,
};
use crate::{Args, Error, progress::Outcome};

/// Programs open their port first, and exit over a bad config just after.
const SETTLING_TIME: Duration = Duration::from_secs(1);
const MAX_QUOTED_BYTES: usize = 1024;

pub struct Program {
    trigger: Trigger,
    confirm: Option<Confirm>,
    /// The longest that a reload takes.
    timeout: Duration,
}

enum Trigger {
    Call { endpoint: Box<Endpoint>, method: Method, confidential: bool },
    Signal(Process),
}

impl Program {
    pub fn new(args: &Args) -> Result<Self, Error> {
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
            _ => return Err(Error::NoTrigger),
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

impl Trigger {
    async fn send(&mut self) -> Result<Outcome, String> {
        let (endpoint, method, confidential) = match self {
            Self::Signal(process) => return process.signal().await.map(|()| Outcome::Accepted),
            Self::Call { endpoint, method, confidential } => {
                (endpoint, method.clone(), *confidential)
            }
        };
        let mut text = Vec::new();
        let keep = |bytes: &[u8]| text.extend(bytes.iter().take(MAX_QUOTED_BYTES - text.len()));
        let status = endpoint.request(method, keep).await?;
        let reason = match String::from_utf8_lossy(&text).trim() {
            "" => format!("{endpoint} answered {status}"),
            _ if confidential => format!(
                "{endpoint} answered {status}; its text may quote a Secret, so see the program's log"
            ),
            text => format!("{endpoint} answered {status}: {text}"),
        };
        Ok(judge(status, reason))
    }
}

/// Only a status that can be about the config rejects it. The others are about the call (a wrong path, method or
/// credential, a redirect) or the moment (starting, busy, a proxy without its upstream).
fn judge(status: StatusCode, reason: String) -> Outcome {
    match status.as_u16() {
        200..300 => Outcome::Accepted,
        400 | 422 | 500 => Outcome::Refused(reason),
        _ => Outcome::Failed(reason),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_verdict_on_the_config_rejects_it() {
        let judge = |status| judge(StatusCode::from_u16(status).unwrap(), String::new());
        assert_eq!([200, 204].map(judge), [const { Outcome::Accepted }; 2]);
        assert_eq!([400, 422, 500].map(judge), [const { Outcome::Refused(String::new()) }; 3]);
        assert_eq!(
            [302, 401, 403, 404, 405, 429, 502, 503].map(judge),
            [const { Outcome::Failed(String::new()) }; 8]
        );
    }
}
