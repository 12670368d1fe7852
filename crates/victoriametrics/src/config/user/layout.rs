//! The fixed parts of a generated vmauth config, by which it can be read back.

use serde_json::json;

use crate::config::{Child, yaml};

pub(super) const HEADING: &str = "# from ";

/// The comment before a user's entry. No value spans lines, so none can pass for one.
pub(super) fn heading(user: &Child) -> String {
    let id = format!("{} {}", user.id, user.uid.as_deref().unwrap_or_default());
    format!("{HEADING}{}", yaml(&json!(id.trim_end())))
}

/// The VMAuth's own part of a generated config that has users.
pub(in crate::config) fn before_users(config: &str) -> Option<&str> {
    config.get(..=config.find(&format!("\n{HEADING}"))?)
}

/// Older releases refuse a config without users, and would go on letting the last one through.
/// This user's one route matches no path, so its name is no credential.
pub(super) fn nobody() -> String {
    let route = json!({"src_paths": [r"[^\s\S]"], "url_prefix": "http://nowhere.invalid"});
    yaml(&json!([{"username": "nobody", "url_map": [route]}]))
}
