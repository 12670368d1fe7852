//! Whole manifests, from bytes to rendered objects and findings.

use std::collections::BTreeSet;

use portwarden_check::{Facts, Index, Settings};
use portwarden_engine::{Assumptions, Config, expand, repair};
use portwarden_fuzz::{Target, files};
use portwarden_model::Finding;
use portwarden_product::ChartOptions;
use portwarden_redpanda::TABLE;

use crate::{assert_places_exist, source};

fn check(bytes: &[u8], taken_over: Option<&'static str>) -> Option<Vec<Finding>> {
    let (source, settings) = (source(bytes)?, Settings::default());
    let assumptions =
        Assumptions { taken_over: taken_over.into_iter().collect(), ..Assumptions::default() };
    let expansion = expand(&source.read().objects, &assumptions);
    let facts = Facts::gather(&expansion.objects, &settings);
    let mut findings = expansion.attribute(facts.findings(&settings));
    // As the webhook judges a change.
    findings.extend(Index::default().findings_around(&facts, &[], &settings).concat());
    assert_places_exist(&findings, &source);
    Some(findings)
}

portwarden_fuzz::targets!(rules, resources, redpanda_values, pod_repair);

fn rules() -> Target {
    Target::bytes(files(&["crates/check/tests/cases"]), |bytes| check(bytes, None))
}

fn resources() -> Target {
    Target::bytes(files(&["fuzz/seeds/resources", "examples"]), |bytes| {
        [None, Some("victoriametrics")].map(|product| check(bytes, product))
    })
}

fn redpanda_values() -> Target {
    Target::bytes(files(&["fuzz/seeds/redpanda"]), |bytes| {
        let objects = source(bytes)?.read().objects;
        let import = TABLE.chart.as_ref().unwrap().import;
        let refusal =
            import(&objects.iter().collect::<Vec<_>>(), &ChartOptions::default(), true).err();
        Some((check(bytes, None), check(bytes, Some(TABLE.name)), refusal))
    })
}

/// The webhook may be asked about a pod that it has repaired already.
fn pod_repair() -> Target {
    Target::bytes(files(&["fuzz/seeds/fix"]), |bytes| {
        let repair = |json: &_| repair(json, &[], &Config::default(), |_| BTreeSet::new());
        let repaired = repair(&source(bytes)?.read().objects.first()?.root().to_json())?;
        assert_eq!(repair(&repaired.json).map(|again| again.changes), None);
        Some(repaired.changes)
    })
}
