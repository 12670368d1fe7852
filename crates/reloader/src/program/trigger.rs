//! Asking the program to reload.

use http::{Method, StatusCode};

use super::{http::Endpoint, process::Process};
use crate::progress::Outcome;

const MAX_QUOTED_BYTES: usize = 1024;

pub enum Trigger {
    Call { endpoint: Box<Endpoint>, method: Method, confidential: bool },
    Signal(Process),
}

impl Trigger {
    pub async fn send(&mut self) -> Result<Outcome, String> {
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
