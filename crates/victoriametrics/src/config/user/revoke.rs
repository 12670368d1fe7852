//! Keeps the logins current in a config that cannot be regenerated, as its VMAuth is paused or refused.
//!
//! Only credentials change, and only to plain text, so vmauth has no cause to reject what it accepted before. A user
//! whose login cannot be read is commented out, so that it gets its routes back once it is fixed. So is one with a new
//! `jwt` or new `ip_filters`, which vmauth might reject.

use std::collections::{BTreeMap, BTreeSet};

use flate2::Compression;
use k8s_openapi::api::core::v1::Secret;
use portwarden_model::ObjectRef;
use serde_json::{Value, json};

use super::{
    ip_filters::IP_FILTERS,
    jwt::JWT,
    layout::{HEADING, heading, nobody},
    login::Login,
};
use crate::config::{
    Child, Observed, Outcome, Parent, Verdict,
    child::Spec,
    compact,
    emit::{emit, has_variable},
    scope::{FilePolicy, Scope},
};
use crate::gzip;

const LOGIN_KEYS: [&str; 3] = ["bearer_token: ", "password: ", "username: "];
/// A Secret holds 1 MiB. A generated config leaves over 100 KiB of that free.
const MAX_PART_BYTES: usize = 1000 << 10;

/// The config that a VMAuth's pods follow. It has no `Debug`, as it holds credentials.
pub struct PublishedUsers {
    text: String,
    /// What to revise in its place.
    accepted: Option<String>,
    /// How many Secrets it is spread over. The pods mount them by name, so the number must stay.
    parts: usize,
    /// The most bytes that one of them can take.
    room: usize,
}

/// The result of [`PublishedUsers::revise`]. It has no `Debug`, as it holds credentials.
#[derive(Default)]
pub struct Revision {
    /// The inputs that it depends on. A user whose login is in one that is not observed is locked out.
    pub wanted: BTreeSet<ObjectRef>,
    /// The `vmuser-NAME` Secrets of the users that stay.
    pub user_secrets: Vec<Secret>,
    /// For the users that are locked out, and those whose entries are current.
    pub verdicts: Vec<Verdict>,
    /// The compressed config, in as many parts as before. `None` if it is current.
    pub parts: Option<Vec<Vec<u8>>>,
}

/// One user's part of a config.
struct Entry<'a> {
    heading: &'a str,
    /// Without their indentation and comment marks.
    lines: Vec<&'a str>,
    text: &'a str,
}

impl PublishedUsers {
    /// Joins the parts of a compressed config. `None` if they do not belong together.
    pub fn unpack(parts: &[Vec<u8>]) -> Option<Self> {
        Some(Self {
            text: gzip::unpack(&parts.concat())?,
            accepted: None,
            parts: parts.len(),
            room: MAX_PART_BYTES,
        })
    }

    /// Goes back to what the pods last accepted, as they would reject any revision of this config too.
    #[must_use]
    pub fn back_to(self, accepted: Self) -> Self {
        Self { accepted: Some(accepted.text), ..self }
    }

    /// The same config, in Secrets that hold this many bytes of other files.
    #[must_use]
    pub fn leaving(self, bytes: usize) -> Self {
        Self { room: MAX_PART_BYTES.saturating_sub(bytes), ..self }
    }

    /// The same config, which its Secrets no longer hold.
    #[must_use]
    pub fn lost(self) -> Self {
        Self { text: String::new(), accepted: Some(self.text), ..self }
    }

    /// Takes out the users that are deleted, and gives the others the credentials that they have now.
    pub fn revise(&self, parent: &Parent, observed: &Observed) -> Revision {
        let nobody = nobody();
        let base = self.accepted.as_ref().unwrap_or(&self.text);
        let (head, entries) = split(base.strip_suffix(&nobody).unwrap_or(base));
        let users: BTreeMap<_, _> =
            observed.children.iter().map(|user| (heading(user), user)).collect();
        let (mut revision, mut taken, mut logins) =
            (Revision::default(), BTreeSet::new(), Vec::new());
        for entry in &entries {
            let Some(user) = users.get(entry.heading) else { continue };
            let mut scope = scope_of(user, parent, observed);
            let login = login(user, entry, &mut scope, &mut taken, &mut revision.user_secrets);
            revision.wanted.append(&mut scope.wanted);
            logins.push((entry, *user, login));
        }

        let write = |allows_changes: bool| {
            let (mut text, mut has_users) = (head.to_owned(), false);
            for (entry, _, login) in &logins {
                let login =
                    login.as_deref().ok().filter(|login| allows_changes || entry.has(login));
                has_users |= login.is_some();
                entry.write(login, &mut text);
            }
            text.extend((!has_users).then_some(nobody.as_str()));
            text
        };
        // A config that we did not generate has no headings.
        let is_generated = !entries.is_empty() || base.ends_with(&nobody);
        let mut allows_changes = true;
        if is_generated && write(true) != self.text {
            // One user's huge password must not keep the others' old ones valid.
            let fitting = [true, false].into_iter().find_map(|allows| {
                allows_changes = allows;
                let text = write(allows);
                Some((self.pack(&text)?, text))
            });
            revision.parts = fitting.filter(|(_, text)| *text != self.text).map(|(parts, _)| parts);
        }
        for (entry, user, login) in logins {
            let mut scope = scope_of(user, parent, observed);
            let is_current = login.is_ok() && entry.has_routes_of(user, &mut scope);
            revision.wanted.append(&mut scope.wanted);
            let outcome = match login {
                Err(outcome) => outcome,
                Ok(login) if !allows_changes && !entry.has(&login) => {
                    locked_out("the changed logins do not fit the config's Secrets")
                }
                Ok(_) if is_current => Outcome::Applied,
                Ok(_) => continue,
            };
            revision.verdicts.push(user.verdict(outcome));
        }
        revision
    }

