//! Recognises credentials in flags, variables, headers and URLs.
//!
//! Each part that is found is a slice of the text that was searched. It may be a mere reference, such as `$(TOKEN)`.

use std::ops::Range;

use crate::words::{contains_any, last_word, normalize};

/// The endings of names whose whole value is secret, in lower case and without punctuation.
const SECRET_NAMES: [&str; 21] = [
    "password",
    "passphrase",
    "passwd",
    "token",
    "authkey",
    "apikey",
    "accesskey",
    "secretkey",
    "accountkey",
    "accountconnectionstring",
    "licensekey",
    "license",
    "clientsecret",
    "cookiesecret",
    "apisecret",
    "appsecret",
    "jwtsecret",
    "sessionsecret",
    "webhooksecret",
    "endpointparams",
    "authorization",
];
/// Endings that count only as a word of their own, as in `DB_PASS` and unlike in `bypass`.
const SECRET_WORDS: [&str; 3] = ["pass", "pwd", "jwt"];
/// Words in the names of secret query parameters.
const SECRET_PARAMETERS: [&str; 11] = [
    "token",
    "key",
    "secret",
    "pass",
    "pwd",
    "auth",
    "sig",
    "credential",
    "jwt",
    "assertion",
    "cookie",
];
/// The password in the Influx protocol, and an Azure function's key. With a short number they are a page and a status.
const AMBIGUOUS_PARAMETERS: [&str; 2] = ["p", "code"];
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
/// The first words of flags that take no value, such as `--no-password`.
const SWITCHES: [&str; 8] = ["no", "ask", "use", "skip", "with", "enable", "disable", "require"];
/// With these flags curl and its like take `user:password`.
const LOGIN_FLAGS: [&str; 4] = ["u", "U", "user", "proxy-user"];
const AUTHORIZATION_SCHEMES: [&str; 4] = ["Bearer", "Basic", "Token", "ApiKey"];
const QUOTES: [char; 2] = ['"', '\''];
/// A path segment this long, of digits and letters of both cases, is taken for a token.
const SHORTEST_TOKEN: usize = 24;
/// So is one of this many hexadecimal digits or more, unless it is as long as the name of a Git commit.
const SHORTEST_HEX_TOKEN: usize = 32;
const COMMIT_LENGTH: usize = 40;

/// Where the value of the flag or variable `name` holds credentials, in order.
pub fn in_setting(name: &str, value: &str) -> Vec<Range<usize>> {
    let is_source = ["file://", "http://", "https://"].iter().any(|start| value.starts_with(start));

    let parts = if is_secret_name(name) && !is_source && !is_boolean(value) {
        vec![value]
    } else if matches!(last_word(name).to_ascii_lowercase().as_str(), "header" | "headers") {
        Some(in_headers(value)).filter(|parts| !parts.is_empty()).unwrap_or_else(|| in_text(value))
    } else {
        [in_text(value), in_script(value)].concat()
    };
    ranges(value, parts)
}

/// Where `argument` holds credentials, given the argument before it.
pub fn in_argument(previous: &str, argument: &str) -> Vec<Range<usize>> {
    let own = in_setting("", argument).into_iter().filter_map(|part| argument.get(part));
    ranges(argument, own.chain(after_flag(previous, argument)).collect())
}

/// Whether the name of a query parameter or a header says that `value` is a credential.
pub fn is_parameter(name: &str, value: &str) -> bool {
    let is_short_number = value.len() <= 3 && value.bytes().all(|byte| byte.is_ascii_digit());
    has_any(name, &SECRET_PARAMETERS) || AMBIGUOUS_PARAMETERS.contains(&name) && !is_short_number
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
    // A relabeling step, or a target's labels.
    let sets_a_parameter = line.split("__param_").skip(1).any(|rest| {
        let name = rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next();
        name.is_some_and(|name| is_parameter(name, rest))
    });
    let arguments = line.replace([',', '[', ']'], " ");
    sets_a_secret
        || sets_a_parameter
        || in_text(&line).into_iter().chain(in_script(&arguments)).any(is_literal)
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
    let settings = words.filter(|word| !word.contains("://")).flat_map(in_word);
    let headers = text.split("uthorization:").skip(1).filter_map(|value| {
        // Without a scheme it may be a field of that name, after which a message goes on with its own words.
        Some(without_scheme(value))
            .filter(|rest| *rest != value.trim())?
            .split([' ', '"', '\''])
            .next()
    });
    urls.chain(settings).chain(headers).collect()
}

