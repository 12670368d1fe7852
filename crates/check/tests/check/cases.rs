//! Model-written reproductions of public bug reports, each with its fixed twin, and correct but tricky manifests.
//!
//! The first line of a `bad.yaml` is `# expect: RULE PORT [SEVERITY]`, with `-` for any port.

use std::{fs, path::Path};

use crate::support::{findings, report};

fn files(name: &str) -> Vec<(String, String)> {
    let directories =
        fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases")).unwrap();
    let mut files: Vec<_> = directories
        .map(Result::unwrap)
        .filter_map(|case| {
            Some((
                case.file_name().into_string().unwrap(),
                fs::read_to_string(case.path().join(name)).ok()?,
            ))
        })
        .collect();
    assert!(!files.is_empty());
    files.sort();
    files
}

fn is_caught(yaml: &str) -> bool {
    let expected: Vec<_> = yaml.lines().next().unwrap().split_whitespace().skip(2).collect();
    findings(yaml).iter().any(|finding| {
        finding.rule.name() == expected[0]
            && (expected[1] == "-" || finding.ports.contains(&expected[1].parse().unwrap()))
            && expected.get(2).is_none_or(|severity| finding.severity.as_str() == *severity)
    })
}

fn with_images_renamed(yaml: &str) -> String {
    let rename = |line: &str| match line.split_once("image: ") {
        Some((indent, _)) => format!("{indent}image: example.com/renamed:1\n"),
        None => format!("{line}\n"),
    };
    yaml.lines().map(rename).collect()
}

#[test]
fn every_fault_is_caught() {
    let missed: Vec<_> = files("bad.yaml")
        .into_iter()
        .filter(|(_, yaml)| !is_caught(yaml))
        .map(|(name, _)| name)
        .collect();
    assert_eq!(missed, [""; 0]);
}

#[test]
fn every_fault_is_explained() {
    for (name, yaml) in files("bad.yaml") {
        insta::assert_snapshot!(name, report(&yaml), "bad.yaml");
    }
}

#[test]
fn correct_manifests_raise_nothing() {
    for (name, yaml) in files("good.yaml") {
        assert_eq!(report(&yaml), "", "{name}");
        assert_eq!(report(&with_images_renamed(&yaml)), "", "{name}, with its images renamed");
    }
}

#[test]
fn with_images_renamed_only_what_needs_the_catalogue_is_missed() {
    let missed =
        files("bad.yaml").into_iter().filter(|(_, yaml)| !is_caught(&with_images_renamed(yaml)));
    // Nothing in that manifest says that the program reads LDAP_PORT.
    assert_eq!(missed.map(|(name, _)| name).collect::<Vec<_>>(), ["openldap-service-link-port"]);
}
