//! How to reach a pod's admin API.
//!
//! Each pod carries its own, so that old and new pods both answer while a port or a certificate changes.

use std::net::{IpAddr, SocketAddr};

use portwarden_model::ObjectRef;
use portwarden_plan::{Halt, Peer, PeerTls, Snapshot, all};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::Admin;
use crate::key::Key;

/// On a pod: its [`Access`], as JSON.
pub(crate) const ACCESS_ANNOTATION: &str = "portwarden.dev/admin-api";

/// It holds names only.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Access {
    pub port: u16,
    /// What follows the pod's name in its DNS name.
    pub domain: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls: Option<Tls>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub login: Option<Login>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tls {
    /// The Secret with the broker's certificate.
    pub secret: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub authority: Option<Key>,
    /// The Secret with a client certificate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Login {
    pub user: String,
    pub password: Key,
}

impl Access {
    /// Stands for the namespace in [`Self::domain`].
    pub const NAMESPACE: &str = "{namespace}";

    /// That of a pod or a template, from its `metadata`.
    pub fn of(metadata: &Json) -> Option<Self> {
        serde_json::from_str(metadata["annotations"][ACCESS_ANNOTATION].as_str()?).ok()
    }

    /// Reads the credentials. One that is missing is left out, and the call then says what failed.
    pub fn open<'a>(
        &self,
        api: &'a Snapshot,
        pod: &ObjectRef,
        ip: IpAddr,
    ) -> Result<Admin<'a>, Halt> {
        let namespace = pod.namespace.as_deref().unwrap_or_default();
        let password = self.login.as_ref().map(|login| login.password.read(api, namespace));
        let tls = self.tls.as_ref().map(|tls| tls.read(api, namespace)).transpose()?;
        let login = self.login.as_ref().zip(password.transpose()?.flatten());
        let peer = Peer {
            address: SocketAddr::new(ip, self.port),
            host: format!("{}.{}", pod.name, self.domain.replace(Self::NAMESPACE, namespace)),
            login: login.map(|(login, password)| [login.user.as_bytes(), b":", &password].concat()),
            tls,
        };
        let login = match &self.login {
            Some(Login { user, password }) => format!(
                "user {user} with the password in Secret {}; put the one that it knows there",
                password.name
            ),
            None => "a request without a login; set auth.sasl.enabled".to_owned(),
        };
        Ok(Admin { api, pod: pod.name.clone(), peer, login })
    }
}

impl Tls {
    fn read(&self, api: &Snapshot, namespace: &str) -> Result<PeerTls, Halt> {
        let read = |secret, keys: [&str; 2]| {
            all(keys.map(|key| Key::secret(secret, key).read(api, namespace)))
        };
        let given = self.authority.as_ref().map(|key| key.read(api, namespace));
        let client = self.client.as_ref().map(|secret| read(secret, ["tls.crt", "tls.key"]));
        let mut own = read(&self.secret, ["tls.crt", "ca.crt"])?.into_iter();
        let served = own.next().flatten().unwrap_or_default();
        let authorities: Vec<_> = own.chain(given.transpose()?).flatten().collect();
        let identity =
            client.transpose()?.and_then(|pair| pair.into_iter().collect::<Option<Vec<_>>>());
        Ok(PeerTls {
            authorities: authorities.join(&b'\n'),
            served,
            identity: identity.and_then(|pair| pair.try_into().ok()),
        })
    }
}
