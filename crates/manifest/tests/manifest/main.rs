//! Tests of the public API.

#![cfg(test)]

mod kubectl;
mod spans;
mod streams;

use portwarden_manifest::{Contents, Object, Source};
use portwarden_model::SourceId;

const HEAD: &str = "apiVersion: x/v1\nkind: X\nmetadata: {name: a}\n";

fn source(bytes: impl AsRef<[u8]>) -> Source {
    Source::decode(SourceId(7), "test.yaml", bytes.as_ref()).unwrap()
}

fn read(body: &str) -> Contents {
    source(format!("{HEAD}{body}")).read()
}

fn object(body: &str) -> (Source, Object) {
    let source = source(format!("{HEAD}{body}"));
    let mut contents = source.read();
    assert_eq!(contents.errors, [], "{body}");
    (source, contents.objects.remove(0))
}
