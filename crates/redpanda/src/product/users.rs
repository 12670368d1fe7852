//! Keeps the cluster's users as the spec and its Secret list them.

use portwarden_plan::{Halt, Owner, Snapshot, Wait, all, contents};
use portwarden_workload::Input;
use serde_json::json;

use super::journal::{Journal, digest};
use crate::{
    admin::{Admin, Answer},
    lower::accounts::{Accounts, User},
};

const PATH: &str = "security/users";

/// The users that are wanted, the operator's own first.
struct Wanted {
    users: Vec<User>,
    /// Why some may be missing. None is deleted then.
    gap: Option<String>,
}

/// Makes, changes and deletes users. One that the spec has never listed is left alone.
pub(super) fn sync(
    api: &Snapshot,
    owner: &Owner,
    admin: &Admin,
    accounts: &Accounts,
    journal: &mut Journal,
) -> Result<Result<(), Wait>, Halt> {
    let failed = |why: String| Ok(Err(Wait::new("UsersNotApplied", why)));
    let existing = admin.get::<Vec<String>>(PATH);
    let Wanted { users, gap } = wanted(api, owner, accounts, journal)?;
    let existing = match existing? {
        Ok(existing) => existing,
        Err(failure) => return failed(failure.to_string()),
    };
    let digest = |user: &User| digest(owner, &format!("{}:{}", user.mechanism, user.password));
    let is_due = |user: &&User| {
        !existing.contains(&user.name) || journal.users.get(&user.name) != Some(&digest(user))
    };
    let due: Vec<_> = users.iter().filter(is_due).collect();
    let is_dropped = |name: &&String| gap.is_none() && users.iter().all(|user| user.name != **name);
    let dropped: Vec<_> = journal.users.keys().filter(is_dropped).cloned().collect();

    let written = all(due.iter().map(|user| write(admin, user, existing.contains(&user.name))));
    let deleted = all(dropped
        .iter()
        .map(|name| admin.send("DELETE", &format!("{PATH}/{}", in_url(name)), String::new())))?;
    let mut trouble = gap;
    for (user, outcome) in due.iter().zip(written?) {
        match outcome {
            Ok(()) => _ = journal.users.insert(user.name.clone(), digest(user)),
            Err(failure) => trouble = Some(format!("user {} is not applied: {failure}", user.name)),
        }
    }
    for (name, outcome) in dropped.iter().zip(deleted) {
        match outcome {
            Ok(()) => _ = journal.users.remove(name),
            Err(failure) => trouble = Some(failure.to_string()),
        }
    }
    trouble.map_or(Ok(Ok(())), failed)
}

fn write(admin: &Admin, user: &User, exists: bool) -> Answer<()> {
    let body =
        json!({"username": user.name, "password": user.password, "algorithm": user.mechanism});
    if exists {
        return admin.send("PUT", &format!("{PATH}/{}", in_url(&user.name)), body.to_string());
    }
    admin.send("POST", PATH, body.to_string())
}

fn in_url(name: &str) -> String {
    percent_encoding::utf8_percent_encode(name, percent_encoding::NON_ALPHANUMERIC).to_string()
}

fn wanted(
    api: &Snapshot,
    owner: &Owner,
    accounts: &Accounts,
    journal: &Journal,
) -> Result<Wanted, Halt> {
    let Accounts { bootstrap, secret, mechanism, listed } = accounts;
    let password = bootstrap.password.read(api, owner.namespace());
    let kept = api.input(&Input::secret(secret).within(owner.namespace()))?;
    let own = password?.map(|password| User {
        name: bootstrap.name.clone(),
        password: String::from_utf8_lossy(&password).into_owned(),
        mechanism: bootstrap.mechanism.clone(),
    });
    let mut gap =
        own.is_none().then(|| format!("Secret {} has no password", bootstrap.password.name));
    let mut users: Vec<_> = own.into_iter().chain(listed.iter().cloned()).collect();
    match kept.as_ref().map(contents) {
        _ if !listed.is_empty() => {}
        None if journal.users.len() > 1 => {
            gap = Some(format!("Secret {secret} is gone, so its users stay as they are"));
        }
        None => {}
        Some(files) => {
            for (key, bytes) in &files.data {
                let text = String::from_utf8_lossy(bytes);
                let lines = text.trim_start_matches('\u{feff}').lines().zip(1..);
                for (line, number) in lines.filter(|(line, _)| !line.trim().is_empty()) {
                    match User::parse(line, mechanism) {
                        Some(user) => users.push(user),
                        None => {
                            gap = Some(format!(
                                "line {number} of {key} in Secret {secret} is not NAME:PASSWORD:MECHANISM"
                            ));
                        }
                    }
                }
            }
        }
    }
    // Two passwords for one name would take turns for ever.
    let mut names = std::collections::HashSet::new();
    users.retain(|user| names.insert(user.name.clone()));
    Ok(Wanted { users, gap })
}
