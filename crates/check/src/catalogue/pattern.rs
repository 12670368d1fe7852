use serde::Deserialize;

use crate::facts::Channel;

/// Names settings: `--flag`, `$VARIABLE` or `config.key`, where `*` stands for any characters.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(from = "String")]
pub(crate) struct Pattern {
    pub channel: Channel,
    pub name: String,
}

impl From<String> for Pattern {
    fn from(text: String) -> Self {
        let channel = match text.chars().next() {
            Some('-') => Channel::Flag,
            Some('$') => Channel::Variable,
            _ => Channel::File,
        };
        Self { channel, name: text.trim_start_matches(['-', '$']).to_owned() }
    }
}

impl Pattern {
    pub(crate) fn matches(&self, channel: Channel, name: &str) -> bool {
        // `-p` and `-P` differ, while longer names are often read in any case.
        let fold_case = self.channel != Channel::Variable && self.name.len() > 1;
        self.channel == channel && glob(self.name.as_bytes(), name.as_bytes(), fold_case)
    }
}

fn glob(pattern: &[u8], text: &[u8], fold_case: bool) -> bool {
    let (mut at_pattern, mut at_text, mut retry) = (0, 0, None);
    while let Some(byte) = text.get(at_text) {
        match (pattern.get(at_pattern), retry) {
            (Some(b'*'), _) => {
                at_pattern += 1;
                retry = Some((at_pattern, at_text));
            }
            (Some(wanted), _)
                if wanted == byte || (fold_case && wanted.eq_ignore_ascii_case(byte)) =>
            {
                (at_pattern, at_text) = (at_pattern + 1, at_text + 1);
            }
            (_, Some((after_star, from))) => {
                (at_pattern, at_text) = (after_star, from + 1);
                retry = Some((at_pattern, at_text));
            }
            (_, None) => return false,
        }
    }
    pattern.iter().skip(at_pattern).all(|byte| *byte == b'*')
}

/// `SETTING` holds when it is set and not false; `SETTING=VALUE` when it has that value.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(from = "String")]
pub(crate) struct Condition {
    pub setting: Pattern,
    pub value: Option<String>,
}

impl From<String> for Condition {
    fn from(text: String) -> Self {
        match text.split_once('=') {
            Some((setting, value)) => {
                Self { setting: setting.to_owned().into(), value: Some(value.to_owned()) }
            }
            None => Self { setting: text.into(), value: None },
        }
    }
}
