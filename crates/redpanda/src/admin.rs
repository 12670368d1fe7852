//! The broker's admin API, as far as it is used.

mod access;
pub(crate) mod replies;

use portwarden_plan::{Call, Halt, NoReply, Peer, Snapshot};
use serde::de::DeserializeOwned;

pub(crate) use self::access::{ACCESS_ANNOTATION, Access, Login, Tls};

/// A broker's id, which the cluster hands out. It is not the ordinal of its pod.
pub(crate) type NodeId = i32;

/// What a broker said, once the operator has asked it.
pub(crate) type Answer<T> = Result<Result<T, Failure>, Halt>;

/// A request that did not succeed. It quotes no body, as that may repeat a credential.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{request} to pod {pod}: {cause}")]
pub(crate) struct Failure {
    request: String,
    pod: String,
    cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
enum Cause {
    #[error(transparent)]
    Silent(NoReply),
    #[error("it does not accept {0}")]
    Denied(String),
    #[error("it answered {0}")]
    Status(u16, Vec<u8>),
    #[error("its answer is not what this version of Portwarden knows")]
    Unreadable,
}

impl Failure {
    /// The body, if the broker answered with this status.
    pub fn with_status(&self, wanted: u16) -> Option<&[u8]> {
        match &self.cause {
            Cause::Status(status, body) if *status == wanted => Some(body),
            _ => None,
        }
    }

    pub fn is_denied(&self) -> bool {
        matches!(self.cause, Cause::Denied(_))
    }

    pub fn is_not_found(&self) -> bool {
        self.with_status(404).is_some()
    }
}

/// The admin API of one pod.
#[derive(Clone)]
pub(crate) struct Admin<'a> {
    api: &'a Snapshot,
    pod: String,
    peer: Peer,
    /// Says as whom it is asked.
    login: String,
}

impl Admin<'_> {
    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Answer<T> {
        self.ask("GET", path, String::new())
    }

    /// Makes a request, and reads the JSON of its answer.
    pub fn ask<T: DeserializeOwned>(
        &self,
        method: &'static str,
        path: &str,
        body: String,
    ) -> Answer<T> {
        let reply = self.call(method, path, body)?;
        let read = |body| {
            serde_json::from_slice(body).map_err(|_| self.failure(method, path, Cause::Unreadable))
        };
        Ok(reply.and_then(read))
    }

    /// Makes a request whose answer has no content.
    pub fn send(&self, method: &'static str, path: &str, body: String) -> Answer<()> {
        Ok(self.call(method, path, body)?.map(drop))
    }

    fn call(&self, method: &'static str, path: &str, body: String) -> Answer<&[u8]> {
        let call = Call { peer: self.peer.clone(), method, path: format!("/v1/{path}"), body };
        let cause = match self.api.call(call)? {
            Ok(reply) if (200..300).contains(&reply.status) => return Ok(Ok(&reply.body)),
            Ok(reply) if [401, 403].contains(&reply.status) => Cause::Denied(self.login.clone()),
            Ok(reply) => Cause::Status(reply.status, reply.body.clone()),
            Err(why) => Cause::Silent(why),
        };
        Ok(Err(self.failure(method, path, cause)))
    }

    fn failure(&self, method: &str, path: &str, cause: Cause) -> Failure {
        Failure { request: format!("{method} /v1/{path}"), pod: self.pod.clone(), cause }
    }
}
