//! One URL of the program.

use std::{fmt, fs, path::PathBuf, time::Duration};

use anyhow::{Result, anyhow};
use futures::TryFutureExt;
use http::{Method, Request, Response, StatusCode, Uri, header::AUTHORIZATION};
use http_body_util::{BodyExt, Empty};
use hyper::body::{Bytes, Incoming};
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::{
    client::legacy::Client,
    rt::{TokioExecutor, TokioIo},
};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use portwarden_model::base64;
use tokio::time::timeout;

use super::{dial::dial, tls};

/// Prometheus answers only when it has reloaded.
const TIMEOUT: Duration = Duration::from_secs(30);

/// What the program asks of a caller. The files are read for each call, so that they can be rotated.
#[derive(Clone, Default)]
pub struct Access {
    /// Sent as the query parameter `authKey`.
    pub key: Credential,
    pub username: Credential,
    pub password: Credential,
    pub proxy_protocol: bool,
    /// The files of a client certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

/// An empty one is not sent.
#[derive(Clone, Default)]
pub struct Credential {
    pub value: Option<String>,
    pub file: Option<PathBuf>,
}

impl Credential {
    fn read(&self) -> Result<Vec<u8>> {
        let Some(file) = &self.file else {
            return Ok(self.value.clone().unwrap_or_default().into());
        };
        let content = fs::read(file).map_err(|error| anyhow!("{}: {error}", file.display()))?;
        Ok(content.trim_ascii_end().to_vec())
    }
}

pub struct Endpoint {
    url: Uri,
    access: Access,
}

impl Endpoint {
    pub fn new(url: Uri, access: Access) -> Self {
        Self { url, access }
    }

    async fn send(&self, method: Method) -> Result<Response<Incoming>> {
        let mut request = Request::builder().method(method).uri(self.url_with_key()?);
        if let Some(login) = self.authorization()? {
            request = request.header(AUTHORIZATION, login);
        }
        let request = request.header("content-length", 0).body(Empty::<Bytes>::new())?;
        let proxy_protocol = self.access.proxy_protocol;
        let dialer = tower::service_fn(move |url| dial(url, proxy_protocol).map_ok(TokioIo::new));
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(tls::unverified(self.access.identity.as_ref())?)
            .https_or_http()
            .enable_http1()
            .wrap_connector(dialer);
        let client =
            Client::builder(TokioExecutor::new()).pool_max_idle_per_host(0).build(connector);
        Ok(client.request(request).await?)
    }

    fn url_with_key(&self) -> Result<String> {
        let key = self.access.key.read()?;
        if key.is_empty() {
            return Ok(self.url.to_string());
        }
        let separator = if self.url.query().is_some() { '&' } else { '?' };
        Ok(format!("{}{separator}authKey={}", self.url, percent_encode(&key, NON_ALPHANUMERIC)))
    }

    fn authorization(&self) -> Result<Option<String>> {
        let username = self.access.username.read()?;
        let login = [&username[..], b":", &self.access.password.read()?].concat();
        Ok((!username.is_empty()).then(|| format!("Basic {}", base64::encode(login))))
    }

    /// Whether anything listens, without a request that would reload it.
    pub async fn connect(&self) -> Result<(), String> {
        self.attempt(dial(self.url.clone(), self.access.proxy_protocol).err_into()).await.map(drop)
    }

    /// Passes the answer's body to `read` piece by piece.
    pub async fn request(
        &self,
        method: Method,
        mut read: impl FnMut(&[u8]),
    ) -> Result<StatusCode, String> {
        self.attempt(async {
            let mut response = self.send(method).await?;
            while let Some(frame) = response.frame().await {
                read(frame?.data_ref().map_or(&[], |data| data));
            }
            Ok(response.status())
        })
        .await
    }

    async fn attempt<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T, String> {
        match timeout(TIMEOUT, work).await {
            Ok(result) => {
                result.map_err(|error| format!("cannot reach {self}: {}", error.root_cause()))
            }
            Err(_) => Err(format!("{self} did not answer within {} s", TIMEOUT.as_secs())),
        }
    }
}

/// Leaves out the user and the query, which may hold a key.
impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = self.url.scheme_str().unwrap_or_default();
        let address = self.url.authority().and_then(|whole| whole.as_str().rsplit('@').next());
        write!(f, "{scheme}://{}{}", address.unwrap_or_default(), self.url.path())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_not_shown() {
        let url = Uri::from_static("https://me:pass@[::1]:8429/-/reload?authKey=key");
        let endpoint = Endpoint::new(url, Access::default());
        assert_eq!(endpoint.to_string(), "https://[::1]:8429/-/reload");
    }
}
