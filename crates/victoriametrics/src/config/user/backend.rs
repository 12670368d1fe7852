//! The URLs that a route sends to.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use portwarden_model::{ObjectRef, credentials::is_parameter};
use portwarden_workload::Fault;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::{
    Texts,
    field::{Field, Result, bail, given},
    scope::Scope,
};

/// Stands for a URL that cannot be known, in an entry that is then discarded.
pub(super) const UNKNOWN_URL: &str = "http://unknown.invalid";

const KINDS: [&str; 16] = [
    "VMAgent",
    "VMAlert",
    "VMAlertmanager",
    "VMSingle",
    "VMCluster/vminsert",
    "VMCluster/vmselect",
    "VMCluster/vmstorage",
    "VLAgent",
    "VLSingle",
    "VLCluster/vlinsert",
    "VLCluster/vlselect",
    "VLCluster/vlstorage",
    "VTSingle",
    "VTCluster/vtinsert",
    "VTCluster/vtselect",
    "VTCluster/vtstorage",
];

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Components of one kind that this operator runs.
#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Components {
    /// Such as `VMSingle` or `VMCluster/vmselect`.
    pub kind: String,
    #[serde(flatten)]
    first: Object,
    /// Further objects, which share the load.
    objects: Vec<Object>,
}

/// An object of that kind.
#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
struct Object {
    /// The object's name.
    name: String,
    /// The object's namespace. Defaults to this one.
    namespace: Option<String>,
}

/// Fixed URLs.
#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Fixed {
    /// One URL.
    url: Option<String>,
    /// Several URLs, which share the load.
    urls: Vec<String>,
}

/// A parameter of a query.
#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct QueryArg {
    /// Its name.
    name: String,
    /// Its values.
    values: Texts,
}

impl Components {
    /// `home` is the namespace of the object that names them.
    pub fn urls(&self, home: &str, scope: &mut Scope, field: &Field) -> Result<Vec<String>> {
        let Some(kind) = KINDS.into_iter().find(|kind| kind.eq_ignore_ascii_case(&self.kind))
        else {
            let help = format!("use `static`, or one of {}", KINDS.join(", "));
            bail!(field.at("kind"), "is not a kind that Portwarden runs", help);
        };
        let has_first = !self.first.name.is_empty() || self.objects.is_empty();
        let first = has_first.then(|| (&self.first, field.clone()));
        let objects = first.into_iter().chain(field.each("objects", &self.objects));
        objects.map(|(object, field)| object.url(kind, home, scope, &field)).collect()
    }
}

impl Object {
    fn url(&self, kind: &str, home: &str, scope: &mut Scope, field: &Field) -> Result<String> {
        let namespace = given(&self.namespace).unwrap_or(home);
        match scope.backends.get(&ObjectRef::new(kind, Some(namespace), &self.name)) {
            Some(url) => Ok(url.clone()),
            // Offline, it may well exist in the cluster.
            None if scope.entropy.is_none() => {
                scope.incomplete = true;
                Ok(UNKNOWN_URL.to_owned())
            }
            None => Err(Fault::missing(&field.0, format!("{kind} {namespace}/{}", self.name))),
        }
    }
}

impl Fixed {
    pub fn of(url: &str) -> Self {
        Self { url: Some(url.to_owned()), urls: Vec::new() }
    }

    pub fn urls(&self) -> impl Iterator<Item = String> {
        given(&self.url).map(str::to_owned).into_iter().chain(self.urls.iter().cloned())
    }
}

/// The parameters that a route sets. Of two with one name, the later counts.
pub(super) struct Query<'a>(BTreeMap<&'a str, &'a [String]>);

impl<'a> Query<'a> {
    pub fn new(arguments: &'a [QueryArg], route: &Field) -> Result<Self> {
        let entries = route.each("query_args", arguments).map(|(argument, field)| {
            if argument.name.is_empty() || argument.values.0.is_empty() {
                bail!(field, "lacks a name or a value", "give `name` and `values`");
            }
            Ok((argument.name.as_str(), argument.values.0.as_slice()))
        });
        entries.collect::<Result<_>>().map(Self)
    }

    fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().flat_map(|(name, values)| values.iter().map(|value| (*name, value.as_str())))
    }

    pub fn credentials(&self) -> impl Iterator<Item = String> {
        let secret = self.pairs().filter(|(name, value)| is_parameter(name, value));
        secret.map(|(_, value)| value.to_owned())
    }

    /// `url` with these parameters, in place of any that it has by their names.
    pub fn set_in(&self, url: String) -> String {
        if self.0.is_empty() {
            return url;
        }
        let (base, query) = url.split_once('?').unwrap_or((&url, ""));
        let kept = query.split('&').filter(|pair| {
            let name = pair.split_once('=').map_or(*pair, |(name, _)| name);
            !pair.is_empty() && !self.0.contains_key(&*percent_decode_str(name).decode_utf8_lossy())
        });
        let escaped = |text| utf8_percent_encode(text, ESCAPED);
        let added =
            self.pairs().map(|(name, value)| format!("{}={}", escaped(name), escaped(value)));
        let pairs: Vec<_> = kept.map(str::to_owned).chain(added).collect();
        format!("{base}?{}", pairs.join("&"))
    }
}

/// Joins the paths and the queries of a URL and a suffix.
pub(super) fn append(url: &str, suffix: Option<&str>) -> String {
    let Some(suffix) = suffix else { return url.to_owned() };
    let [(base, base_query), (path, query)] =
        [url, suffix].map(|part| part.split_once('?').unwrap_or((part, "")));
    let joined = format!("{}/{}", base.trim_end_matches('/'), path.trim_matches('/'));
    let queries: Vec<_> =
        [base_query, query].into_iter().filter(|query| !query.is_empty()).collect();
    if queries.is_empty() { joined } else { format!("{joined}?{}", queries.join("&")) }
}
