//! What differs between releases of the VictoriaMetrics programs. No other file compares version numbers.

use std::fmt;

/// The default image tag, which is that of [`Version::NEWEST`].
pub const DEFAULT_TAG: &str = "v1.150.0";

/// Whether a tag is that of a release, in the build that lacks the enterprise features.
pub fn is_open_source(tag: &str) -> bool {
    Version::of_tag(tag) != Version::UNKNOWN && !tag.contains("enterprise")
}

macro_rules! features {
    ($($(#[$doc:meta])* $name:ident = $minor:literal,)*) => {
        /// A field, flag or restriction that v1.79 does not have.
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum Feature { $($(#[$doc])* $name,)* }

        impl Feature {
            /// The release that introduced it.
            pub fn since(self) -> Version {
                [$(Version($minor)),*][self as usize]
            }
        }
    };
}

features! {
    // Every program.
    /// A password or key that starts with `file://` or `http://` says where to read it.
    PasswordUrls = 97,
    /// vmagent and vmauth export whether they accepted a config. vmalert always has.
    ReloadMetric = 100,
    MasksNotifierAndPushUrls = 112,
    SecretFlags = 128,

    // Scrapes and relabeling.
    NoStaleMarkers = 83,
    StreamParseWithLimits = 85,
    KeepEqualAction = 86,
    RelabelSelectorList = 92,
    KeepIfContainsAction = 96,
    MaxScrapeSize = 102,
    LabelLimit = 121,
    NamespaceMetadata = 130,
    /// The target label `__unix_socket__`.
    ScrapesSockets = 148,

    // Rules.
    GroupHeaders = 80,
    RuleDebug = 82,
    UpdateEntriesLimit = 86,
    NotifierHeaders = 91,
    KeepFiringFor = 92,
    EvalOffset = 94,
    RejectsUnknownFunctions = 94,
    EvalAlignment = 95,
    EvalDelay = 95,
    LogsQueries = 106,
    RejectsOffsetWithDelay = 113,
    GroupDebug = 117,
    /// `by ("a.b")`.
    QuotedGroupingLabels = 117,
    NegativeEvalOffset = 138,
    RejectsNameLabel = 141,

    // Templates in rules.
    TemplateAlertIdAndTimes = 81,
    TemplateFor = 86,
    /// A text without `}}` is not parsed as a template.
    TemplateNeedsBothBrackets = 108,
    TemplateType = 117,
    TemplateNow = 129,
    TemplateIsPartial = 134,
    TemplateFormatTime = 143,
    TemplateInterval = 149,

    // Users.
    /// Two users may have the same name with different passwords.
    SharedUsernames = 83,
    MaxConcurrentRequests = 88,
    ConfigCheckInterval = 90,
    DefaultUrl = 91,
    UnauthorizedUser = 91,
    /// Only in the enterprise build.
    IpFilters = 91,
    ResponseHeaders = 94,
    RetryStatusCodes = 94,
    DropPathPrefix = 95,
    BackendCa = 95,
    LoadBalancingPolicy = 96,
    HostRouting = 97,
    UserMetricLabels = 97,
    DiscoverBackendIps = 100,
    HeaderAndQueryRouting = 100,
    /// A client certificate, and a server name.
    BackendCertificate = 101,
    DumpRequestOnErrors = 107,
    /// vmauth rejects its whole config for a `{{` outside a user with a JWT.
    RejectsPlaceholders = 137,
    Jwt = 137,
    JwtIssuersAndClaims = 138,
    AccessLog = 138,
    JwtDefaultAccess = 147,
}

/// The long-term releases whose later patches have a newer feature.
const BACKPORTS: [(Feature, Version); 1] = [(Feature::QuotedGroupingLabels, Version(110))];

/// A release, by its minor number: 79 for `v1.79.5-cluster`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(u32);

impl Version {
    /// The newest release that the table covers.
    pub const NEWEST: Self = Self(150);
    /// For a tag such as `latest`, and for an object without a parent. It may have any feature.
    pub const UNKNOWN: Self = Self(u32::MAX);

    /// Known only for `v1.MINOR.PATCH`, since a config is refused on the strength of it.
    pub fn of_tag(tag: &str) -> Self {
        let minor =
            tag.trim_start_matches('v').strip_prefix("1.").and_then(|rest| rest.split('.').next());
        minor.and_then(|minor| minor.parse().ok()).map_or(Self::UNKNOWN, Self)
    }

    /// Known for any tag that starts with two numbers. This decides only which flags a program gets.
    pub fn guess(tag: &str) -> Self {
        let parts = tag.trim_start_matches('v').split(['.', '-']);
        let mut numbers = parts.map_while(|part| part.parse().ok());
        match numbers.next().zip(numbers.next()) {
            None => Self::UNKNOWN,
            Some((0, _)) => Self(0),
            Some((1, minor)) => Self(minor),
            Some(_) => Self::NEWEST,
        }
    }

    pub fn may_have(self, feature: Feature) -> bool {
        self >= feature.since() || BACKPORTS.contains(&(feature, self))
    }

    pub fn certainly_has(self, feature: Feature) -> bool {
        self != Self::UNKNOWN && self.may_have(feature)
    }

    /// Whether all its functions and template names are known here.
    pub fn is_covered(self) -> bool {
        self <= Self::NEWEST
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v1.{}", self.0)
    }
}
