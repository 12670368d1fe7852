//! One URL of the program.

use std::{error::Error, fmt, time::Duration};

use http::{Method, Request, StatusCode, Uri};
use http_body_util::{BodyExt, Empty};
use hyper::body::Bytes;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::TokioExecutor,
};
use tokio::{net::TcpStream, time::timeout};

use super::tls;
use crate::cluster::BoxError;

/// Prometheus answers only when it has reloaded.
const TIMEOUT: Duration = Duration::from_secs(30);

pub struct Endpoint {
    url: Uri,
    client: Client<HttpsConnector<HttpConnector>, Empty<Bytes>>,
}

impl Endpoint {
    pub fn new(url: Uri) -> Result<Self, rustls::Error> {
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(tls::trusting_anyone()?)
            .https_or_http()
            .enable_http1()
            .build();
        Ok(Self {
            url,
            client: Client::builder(TokioExecutor::new())
                .pool_max_idle_per_host(0)
                .build(connector),
        })
    }

    /// Whether anything listens, without a request that would reload it.
    pub async fn connect(&self) -> Result<(), String> {
        let host = self.url.host().unwrap_or_default().trim_matches(['[', ']']);
        let port = self.url.port_u16().unwrap_or(if self.url.scheme_str() == Some("https") {
            443
        } else {
            80
        });
        self.attempt(async { Ok(TcpStream::connect((host, port)).await.map(drop)?) }).await
    }

    /// Passes the answer's body to `read` piece by piece.
    pub async fn request(
        &self,
        method: Method,
        mut read: impl FnMut(&[u8]),
    ) -> Result<StatusCode, String> {
        self.attempt(async {
            let request =
                Request::builder().method(method).uri(&self.url).header("content-length", 0);
            let mut response = self.client.request(request.body(Empty::new())?).await?;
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
        let endpoint =
            Endpoint::new(Uri::from_static("https://me:pass@[::1]:8429/-/reload?authKey=key"))
                .unwrap();
        assert_eq!(endpoint.to_string(), "https://[::1]:8429/-/reload");
    }
}
