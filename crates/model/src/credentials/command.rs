//! The credentials of a command line that stand apart from their flag, as in `--password X`.

use std::ops::Range;

use super::{QUOTES, in_headers, in_setting, is_boolean, is_secret_name, ranges};

/// The first words of flags that take no value, such as `--no-password`.
const SWITCHES: [&str; 8] = ["no", "ask", "use", "skip", "with", "enable", "disable", "require"];
/// With these flags curl and its like take `user:password`.
const LOGIN_FLAGS: [&str; 4] = ["u", "U", "user", "proxy-user"];

/// Where `argument` holds credentials, given the argument before it.
pub fn in_argument(previous: &str, argument: &str) -> Vec<Range<usize>> {
    let own = in_setting("", argument).into_iter().filter_map(|part| argument.get(part));
    ranges(argument, own.chain(after_flag(previous, argument)).collect())
}

/// Those in a shell's script, but for what the shell itself fills in.
pub(super) fn in_script(script: &str) -> Vec<&str> {
    let is_for_the_kubelet =
        |part: &str| part.starts_with("$(") && part.ends_with(')') && !part.contains(' ');
    let words = words(script);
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
fn words(mut text: &str) -> Vec<&str> {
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
