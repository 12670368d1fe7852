//! A comparison that a metric in Prometheus' text format must satisfy.

use std::cmp::Ordering;

/// `series OP bound`, which every matching sample must satisfy.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Threshold {
    text: String,
    series: Series<String>,
    accepted: &'static [Ordering],
    bound: f64,
}

impl Threshold {
    const OPERATORS: [(&str, &[Ordering]); 6] = [
        ("==", &[Ordering::Equal]),
        ("!=", &[Ordering::Less, Ordering::Greater]),
        ("<=", &[Ordering::Less, Ordering::Equal]),
        (">=", &[Ordering::Greater, Ordering::Equal]),
        ("<", &[Ordering::Less]),
        (">", &[Ordering::Greater]),
    ];

    pub fn parse(text: &str) -> Option<Self> {
        let (series, rest) = Series::parse(text).filter(|_| text.len() <= 256)?;
        let (bound, accepted) = Self::OPERATORS
            .iter()
            .find_map(|(operator, accepted)| Some((rest.strip_prefix(operator)?, *accepted)))?;
        let bound = bound.trim().parse().ok().filter(|bound: &f64| bound.is_finite())?;
        Some(Self { text: text.to_owned(), series, accepted, bound })
    }

    /// Why the metrics in `exposition` do not satisfy it, unless they do.
    pub fn objection(&self, exposition: &str) -> Option<String> {
        let mut samples = exposition
            .lines()
            .filter_map(Series::<&str>::parse)
            .filter(|(series, _)| self.series.selects(series))
            .map(|(_, rest)| {
                rest.split_whitespace().next().and_then(|value| value.parse::<f64>().ok())
            })
            .peekable();
        if samples.peek().is_none() {
            return Some(format!("no sample matches `{}`", self.text));
        }
        let holds = |value: f64| {
            value.partial_cmp(&self.bound).is_some_and(|order| self.accepted.contains(&order))
        };
        (!samples.all(|value| value.is_some_and(holds)))
            .then(|| format!("`{}` does not hold", self.text))
    }
}

/// `name{label="value",...}` as Prometheus writes it. Values stay escaped, as both sides escape alike.
#[derive(Clone, Debug, PartialEq)]
struct Series<Text> {
    name: Text,
    labels: Vec<(Text, Text)>,
}

impl<'a, Text: From<&'a str>> Series<Text> {
    /// Returns the series at the start of `text`, and what follows it.
    fn parse(text: &'a str) -> Option<(Self, &'a str)> {
        let (name, mut rest) = identifier(text)?;
        let mut labels = Vec::new();
        if let Some(mut inside) = rest.strip_prefix('{') {
            rest = loop {
                if let Some(after) = inside.trim_start().strip_prefix('}') {
                    break after.trim_start();
                }
                let (label, after) = identifier(inside)?;
                let (value, after) = quoted(after.strip_prefix('=')?)?;
                labels.push((label.into(), value.into()));
                inside = after.strip_prefix(',').unwrap_or(after);
            };
        }
        Some((Self { name: name.into(), labels }, rest))
    }
}

impl Series<String> {
    fn selects(&self, sample: &Series<&str>) -> bool {
        self.name == sample.name
            && self.labels.iter().all(|(label, value)| sample.labels.contains(&(label, value)))
    }
}

fn identifier(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start();
    let end = text
        .find(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != ':')
        .unwrap_or(text.len());
    let (name, rest) = text.split_at_checked(end)?;
    (!name.is_empty()).then_some((name, rest.trim_start()))
}

fn quoted(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start().strip_prefix('"')?;
    let mut escaped = false;
    let end = text.find(|c| {
        let closes = c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        closes
    })?;
    Some((text.get(..end)?, text.get(end + 1..)?.trim_start()))
}
