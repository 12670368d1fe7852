//! A client that cuts large values short while a response streams in.
//!
//! A page of a list is held whole and then parsed whole, and each ConfigMap in it may have a mebibyte.

use http::Request;
use http_body_util::BodyExt;
use kube::{Client, client::Body};

/// Of each JSON object in a response, it keeps all keys and a little over `limit` bytes of string values.
pub(super) fn truncating(client: Client, limit: usize) -> Client {
    let namespace = client.default_namespace().to_owned();
    let send = move |request: Request<Body>| {
        let (client, mut truncator) = (client.clone(), Truncator { limit, ..Truncator::default() });
        async move {
            let response = client.send(request).await?;
            Ok::<_, kube::Error>(response.map(|body| {
                body.map_frame(move |frame| frame.map_data(|chunk| truncator.filter(&chunk)))
            }))
        }
    };
    Client::new(tower::service_fn(send), namespace)
}

#[derive(Default)]
struct Truncator {
    limit: usize,
    /// The bytes of string values since the last brace.
    spent: usize,
    follows_colon: bool,
    string: Option<Quoted>,
}

/// The string that is being read.
#[derive(Default)]
struct Quoted {
    is_cut: bool,
    follows_backslash: bool,
    /// Of a `\u` escape.
    digits_left: u8,
}

impl Truncator {
    fn filter(&mut self, chunk: &[u8]) -> axum::body::Bytes {
        chunk.iter().copied().filter(|byte| self.keeps(*byte)).collect()
    }

    fn keeps(&mut self, byte: u8) -> bool {
        let Some(string) = &mut self.string else {
            match byte {
                b'"' => self.string = Some(Quoted::default()),
                b'{' | b'}' => (self.spent, self.follows_colon) = (0, false),
                _ if byte.is_ascii_whitespace() => {}
                _ => self.follows_colon = byte == b':',
            }
            return true;
        };
        if string.follows_backslash {
            (string.follows_backslash, string.digits_left) =
                (false, if byte == b'u' { 4 } else { 0 });
        } else if string.digits_left > 0 {
            string.digits_left -= 1;
        } else if byte == b'"' {
            self.string = None;
            return true;
        } else if self.follows_colon {
            let starts_character = byte & 0xC0 != 0x80;
            string.is_cut |= starts_character && self.spent > self.limit;
            string.follows_backslash = byte == b'\\';
            self.spent += 1;
        } else {
            string.follows_backslash = byte == b'\\';
        }
        !string.is_cut
    }
}

#[cfg(test)]
mod tests {
    use axum::Router;
    use k8s_openapi::api::core::v1::ConfigMap;
    use kube::{Api, api::ListParams};
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_value_is_cut_between_characters_wherever_a_chunk_ends() {
        let text = "a\"é\\\u{1}{:}€ and more";
        let json = json!({"data": {"fi\"rst": text, "second": text}, "name": "a"}).to_string();
        for limit in 1..text.chars().count() - 3 {
            let mut truncator = Truncator { limit, ..Truncator::default() };
            let chunks = json.as_bytes().chunks(limit).flat_map(|chunk| truncator.filter(chunk));
            let cut: Value = serde_json::from_slice(&chunks.collect::<Vec<_>>()).unwrap();
            let first = cut["data"]["fi\"rst"].as_str().unwrap();
            assert!(
                text.starts_with(first) && (limit + 1..text.len()).contains(&first.len()),
                "{cut}"
            );
            assert_eq!((&cut["data"]["second"], &cut["name"]), (&json!(""), &json!("a")));
        }
    }

    #[tokio::test]
    async fn small_config_maps_of_a_list_arrive_whole() {
        let item = |size| json!({"metadata": {"name": "a"}, "data": {"key": "x".repeat(size)}});
        let list = json!({"metadata": {}, "items": [item(900_000), item(1000)]}).to_string();
        let server = Client::new(Router::new().fallback(async move || list), "default");
        let api = Api::<ConfigMap>::all(truncating(server, 1000));
        let items = api.list(&ListParams::default()).await.unwrap().items;
        let sizes: Vec<_> = items.into_iter().map(|item| item.data.unwrap()["key"].len()).collect();
        assert_eq!(sizes, [1001, 1000]);
    }
}
