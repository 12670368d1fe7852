//! Takes deleted users out of a config that cannot be generated anew.

use std::{collections::BTreeSet, io::Read, sync::Arc};

use flate2::{
    Compression,
    bufread::{GzDecoder, GzEncoder},
};
use serde_json::json;

use crate::config::Child;

const HEADING: &str = "# from ";
/// Far more than one Secret holds of a generated config.
const MAX_BYTES: u64 = 64 << 20;

/// The comment before a user's entry. No value spans lines, so none can pass for one.
pub(super) fn heading(user: &Child) -> String {
    let id = format!("{} {}", user.id, user.uid.as_deref().unwrap_or_default());
    format!("{HEADING}{}", crate::config::yaml(&json!(id.trim_end())))
}

/// A compressed, generated config without the users that are not among `existing`. `None` if it has no such user.
pub fn without_deleted_users(packed: &[u8], existing: &[Arc<Child>]) -> Option<Vec<u8>> {
    let mut config = String::new();
    let length = GzDecoder::new(packed).take(MAX_BYTES).read_to_string(&mut config).ok()?;
    let existing: BTreeSet<_> = existing.iter().map(|user| heading(user)).collect();
    let (mut rest, mut keeps, mut has_users) = (String::new(), true, false);
    for line in config.split_inclusive('\n') {
        if line.starts_with(HEADING) {
            keeps = existing.contains(line);
            has_users |= keeps;
        }
        rest.extend(keeps.then_some(line));
    }
    if rest.len() == length || u64::try_from(length) == Ok(MAX_BYTES) {
        return None;
    }
    rest.extend((!has_users).then(super::nobody));
    let mut packed = Vec::new();
    GzEncoder::new(rest.as_bytes(), Compression::default()).read_to_end(&mut packed).ok()?;
    Some(packed)
}