    /// `None` if it does not fit.
    fn pack(&self, text: &str) -> Option<Vec<Vec<u8>>> {
        let packed = gzip::pack(text.as_bytes(), Compression::default());
        let size = packed.len().div_ceil(self.parts);
        let mut parts: Vec<_> = packed.chunks(size).map(<[u8]>::to_vec).collect();
        parts.resize(self.parts, Vec::new());
        (size <= self.room).then_some(parts)
    }
}

/// The lines of a user's credentials, unless a running VMAuth would skip it for them, or vmauth might reject them.
fn login(
    user: &Child,
    entry: &Entry,
    scope: &mut Scope,
    taken: &mut BTreeSet<String>,
    secrets: &mut Vec<Secret>,
) -> Result<String, Outcome> {
    let spec = user.spec.as_ref().map_err(|faults| Outcome::Refused(faults.clone()))?;
    let Spec::User(spec) = spec else { return Err(Outcome::Unknown) };
    if user.variable.is_some() && !scope.is_trusted() {
        return Err(locked_out("it has a `%{NAME}`, which would read vmauth's environment"));
    }
    let (login, secret) = spec
        .login(&user.id, user.uid.as_deref(), scope)
        .map_err(|fault| Outcome::Refused(vec![fault]))?;
    if scope.incomplete {
        return Err(Outcome::Unknown);
    }
    let keys = compact(login.keys());
    if !entry.has_mapping(JWT, keys.get(JWT), user) {
        return Err(locked_out(
            "a change of its `jwt` is not tried while the VMAuth is paused or refused",
        ));
    }
    let filters = spec.ip_filters(scope).map_err(|fault| Outcome::Refused(vec![fault]))?;
    if filters != json!({}) && !entry.has_mapping(IP_FILTERS, Some(&filters), user) {
        return Err(locked_out(
            "its new `ip_filters` are not tried while the VMAuth is paused or refused",
        ));
    }
    let lines = match login {
        Login::Jwt(_) => String::new(),
        _ => emit(&keys, user.variables()),
    };
    if !entry.has(&lines) && (has_variable(&lines) || lines.contains("$(LISTENER_")) {
        return Err(locked_out(
            "its new login names a variable, which is not tried while the VMAuth is paused or refused",
        ));
    }
    let claims = login.claims(scope.version);
    if claims.iter().any(|claim| taken.contains(claim)) {
        return Err(locked_out("an older VMUser has the same login"));
    }
    taken.extend(claims);
    secrets.extend(secret);
    Ok(lines)
}

/// The VMAuth's policy is unknown here. Nothing that it confines can be added by a revision.
fn scope_of<'a>(user: &'a Child, parent: &'a Parent<'a>, observed: &'a Observed) -> Scope<'a> {
    Scope { files: FilePolicy::SentFromAnywhere, ..observed.scope(parent, &user.id.namespace) }
}

fn locked_out(why: &str) -> Outcome {
    Outcome::Rejected { reason: format!("it is locked out: {why}"), keeps_last: false }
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

    /// Whether it has just this mapping under `key`, or like `wanted` none.
    fn has_mapping(&self, key: &str, wanted: Option<&Value>, user: &Child) -> bool {
        let start = format!("{key}:\n");
        let mut lines = self.lines.iter().copied().skip_while(|line| *line != start);
        let first = lines.next();
        let present = first.into_iter().chain(lines.take_while(|line| line.starts_with(' ')));
        let wanted = wanted.map(|wanted| emit(&json!({key: wanted}), user.variables()));
        present.eq(wanted.unwrap_or_default().split_inclusive('\n'))
    }

    /// Whether the user asks for nothing else than this entry has, apart from its login.
    fn has_routes_of(&self, user: &Child, scope: &mut Scope) -> bool {
        let Ok(Spec::User(spec)) = &user.spec else { return false };
        spec.build(&user.id, user.uid.as_deref(), scope).is_ok_and(|built| {
            let wanted = emit(&built.entry, user.variables());
            let wanted = wanted.split_inclusive('\n').filter(|line| !is_login(line));
            wanted.eq(self.lines.iter().copied().filter(|line| !is_login(line)))
        })
    }

    /// Writes it with this login, or without one as a comment.
    fn write(&self, login: Option<&str>, out: &mut String) {
        let is_comment =
            self.text.strip_prefix(self.heading).is_some_and(|rest| rest.starts_with('#'));
        if !is_comment && login.is_some_and(|login| self.has(login)) {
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
