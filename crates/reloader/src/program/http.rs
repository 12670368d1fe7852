//! One URL of the program.

use std::{error::Error, fmt, fs, path::PathBuf, time::Duration};

use http::{Method, Request, StatusCode, Uri, header::AUTHORIZATION};
use http_body_util::{BodyExt, Empty};
use hyper::body::Bytes;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use portwarden_model::base64;
use tokio::time::timeout;

use super::{dialer::Dialer, tls};
use crate::error::BoxError;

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
    fn read(&self) -> Result<Vec<u8>, String> {
        let Some(file) = &self.file else {
            return Ok(self.value.clone().unwrap_or_default().into());
        };
        let content = fs::read(file).map_err(|error| format!("{}: {error}", file.display()))?;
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

    fn dialer(&self) -> Dialer {
        Dialer { proxy_protocol: self.access.proxy_protocol }
    }

    fn client(&self) -> Result<Client<HttpsConnector<Dialer>, Empty<Bytes>>, BoxError> {
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(tls::unverified(self.access.identity.as_ref())?)
            .https_or_http()
            .enable_http1()
            .wrap_connector(self.dialer());
        Ok(Client::builder(TokioExecutor::new()).pool_max_idle_per_host(0).build(connector))
    }

    fn url_with_key(&self) -> Result<String, BoxError> {
        let key = self.access.key.read()?;
        if key.is_empty() {
            return Ok(self.url.to_string());
        }
        let separator = if self.url.query().is_some() { '&' } else { '?' };
        Ok(format!("{}{separator}authKey={}", self.url, percent_encode(&key, NON_ALPHANUMERIC)))
    }

    fn authorization(&self) -> Result<Option<String>, BoxError> {
        let username = self.access.username.read()?;
        let login = [&username[..], b":", &self.access.password.read()?].concat();
        Ok((!username.is_empty()).then(|| format!("Basic {}", base64::encode(login))))
    }

    /// Whether anything listens, without a request that would reload it.
    pub async fn connect(&self) -> Result<(), String> {
        self.attempt(async { Ok(self.dialer().dial(self.url.clone()).await.map(drop)?) }).await
    }

    /// Passes the answer's body to `read` piece by piece.
    pub async fn request(
        &self,
        method: Method,
        mut read: impl FnMut(&[u8]),
    ) -> Result<StatusCode, String> {
        self.attempt(async {
            let mut request = Request::builder()
                .method(method)
                .uri(self.url_with_key()?)
                .header("content-length", 0);
            if let Some(login) = self.authorization()? {
                request = request.header(AUTHORIZATION, login);
            }
            let mut response = self.client()?.request(request.body(Empty::new())?).await?;
            while let Some(frame) = response.frame().await {
                read(frame?.data_ref().map_or(&[], |data| data));
            }
            Ok(response.status())
        })
        .await
    }

    async fn attempt<T>(
        &self,
        work: impl Future<Output = Result<T, BoxError>>,
    ) -> Result<T, String> {
        match timeout(TIMEOUT, work).await {
            Ok(result) => {
                result.map_err(|error| format!("cannot reach {self}: {}", root_cause(&*error)))
            }
            Err(_) => Err(format!("{self} did not answer within {} s", TIMEOUT.as_secs())),
        }
    }
}

/// Leaves out the user and the query, which may hold a key.
impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let address =
            self.url.authority().and_then(|authority| authority.as_str().rsplit('@').next());
        write!(
            f,
            "{}://{}{}",
            self.url.scheme_str().unwrap_or_default(),
            address.unwrap_or_default(),
            self.url.path()
        )
    }
}

fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a dyn Error {
    error.source().map_or(error, root_cause)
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
