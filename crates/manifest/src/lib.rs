//! Reads YAML and JSON manifests as kubectl does, with source positions.
//!
//! ```
//! use portwarden_manifest::Source;
//! use portwarden_model::SourceId;
//!
//! let text = "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nargs: ['--listen=:8080']\n";
//! let source = Source::decode(SourceId(0), "pod.yaml", text.as_bytes())?;
//! let pod = &source.read().objects[0];
//! assert_eq!(pod.reference().to_string(), "Pod/web");
//!
//! let port = pod.root().get("args").at(0).span_of(10..14).unwrap();
//! assert_eq!(source.slice(port), Some("8080"));
//! assert_eq!(source.position(port.start).line, 4);
//! # Ok::<(), portwarden_manifest::DecodeError>(())
//! ```

mod align;
mod builder;
mod contents;
mod document;
mod encoding;
mod error;
mod escape;
mod import;
mod json;
mod leniency;
mod limits;
mod node;
mod object;
mod scalar;
mod source;
mod stream;
mod tree;
mod yaml;

pub use contents::Contents;
pub use document::Document;
pub use encoding::DecodeError;
pub use error::{ParseError, Problem};
pub use import::Step;
pub use limits::{MAX_ALIAS_BYTES, MAX_DEPTH, MAX_SOURCE_BYTES};
pub use node::Node;
pub use object::{Object, redefinitions};
pub use source::{Position, Source};
pub use stream::Section;