/// `word` may be `name=value`, a list of those, a DSN, or a URL without a scheme.
fn in_word(word: &str) -> Vec<&str> {
    let (start, query) = word.split_once('?').unwrap_or((word, ""));
    let setting = start.match_indices('=').find_map(|(index, _)| {
        let (name, value) = (word.get(..index)?, word.get(index + 1..)?);
        let is_secret = is_secret_name(last_name(name.trim_end_matches(QUOTES)));
        (is_secret && !is_boolean(value)).then(|| value.trim_matches(QUOTES))
    });
    setting
        .into_iter()
        .chain(bare_login(word).into_iter().flatten())
        .chain(in_query(query))
        .collect()
}

/// The user and password of `user:password@host`.
fn bare_login(word: &str) -> Option<[&str; 2]> {
    let (login, address) = word.rsplit_once('@')?;
    let (before, password) = login.split_once(':')?;
    let user = last_name(before);
    let is_image = ["sha256:", "sha512:"].iter().any(|digest| address.starts_with(digest));
    let is_login =
        !is_image && !address.is_empty() && user != "mailto" && !before.ends_with(QUOTES);
    is_login.then(|| secret_login(user, password))
}

/// The name is often the token, unless the password is kept elsewhere.
fn secret_login<'a>(user: &'a str, password: &'a str) -> [&'a str; 2] {
    let is_elsewhere = password.starts_with("$(") || password.starts_with("%{");
    [if is_elsewhere { "" } else { user }, password]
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
        parts.extend(secret_login(user, password));
        rest = address;
    }
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
    parts.extend(path.split(['/', ',']).skip(1).filter(|segment| looks_random(segment)));
    parts.extend(in_query(query));
    parts
}

fn in_query(query: &str) -> impl Iterator<Item = &str> {
    let parameters = query.split(['&', ',']).filter_map(|parameter| parameter.split_once('='));
    let parameters = parameters.map(|(name, value)| (name, value.trim_end_matches(QUOTES)));
    parameters.filter(|(name, value)| is_parameter(name, value)).map(|(_, value)| value)
}

/// `^^` separates the headers for one server, and a comma those for the next, or goes on with a value.
fn in_headers(list: &str) -> Vec<&str> {
    let mut is_secret = false;
    let pieces = list.split("^^").flat_map(|headers| headers.split(','));
    let values = pieces.filter_map(|piece| {
        let piece = piece.trim().trim_matches(QUOTES);
        let header = piece.split_once(':').filter(|(name, _)| last_name(name) == *name);
        // A header that lacks its colon is just as secret.
        let header = header.or_else(|| {
            let is_revealing = |name| has_any(name, &SECRET_PARAMETERS) || is_scheme(name);
            piece.split_once([' ', '=']).filter(|(name, _)| !is_secret && is_revealing(name))
        });
        if let Some((name, _)) = header {
            is_secret = has_any(name, &SECRET_PARAMETERS) || !has_any(name, &PUBLIC_HEADERS);
        }
        is_secret.then(|| without_scheme(header.map_or(piece, |(_, value)| value)))
    });
    values.collect()
}

/// Those that follow their flag in a script, as in `--password X`, except what the shell expands.
fn in_script(script: &str) -> Vec<&str> {
    let is_for_the_kubelet =
        |part: &str| part.starts_with("$(") && part.ends_with(')') && !part.contains(' ');
    let words = shell_words(script);
    let pairs = words.iter().zip(words.iter().skip(1));
    let parts = pairs.flat_map(|(flag, value)| after_flag(flag, value));
    let parts = parts.filter(|part| !part.starts_with(['$', '`']) || is_for_the_kubelet(part));
    // A quoted word may be a script in turn, as after `sh -c`.
    let quoted = words.iter().copied().filter(|word| word.contains(char::is_whitespace));
    parts.chain(quoted.flat_map(in_script)).collect()
}

fn after_flag<'a>(flag: &str, value: &'a str) -> Vec<&'a str> {
    let name = flag.trim_start_matches('-');
    let is_switch = name.split_once('-').is_some_and(|(first, _)| SWITCHES.contains(&first));
    if name == flag || name.contains(['=', ' ']) || is_switch || value.starts_with('-') {
        return Vec::new();
    }
    match name {
        "H" | "header" | "headers" => in_headers(value),
        _ if LOGIN_FLAGS.contains(&name) => {
            // Neither `UID:GID` nor a URL is a login.
            let login = value.split_once(':').filter(|(user, password)| {
                let is_numeric = [user, password].iter().all(|id| id.parse::<u32>().is_ok());
                !is_numeric && !password.starts_with("//")
            });
            login.map(|(_, password)| password).into_iter().collect()
        }
        _ if is_secret_name(name) && !is_boolean(value) && !value.starts_with("file://") => {
            vec![value]
        }
        _ => Vec::new(),
    }
}

