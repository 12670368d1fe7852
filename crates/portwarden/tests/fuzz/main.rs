//! The fuzz targets for what the crates offer in public. `docs/fuzzing.md` lists them all.

#![cfg(test)]

mod containers;
mod languages;
mod loader;
mod pipeline;
mod values;

use portwarden_manifest::Source;
use portwarden_model::{Finding, SourceId};

fn source(bytes: &[u8]) -> Option<Source> {
    Source::decode(SourceId(0), "input.yaml", bytes).ok()
}

/// Reports slice the text at these places.
fn assert_places_exist(findings: &[Finding], source: &Source) {
    for span in findings.iter().flat_map(|it| &it.locations).filter_map(|it| it.span) {
        assert!(source.slice(span).is_some(), "{span:?} is not in the text");
    }
}
