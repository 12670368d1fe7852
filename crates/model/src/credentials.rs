//! Recognises credentials in flags, variables, headers and URLs.
//!
//! Each part that is found is a slice of the text that was searched. It may be a mere reference, such as `$(TOKEN)`.

use std::ops::Range;

/// The endings of names whose whole value is secret, in lower case and without punctuation.
const SECRET_NAMES: [&str; 13] = [
    "password",
    "passwd",
    "token",
    "authkey",
    "apikey",
    "accesskey",
    "secretkey",
    "licensekey",
    "license",
    "clientsecret",
    "cookiesecret",
    "endpointparams",
    "authorization",
];
/// Words in the names of secret query parameters.
const SECRET_PARAMETERS: [&str; 7] =
    ["token", "key", "secret", "pass", "auth", "sig", "credential"];
/// Words in the names of headers that only route or describe a request. Any other header counts as secret.
const PUBLIC_HEADERS: [&str; 11] = [
    "orgid",
    "tenant",
    "accountid",
    "projectid",
    "accept",
    "content",
    "useragent",
    "host",
    "cluster",
    "version",
    "cachecontrol",
];
const AUTHORIZATION_SCHEMES: [&str; 4] = ["Bearer", "Basic", "Token", "ApiKey"];
const QUOTES: [char; 2] = ['"', '\''];
/// A path segment this long, of digits and letters of both cases, is taken for a token.
const SHORTEST_TOKEN: usize = 24;

/// Where the value of the flag or variable `name` holds credentials, in order.
pub fn in_setting(name: &str, value: &str) -> Vec<Range<usize>> {
    let name = name.to_ascii_lowercase();
    let is_source = ["file://", "http://", "https://"].iter().any(|start| value.starts_with(start));
    let last_word = name.rsplit(['.', '_', '-']).next().unwrap_or_default();
    let parts = if is_secret_name(&name) && !is_source && !is_boolean(value) {
        vec![value]
    } else if matches!(last_word, "header" | "headers") && value.contains(':') {
        in_headers(value)
    } else {
        in_text(value)
    };
    ranges(value, parts)
}

/// Whether a line of YAML or JSON shows a credential.
pub fn is_on_line(line: &str) -> bool {
    let is_literal = |value: &str| {
        let value = value.trim_start_matches([' ', '"', '\'']);
        let word = value.split([' ', '"', '\'', ',', '}']).next().unwrap_or_default();
        let is_reference = ["{", "$(", "%{", "file://"].iter().any(|start| word.starts_with(start));
        !word.is_empty() && !is_reference && !is_boolean(word)
    };
    // A variable's name and value are two fields.
    let line = line.replace(", value:", ":").replace("\",\"value\":", ":");
    let sets_a_secret = line.match_indices(':').any(|(index, _)| {
        let (before, after) = line.split_at(index);
        let name = last_name(before.trim_end_matches(QUOTES));
        let value = after.trim_start_matches(':');
        is_secret_name(name) && is_literal(value)
            || name.ends_with("headers")
                && !in_headers(value.trim_start_matches([' ', '['])).is_empty()
    });
    sets_a_secret || in_text(&line).into_iter().any(is_literal)
}

/// A message without the credentials that it quotes.
pub fn redact(mut message: String) -> String {
    for part in ranges(&message, in_text(&message)).into_iter().rev() {
        message.replace_range(part, "***");
    }
    message
}

/// Those in URLs, in `name=value`, and after `Authorization:`.
fn in_text(text: &str) -> Vec<&str> {
    let words = text.split(|c: char| c.is_whitespace() || c == '"');
    let urls = words.clone().flat_map(|word| word.split("://").skip(1)).flat_map(in_url);
    let settings = words.filter(|word| !word.contains("://")).filter_map(|word| {
        let (name, value) = word.split_once('=')?;
        (is_secret_name(name) && !is_boolean(value)).then(|| value.trim_matches(QUOTES))
    });
    let headers = text.split("uthorization:").skip(1).filter_map(|value| {
        // Without a scheme it may be a field of that name, after which a message goes on with its own words.
        Some(without_scheme(value))
            .filter(|rest| *rest != value.trim())?
            .split([' ', '"', '\''])
            .next()
    });
    urls.chain(settings).chain(headers).collect()
}

/// `url` is what follows `://`, up to the next one.
fn in_url(url: &str) -> Vec<&str> {
    let (mut parts, mut rest) = (Vec::new(), url);
    // A password that is not escaped may hold a slash, but a user's name does not.
    let login = url.rsplit_once('@').filter(|(login, _)| {
        login.split(':').next().is_some_and(|user| !user.contains(['/', '?']))
    });
    if let Some((login, address)) = login {
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        // The name is often the token, unless the password is kept elsewhere.
        parts.extend((!password.starts_with("$(") && !password.starts_with("%{")).then_some(user));
        parts.push(password);
        rest = address;
    }
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
    parts.extend(path.split(['/', ',']).skip(1).filter(|segment| looks_random(segment)));
    let parameters = query.split(['&', ',']).filter_map(|parameter| parameter.split_once('='));
    let secret = parameters.filter(|(name, _)| has_any(name, &SECRET_PARAMETERS));
    parts.extend(secret.map(|(_, value)| value.trim_end_matches(QUOTES)));
    parts
}