/// Splits at spaces. A word that starts with a quote is what stands inside the quotes.
fn shell_words(mut text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    loop {
        text = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\\');
        if text.is_empty() {
            return words;
        }
        let quoted = QUOTES.iter().find_map(|quote| text.strip_prefix(*quote)?.split_once(*quote));
        let (word, rest) =
            quoted.or_else(|| text.split_once(char::is_whitespace)).unwrap_or((text, ""));
        words.push(word);
        text = rest;
    }
}

fn is_scheme(word: &str) -> bool {
    AUTHORIZATION_SCHEMES.iter().any(|known| known.eq_ignore_ascii_case(word))
}

fn without_scheme(value: &str) -> &str {
    match value.trim().split_once(' ') {
        Some((scheme, rest)) if is_scheme(scheme) => rest.trim(),
        _ => value.trim(),
    }
}

fn last_name(text: &str) -> &str {
    text.rsplit(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c)).next().unwrap_or(text)
}

fn is_secret_name(name: &str) -> bool {
    let last_word = last_word(name);
    let last_camel_word =
        last_word.rfind(char::is_uppercase).and_then(|start| last_word.get(start..));
    let is_secret_word = |word: &str| SECRET_WORDS.contains(&normalize(word).as_str());
    let all = normalize(name);
    SECRET_NAMES.iter().any(|ending| all.ends_with(ending))
        // `PWD` is the working directory.
        || name != "PWD" && (is_secret_word(last_word) || last_camel_word.is_some_and(is_secret_word))
}

fn has_any(name: &str, words: &[&str]) -> bool {
    contains_any(&normalize(name), words)
}

fn is_boolean(value: &str) -> bool {
    matches!(value, "true" | "false")
}

fn looks_random(segment: &str) -> bool {
    let classes = [char::is_ascii_digit, char::is_ascii_lowercase, char::is_ascii_uppercase];
    let is_mixed = classes.iter().all(|is_of_class| segment.chars().any(|c| is_of_class(&c)));
    let is_hex = segment.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_mixed && segment.len() >= SHORTEST_TOKEN
        || is_hex && segment.len() >= SHORTEST_HEX_TOKEN && segment.len() != COMMIT_LENGTH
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
            ("url", "https://a/w?u=me&p=x&jwt=y&pwd=z&code=200", &["x", "y", "z"]),
            ("url", "a/w?db=b&token=t&c=d", &["t"]),
            (
                "url",
                "http://a/0123456789abcdef0123456789abcdef/w",
                &["0123456789abcdef0123456789abcdef"],
            ),
            ("url", "http://a/0123456789abcdef0123456789abcdef01234567/w?p=2", &[]),
            ("HTTPS_PROXY", "me:pw@proxy:3128", &["me", "pw"]),
            ("", "run --dsn=me:p@w@tcp(db:3306)/x", &["me", "p@w"]),
            ("DSN", "Server=a;Pwd=pw", &["pw"]),
            ("", "nginx:1@sha256:0a mailto:me@a git@a:b", &[]),
            ("DB_PASS", "pw", &["pw"]),
            ("redis.pass", "pw", &["pw"]),
            ("dbPass", "pw", &["pw"]),
            ("CACHE_BYPASS", "all", &[]),
            ("PWD", "/srv", &[]),
            ("remoteWrite.headers", "Accept: a, b^^Authorization Bearer t", &["t"]),
            ("auth-header", "X-Auth-User", &[]),
            ("", "curl -u me:pw -H 'X-Api-Key: k' --token 'a b' http://a", &["pw", "k", "a b"]),
            ("", r#"run -u 1000:1000 --token "$T" --password $(cat /p) --no-password db"#, &[]),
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
            ("args: [--password, pw]", true),
            (r#"command: [sh, -c, "curl -u me:pw a"]"#, true),
            ("- url: me:pw@a/write", true),
            ("relabelings: [{targetLabel: __param_token, replacement: t}]", true),
            ("relabelings: [{targetLabel: __param_target, replacement: t}]", false),
            ("args: [--password, $(PASSWORD)]", false),
            ("image: nginx:1@sha256:0a", false),
            ("password: {name: s, key: password}", false),
            ("args: [--password=$(PASSWORD)]", false),
            ("automountServiceAccountToken: false", false),
        ] {
            assert_eq!(is_on_line(line), shows, "{line}");
        }
    }
}
