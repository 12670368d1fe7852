//! Changes to the fields and objects of a manifest, which leave it readable.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use portwarden_manifest::Source;
use portwarden_model::SourceId;
use serde_json::{Value, json};

use crate::{
    style,
    text::{TextMutator, edge_number, number_near},
};

/// Larger documents come of aliases or repetition, and are left to the changes of text.
const MOST_PLACES: usize = 2_000;

pub(crate) struct TreeMutator {
    /// The seeds' values, by the key that they stand under.
    donors: BTreeMap<String, Vec<Value>>,
}

/// Where a value stands.
struct Place {
    pointer: String,
    /// The nearest key, with `[]` for each sequence below it.
    key: String,
}

impl TreeMutator {
    pub(crate) fn new(seeds: &[Vec<u8>]) -> Self {
        let mut donors = BTreeMap::<_, Vec<_>>::new();
        for root in seeds.iter().map(|seed| Value::Array(documents(seed))) {
            for Place { pointer, key } in places(&root) {
                donors.entry(key).or_default().extend(root.pointer(&pointer).cloned());
            }
        }
        Self { donors }
    }

    /// Absent if `parent` holds no document.
    pub(crate) fn mutate(
        &self,
        parent: &[u8],
        mate: &[u8],
        text: &TextMutator,
        rng: &mut Rng,
    ) -> Option<Vec<u8>> {
        let mut documents = documents(parent);
        if rng.u8(..4) == 0 {
            documents.extend(self::documents(mate).into_iter().filter(|_| rng.bool()));
        }
        let mut root = Value::Array(documents);
        let most = 1 << rng.u8(..4);
        for _ in 0..rng.u8(1..=most) {
            let places = Some(places(&root)).filter(|places| places.len() <= MOST_PLACES)?;
            if rng.u8(..3) == 0 {
                renumber(&mut root, &places, rng);
            } else {
                let place = rng.choice(&places)?;
                self.change(root.pointer_mut(&place.pointer)?, &place.key, text, rng);
            }
        }
        Some(style::write(root.as_array()?, rng))
    }

    fn change(&self, value: &mut Value, key: &str, text: &TextMutator, rng: &mut Rng) {
        let donor = self.donors.get(key).and_then(|donors| rng.choice(donors));
        let donor = donor.cloned().unwrap_or_default();
        match (rng.u8(..10), value, donor) {
            (0, value, _) => {
                let odd =
                    [json!(null), json!(""), json!([]), json!({}), json!(true), json!([value])];
                *value = rng.choice(odd).unwrap_or_default();
            }
            (1..6, Value::Object(fields), Value::Object(others)) => {
                fields.extend(others.into_iter().filter(|_| rng.bool()));
            }
            (6..8, Value::Object(fields), _) => fields.retain(|_, _| rng.u8(..4) > 0),
            (1..5, Value::Array(items), Value::Array(others)) => items.extend(others),
            (5..7, Value::Array(items), _) => items.extend(rng.choice(items.clone())),
            (7, Value::Array(items), _) => rng.shuffle(items),
            (1..6, Value::String(string), donor) => {
                let mate = donor.as_str().unwrap_or_default();
                let bytes = text.mutate(string.as_bytes(), mate.as_bytes(), rng);
                *string = String::from_utf8_lossy(&bytes).into_owned();
            }
            (1..6, value @ Value::Number(_), _) => {
                *value = serde_json::from_str(edge_number(rng)).unwrap_or_default();
            }
            (1..6, Value::Bool(flag), _) => *flag = !*flag,
            (_, value, donor) => *value = donor,
        }
    }
}

/// Writes one of the input's ports in place of another, which is how most of the faults that rules look for arise.
fn renumber(root: &mut Value, places: &[Place], rng: &mut Rng) -> Option<()> {
    let ports = places.iter().filter_map(|place| {
        let text = match root.pointer(&place.pointer)? {
            Value::String(text) => text.clone(),
            Value::Number(number) => number.to_string(),
            _ => return None,
        };
        let digits = number_near(text.as_bytes(), text.rfind([':', '=']).unwrap_or_default());
        let port = text.get(digits.clone())?.parse::<u16>().ok().filter(|port| *port >= 20)?;
        Some((place, digits, port))
    });
    let ports: Vec<_> = ports.collect();
    let new = rng.choice(ports.iter().map(|(.., port)| *port).collect::<BTreeSet<_>>())?;
    let (place, digits, _) = rng.choice(ports)?;
    match root.pointer_mut(&place.pointer)? {
        Value::String(text) => text.replace_range(digits, &new.to_string()),
        number => *number = new.into(),
    }
    Some(())
}

fn documents(bytes: &[u8]) -> Vec<Value> {
    let contents = Source::decode(SourceId(0), "", bytes).map(|it| it.read()).unwrap_or_default();
    let others = contents.others.iter().map(|document| document.root().to_json());
    contents.objects.iter().map(|object| object.root().to_json()).chain(others).collect()
}

fn places(root: &Value) -> Vec<Place> {
    fn visit(value: &Value, pointer: &str, key: &str, found: &mut Vec<Place>) {
        let items = value.as_array().into_iter().flatten().enumerate();
        let items = items.map(|(index, item)| (index.to_string(), format!("{key}[]"), item));
        let fields =
            value.as_object().into_iter().flatten().map(|(name, field)| {
                (name.replace('~', "~0").replace('/', "~1"), name.clone(), field)
            });
        for (step, key, child) in items.chain(fields) {
            let pointer = format!("{pointer}/{step}");
            visit(child, &pointer, &key, found);
            found.push(Place { pointer, key });
        }
    }
    let mut found = Vec::new();
    visit(root, "", "", &mut found);
    found
}