/// `^^` separates the headers for one server, and a comma those for the next, or goes on with a value.
fn in_headers(list: &str) -> Vec<&str> {
    let mut is_secret = false;
    let pieces = list.split("^^").flat_map(|headers| headers.split(','));
    let values = pieces.filter_map(|piece| {
        let piece = piece.trim().trim_matches(QUOTES);
        let header = piece.split_once(':').filter(|(name, _)| last_name(name) == *name);
        if let Some((name, _)) = header {
            is_secret = has_any(name, &SECRET_PARAMETERS) || !has_any(name, &PUBLIC_HEADERS);
        }
        is_secret.then(|| without_scheme(header.map_or(piece, |(_, value)| value)))
    });
    values.collect()
}

fn without_scheme(value: &str) -> &str {
    let is_scheme =
        |word: &str| AUTHORIZATION_SCHEMES.iter().any(|known| known.eq_ignore_ascii_case(word));
    match value.trim().split_once(' ') {
        Some((scheme, rest)) if is_scheme(scheme) => rest.trim(),
        _ => value.trim(),
    }
}

fn last_name(text: &str) -> &str {
    text.rsplit(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c)).next().unwrap_or(text)
}

fn letters(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

fn is_secret_name(name: &str) -> bool {
    let name = letters(name);
    SECRET_NAMES.iter().any(|ending| name.ends_with(ending))
}

fn has_any(name: &str, words: &[&str]) -> bool {
    let name = letters(name);
    words.iter().any(|word| name.contains(word))
}

fn is_boolean(value: &str) -> bool {
    matches!(value, "true" | "false")
}

fn looks_random(segment: &str) -> bool {
    let classes = [char::is_ascii_digit, char::is_ascii_lowercase, char::is_ascii_uppercase];
    segment.len() >= SHORTEST_TOKEN
        && classes.iter().all(|is_of_class| segment.chars().any(|c| is_of_class(&c)))
}

/// Where `parts` stand in `text`. Those that overlap become one.
fn ranges(text: &str, mut parts: Vec<&str>) -> Vec<Range<usize>> {
    parts.retain(|part| !part.is_empty());
    parts.sort_by_key(|part| part.as_ptr());
    let mut ranges: Vec<Range<usize>> = Vec::new();
    for part in parts {
        let start = part.as_ptr().addr() - text.as_ptr().addr();
        let end = start + part.len();
        match ranges.last_mut() {
            Some(last) if start <= last.end => last.end = last.end.max(end),
            _ => ranges.push(start..end),
        }
    }
    ranges
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_secret_parts_of_a_setting_are_found_and_no_others() {
        for (name, value, expected) in [
            ("httpAuth.password", "a b,c", &["a b,c"][..]),
            ("httpAuth_password", "file:///etc/password", &[]),
            ("search.resetCacheAuthKey", "https://me:pw@vault/key", &["me", "pw"]),
            ("license", "abc", &["abc"]),
            ("licenseFile", "/etc/license", &[]),
            (
                "remoteWrite.url",
                "http://a:80/w,https://me:p/w@b/w?x=1&api_key=k,http://c",
                &["me", "p/w", "k"],
            ),
            ("remoteWrite.url", "https://me:$(PASSWORD)@b/c?d=e", &["$(PASSWORD)"]),
            (
                "remoteWrite.url",
                "http://a/b@c,http://d/ws-0f8fad5b-d9cb-469f-a165-70867728950e",
                &[],
            ),
            (
                "remoteWrite.url",
                "https://a/v1/ZaVnC4dhaV3x9Kq2LmP0sTu7Ww==",
                &["ZaVnC4dhaV3x9Kq2LmP0sTu7Ww=="],
            ),
            ("HTTPS_PROXY", "socks5://token@proxy:1080", &["token"]),
            (
                "remoteWrite.headers",
                r#"X-Scope-OrgID: 1^^Authorization: Bearer t,"Cookie: a,b""#,
                &["t", "a", "b"],
            ),
            ("pushmetrics.header", "X-Tenant-Key:k", &["k"]),
            ("http.header.csp", "default-src: self", &[]),
            ("", "run --token=t --verbose=true", &["t"]),
        ] {
            let parts = in_setting(name, value).into_iter().map(|part| value.get(part).unwrap());
            assert_eq!(parts.collect::<Vec<_>>(), expected, "{name}={value}");
        }
    }

    #[test]
    fn a_message_keeps_all_but_its_credentials() {
        for (message, expected) in [
            (
                r#"bad "http://me:pw@a/b?authKey=k&c=d""#,
                r#"bad "http://***:***@a/b?authKey=***&c=d""#,
            ),
            ("denied: -httpAuth.password=pw is weak", "denied: -httpAuth.password=*** is weak"),
            (r#"["Authorization: Bearer t"]"#, r#"["Authorization: Bearer ***"]"#),
            ("spec.authorization: must be a mapping", "spec.authorization: must be a mapping"),
        ] {
            assert_eq!(redact(message.to_owned()), expected);
        }
    }

    #[test]
    fn a_line_that_only_refers_to_a_credential_shows_none() {
        for (line, shows) in [
            ("extraArgs: {httpListenAddr: ':1', httpAuth.password: pw}", true),
            (r#"{"bearerToken":"t"}"#, true),
            ("env: [{name: API_TOKEN, value: t}]", true),
            ("args: [--port=1, --client-secret=s]", true),
            ("headers: ['X-Custom: t']", true),
            ("- url: http://me:pw@127.0.0.1:8428", true),
            ("password: {name: s, key: password}", false),
            ("args: [--password=$(PASSWORD)]", false),
            ("automountServiceAccountToken: false", false),
        ] {
            assert_eq!(is_on_line(line), shows, "{line}");
        }
    }
}
