//! The fuzz targets for public functions. Those for private ones stand among their unit tests.

#![cfg(test)]
#![cfg_attr(fuzzing, no_main)]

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
    for span in
        findings.iter().flat_map(|finding| &finding.locations).filter_map(|location| location.span)
    {
        assert!(source.slice(span).is_some(), "{span:?} is not in the text");
    }
}
