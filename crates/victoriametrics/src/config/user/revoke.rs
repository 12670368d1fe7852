//! Keeps the logins current in a config that cannot be generated anew, as its VMAuth is paused or refused.
//!
//! Only credentials change, so vmauth has no cause to reject what it accepted before. A user that a running VMAuth would
//! skip is commented out, and so gets its routes back once it is mended.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Read,
};

use flate2::{
    Compression,
    bufread::{GzDecoder, GzEncoder},
};
use k8s_openapi::api::core::v1::Secret;
use serde_json::json;

use crate::config::{
    Child, Lookup, Observed, Parent,
    child::Spec,
    compact,
    emit::{Variables, emit},
    scope::Scope,
};

const HEADING: &str = "# from ";
const LOGIN_KEYS: [&str; 3] = ["bearer_token: ", "password: ", "username: "];
/// A Secret holds 1 MiB. A generated config leaves over 100 KiB of that free.
const MAX_PART_BYTES: usize = 1000 << 10;

/// The comment before a user's entry. No value spans lines, so none can pass for one.
pub(super) fn heading(user: &Child) -> String {
    let id = format!("{} {}", user.id, user.uid.as_deref().unwrap_or_default());
    format!("{HEADING}{}", crate::config::yaml(&json!(id.trim_end())))
}

/// The config that a VMAuth's pods follow. It has no `Debug`, as it holds credentials.
pub struct PublishedUsers {
    text: String,
    /// How many Secrets it is spread over. The pods mount them by name, so the number must stay.
    parts: usize,
}

/// What [`PublishedUsers::revise`] comes to. It has no `Debug`, as it holds credentials.
#[derive(Default)]
pub struct Revision {
    /// The Secrets that it depends on. A user whose Secret is not observed is shut out.
    pub wanted: BTreeSet<Lookup>,
    /// The `vmuser-NAME` Secrets of the users that stay.
    pub user_secrets: Vec<Secret>,
    /// The compressed config, in as many parts as before. `None` if it is current.
    pub parts: Option<Vec<Vec<u8>>>,
}

/// One user's share of a config.
struct Entry<'a> {
    heading: &'a str,
    /// Without their indentation and comment marks.
    lines: Vec<&'a str>,
    text: &'a str,
}

impl PublishedUsers {
    /// Joins the parts of a compressed config. `None` if they do not belong together.
    pub fn unpack(parts: &[Vec<u8>]) -> Option<Self> {
        let mut text = String::new();
        GzDecoder::new(parts.concat().as_slice()).read_to_string(&mut text).ok()?;
        Some(Self { text, parts: parts.len() })
    }

    /// Takes out the users that are deleted, and gives the others the credentials that they have now.
    pub fn revise(&self, parent: &Parent, observed: &Observed) -> Revision {
        let nobody = super::nobody();
        let (head, entries) = split(self.text.strip_suffix(&nobody).unwrap_or(&self.text));
        let users: BTreeMap<_, _> =
            observed.children.iter().map(|user| (heading(user), user)).collect();
        let (mut revision, mut taken, mut logins) =
            (Revision::default(), BTreeSet::new(), Vec::new());
        for entry in &entries {
            let Some(user) = users.get(entry.heading) else { continue };
            let mut scope = Scope::new(parent, observed, &user.id.namespace);
            let login = login(user, &mut scope, &mut taken, &mut revision.user_secrets);
            revision.wanted.append(&mut scope.wanted);
            logins.push((entry, login));
        }

        let write = |admits_changes: bool| {
            let (mut text, mut has_users) = (head.to_owned(), false);
            for (entry, login) in &logins {
                let login = login.as_deref().filter(|login| admits_changes || entry.has(login));
                has_users |= login.is_some();
                entry.write(login, &mut text);
            }
            text.extend((!has_users).then_some(nobody.as_str()));
            text
        };
        // A config that we did not generate has no headings.
        if !entries.is_empty() && write(true) != self.text {
            // One user's huge password must not keep the others' old ones valid.
            let mut texts = [true, false].into_iter().map(write);
            let fitting = texts.find_map(|text| Some((self.pack(&text)?, text)));
            revision.parts = fitting.filter(|(_, text)| *text != self.text).map(|(parts, _)| parts);
        }
        revision
    }

    /// `None` if it does not fit.
    fn pack(&self, text: &str) -> Option<Vec<Vec<u8>>> {
        let mut packed = Vec::new();
        GzEncoder::new(text.as_bytes(), Compression::default()).read_to_end(&mut packed).ok()?;
        let size = packed.len().div_ceil(self.parts);
        let mut parts: Vec<_> = packed.chunks(size).map(<[u8]>::to_vec).collect();
        parts.resize(self.parts, Vec::new());
        (size <= MAX_PART_BYTES).then_some(parts)
    }
}

/// The lines of a user's credentials, unless a running VMAuth would skip it for them.
fn login(
    user: &Child,
    scope: &mut Scope,
    taken: &mut BTreeSet<String>,
    secrets: &mut Vec<Secret>,
) -> Option<String> {
    let Ok(Spec::User(spec)) = &user.spec else { return None };
    let variables = match user.variable {
        None => Variables::Literal,
        Some(_) if scope.is_trusted() => Variables::Expanded,
        Some(_) => return None,
    };
    let (login, secret) = spec.login(user, scope).ok().filter(|_| !scope.incomplete)?;
    let claims = login.claims(scope.version);
    if claims.iter().any(|claim| taken.contains(claim)) {
        return None;
    }
    taken.extend(claims);
    secrets.extend(secret);
    Some(emit(&compact(login.keys()), variables))
}

/// What comes before the first user, and the users.
fn split(text: &str) -> (&str, Vec<Entry<'_>>) {
    let (mut rest, mut entries) = (text, Vec::new());
    while let Some(end) = rest.rfind(&format!("\n{HEADING}")) {
        let (before, text) = rest.split_at(end + 1);
        let mut lines = text.split_inclusive('\n');
        let heading = lines.next().unwrap_or_default();
        let lines = lines.filter_map(|line| line.trim_start_matches('#').get(2..)).collect();
        entries.push(Entry { heading, lines, text });
        rest = before;
    }
    entries.reverse();
    (rest, entries)
}

fn is_login(line: &str) -> bool {
    LOGIN_KEYS.iter().any(|key| line.starts_with(key))
}

impl Entry<'_> {
    fn has(&self, login: &str) -> bool {
        self.lines.iter().copied().filter(|line| is_login(line)).eq(login.split_inclusive('\n'))
    }

    /// Writes it with this login, or without one as a comment.
    fn write(&self, login: Option<&str>, out: &mut String) {
        if login.is_some_and(|login| self.has(login)) {
            return out.push_str(self.text);
        }
        out.push_str(self.heading);
        let others = self.lines.iter().copied().filter(|line| !is_login(line));
        let lines = login.unwrap_or_default().split_inclusive('\n').chain(others);
        for (index, line) in lines.enumerate() {
            let mark = if login.is_some() { "" } else { "#" };
            out.extend([mark, if index == 0 { "- " } else { "  " }, line]);
        }
    }
}
