//! One request from the operator.

use axum::body::Bytes;
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::http::{Method, Request, request::Parts};

pub struct Call {
    pub head: Parts,
    pub body: Bytes,
}

impl Call {
    pub fn path(&self) -> &str {
        self.head.uri.path()
    }

    fn parameter(&self, name: &str) -> Option<&str> {
        let mut pairs = self.head.uri.query()?.split('&').filter_map(|pair| pair.split_once('='));
        pairs.find(|(key, _)| *key == name).map(|(_, value)| value)
    }

    fn body_has(&self, word: &str) -> bool {
        String::from_utf8_lossy(&self.body).contains(word)
    }

    pub fn is_read(&self) -> bool {
        self.head.method == Method::GET
    }

    pub fn is_watch(&self) -> bool {
        self.parameter("watch").is_some()
    }

    /// Whether it is the list with which a watch begins. No other is paged.
    pub fn fills_a_cache(&self) -> bool {
        self.parameter("limit").is_some()
    }

    pub fn is_write(&self) -> bool {
        !self.is_read() && self.parameter("dryRun").is_none()
    }

    /// Whether it holds only for one version of its object. Version 1 marks a creation.
    pub fn is_conditional(&self) -> bool {
        self.is_write()
            && self.body_has("\"resourceVersion\"")
            && !self.body_has("\"resourceVersion\":\"1\"")
    }

    /// The Lease is renewed all the time, and an Event changes nothing.
    pub fn is_routine(&self) -> bool {
        self.path().contains("/leases") || self.is_write() && self.path().ends_with("/events")
    }

    /// The pod that it would evict or delete.
    pub fn takedown(&self) -> Option<&str> {
        let (_, pod) = self.path().split_once("/pods/")?;
        pod.strip_suffix("/eviction").or((self.head.method == Method::DELETE).then_some(pod))
    }

    /// Identifies the request, and is the same in every run.
    pub fn key(&self, namespace: &str) -> String {
        let marks = ["watch", "dryRun", "labelSelector", "fieldSelector"]
            .into_iter()
            .filter_map(|name| Some(format!(" {name}={}", self.parameter(name)?)));
        format!("{} {}{}", self.head.method, self.path(), marks.collect::<Vec<_>>().concat())
            .replace(namespace, "NAMESPACE")
    }

    pub fn for_the_api_server(&self) -> Request<kube::client::Body> {
        let mut request = Request::builder().method(&self.head.method).uri(&self.head.uri);
        for name in [ACCEPT, CONTENT_TYPE] {
            if let Some(value) = self.head.headers.get(&name) {
                request = request.header(name, value);
            }
        }
        request.body(self.body.clone().into()).unwrap()
    }
}
