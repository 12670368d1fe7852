use std::fmt;

/// The labels of an object, in two allocations however many there are.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Labels {
    /// Keys and values, alternating.
    text: Box<str>,
    /// Sorted by key.
    bounds: Box<[Bounds]>,
}

/// Where a key starts, where its value starts, and where that ends.
type Bounds = [u32; 3];

impl Labels {
    /// The value of one label.
    pub fn get(&self, key: &str) -> Option<&str> {
        let position =
            self.bounds.binary_search_by(|bounds| self.label(*bounds).0.cmp(key)).ok()?;
        self.bounds.get(position).map(|bounds| self.label(*bounds).1)
    }

    /// Every label, by key.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.bounds.iter().map(|bounds| self.label(*bounds))
    }

    fn label(&self, [key, value, end]: Bounds) -> (&str, &str) {
        let part = |from, to| self.text.get(from as usize..to as usize).unwrap_or_default();
        (part(key, value), part(value, end))
    }
}

/// Of two values for one key, the first counts.
impl<K: AsRef<str>, V: AsRef<str>> FromIterator<(K, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut pairs: Vec<_> = pairs.into_iter().collect();
        pairs.sort_by(|a, b| a.0.as_ref().cmp(b.0.as_ref()));
        pairs.dedup_by(|a, b| a.0.as_ref() == b.0.as_ref());
        let length = pairs.iter().map(|(key, value)| key.as_ref().len() + value.as_ref().len());
        let mut text = String::with_capacity(length.sum());
        let mut append = |part: &str| {
            text.push_str(part);
            // Inputs are limited far below 4 GiB.
            u32::try_from(text.len()).unwrap_or(u32::MAX)
        };
        let bounds = pairs
            .iter()
            .map(|(key, value)| [append(""), append(key.as_ref()), append(value.as_ref())])
            .collect();
        Self { text: text.into(), bounds }
    }
}

impl fmt::Debug for Labels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_keep_their_bounds() {
        let labels = Labels::from_iter([("é", ""), ("a", "bc"), ("ab", "c"), ("a", "later")]);
        assert!(labels.iter().eq([("a", "bc"), ("ab", "c"), ("é", "")]));
        assert_eq!(["ab", "é", "abc"].map(|key| labels.get(key)), [Some("c"), Some(""), None]);
        assert_ne!(Labels::from_iter([("a", "bc")]), Labels::from_iter([("ab", "c")]));
    }
}
