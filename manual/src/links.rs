//! Links between the pages, and from them into the repository.

use std::path::PathBuf;

use crate::{Page, path};

/// The anchor that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let kept = heading.chars().filter(|&c| c.is_alphanumeric() || matches!(c, ' ' | '-' | '_'));
    kept.collect::<String>().replace(' ', "-").to_lowercase()
}

/// The file that a link leads to, if that and the heading exist.
fn follow(from: &Page, link: &str, pages: &[Page]) -> Option<PathBuf> {
    let (file, fragment) = link.split_once('#').unwrap_or((link, ""));
    let here = path(&from.name);
    let target = if file.is_empty() { here } else { here.with_file_name(file) };
    let target = target.canonicalize().ok()?;
    let mut headings =
        pages.iter().filter(|page| location(page) == target).flat_map(|page| &page.headings);
    (fragment.is_empty() || headings.any(|heading| anchor(heading) == fragment)).then_some(target)
}

fn location(page: &Page) -> PathBuf {
    path(&page.name).canonicalize().unwrap()
}

#[test]
fn every_link_leads_somewhere() {
    let pages = Page::all();
    let mut broken = Vec::new();
    for page in &pages {
        for link in page.links.iter().filter(|link| !link.starts_with("https://")) {
            if follow(page, link, &pages).is_none() {
                broken.push(format!("{}: {link}", page.name));
            }
        }
    }
    assert!(broken.is_empty(), "no such file or heading: {broken:#?}");
}

#[test]
fn a_missing_file_or_heading_is_noticed() {
    let (pages, readme) = (Page::all(), Page::named("README.md"));
    for (link, leads) in [
        ("#limits", true),
        ("docs/check.md#portwardentoml", true),
        ("docs/cluster.md#limits", false),
        ("docs/absent.md", false),
    ] {
        assert_eq!(follow(&readme, link, &pages).is_some(), leads, "{link}");
    }
}

#[test]
fn the_readme_lists_every_page() {
    let (pages, readme) = (Page::all(), Page::named("README.md"));
    let listed: Vec<_> =
        readme.links.iter().filter_map(|link| follow(&readme, link, &pages)).collect();
    for page in pages.iter().filter(|page| page.name != readme.name) {
        assert!(
            listed.contains(&location(page)),
            "add {} to the table under \"Docs\" in README.md",
            page.name
        );
    }
}
