//! The kinds of service discovery, and the keys of each.

use self::Shape::{
    Address, Choice, Files, Flag, IfTrue, Labels, List, Mapping, Number, Secret, Text, TextOrList,
};

/// One kind of service discovery.
pub(super) struct Source {
    /// The field that lists its entries.
    pub field: &'static str,
    /// The key of that list in a job.
    pub key: &'static str,
    /// The fields of a [`Connection`](super::Connection) that vmagent has for it.
    pub connection: &'static [&'static str],
    pub needed: &'static [&'static str],
    pub keys: Keys,
}

/// Fields by name. vmagent's key is the name in snake case, without a final `Ref`.
pub(super) type Keys = &'static [(&'static str, Shape)];

/// What a field holds.
pub(super) enum Shape {
    Text,
    TextOrList,
    Number,
    Flag,
    /// A flag that is written only if true, as older releases do not know it.
    IfTrue,
    Labels,
    /// One of these words, whatever its case and underscores.
    Choice(&'static [&'static str]),
    /// A Secret key, whose value vmagent takes only inline.
    Secret,
    /// A server, which may be a Unix socket.
    Address,
    /// A pattern for files in the agent's container.
    Files,
    List(&'static Shape),
    Mapping(Keys),
}

const TEXTS: Shape = List(&Text);
const FILTERS: Shape = List(&Mapping(&[("name", Text), ("values", TEXTS)]));
const SCHEME: Shape = Choice(&["http", "https"]);
const KUBERNETES_ROLE: Shape =
    Choice(&["node", "pod", "service", "endpoints", "endpointslice", "endpointslices", "ingress"]);

const TLS: &[&str] = &["tlsConfig"];
const HTTP: &[&str] = &[
    "authorization",
    "basicAuth",
    "followRedirects",
    "oauth2",
    "proxyURL",
    "tlsConfig",
    "proxy_client_config",
];
const HTTP_WITHOUT_PROXY_LOGIN: &[&str] = HTTP.split_at(HTTP.len() - 1).0;

const fn source(
    (field, key): (&'static str, &'static str),
    connection: &'static [&'static str],
    needed: &'static [&'static str],
    keys: Keys,
) -> Source {
    Source { field, key, connection, needed, keys }
}

#[rustfmt::skip]
pub(super) static SOURCES: [Source; 23] = [
    source(("staticConfigs", "static_configs"), &[], &[], &[("targets", TEXTS), ("labels", Labels)]),
    source(("fileSDConfigs", "file_sd_configs"), &[], &["files"], &[("files", List(&Files))]),
    source(("httpSDConfigs", "http_sd_configs"), HTTP, &["url"], &[("url", Address)]),
    source(("dnsSDConfigs", "dns_sd_configs"), &[], &["names"], &[
        ("names", TEXTS), ("type", Choice(&["SRV", "A", "AAAA", "MX"])), ("port", Number),
    ]),
    source(("kubernetesSDConfigs", "kubernetes_sd_configs"), HTTP_WITHOUT_PROXY_LOGIN, &["role"], &[
        ("apiServer", Address),
        ("role", KUBERNETES_ROLE),
        ("namespaces", Mapping(&[("names", TEXTS), ("ownNamespace", IfTrue)])),
        ("attach_metadata", Mapping(&[("node", IfTrue), ("namespace", IfTrue)])),
        ("selectors", List(&Mapping(&[("role", KUBERNETES_ROLE), ("label", Text), ("field", Text)]))),
    ]),
    source(("azureSDConfigs", "azure_sd_configs"), HTTP, &["subscriptionID"], &[
        ("environment", Text), ("authenticationMethod", Choice(&["OAuth", "ManagedIdentity"])),
        ("subscriptionID", Text), ("tenantID", Text), ("clientID", Text), ("clientSecret", Secret),
        ("resourceGroup", Text), ("port", Number),
    ]),
    source(("consulSDConfigs", "consul_sd_configs"), HTTP, &[], &[
        ("server", Address), ("tokenRef", Secret), ("datacenter", Text), ("namespace", Text), ("partition", Text),
        ("scheme", SCHEME), ("services", TEXTS), ("tags", TEXTS), ("tagSeparator", Text), ("nodeMeta", Labels),
        ("allowStale", Flag), ("filter", Text),
    ]),
    source(("consulAgentSDConfigs", "consulagent_sd_configs"), HTTP, &[], &[
        ("server", Address), ("tokenRef", Secret), ("datacenter", Text), ("namespace", Text), ("scheme", SCHEME),
        ("services", TEXTS), ("tagSeparator", Text), ("filter", Text),
    ]),
    source(("digitalOceanSDConfigs", "digitalocean_sd_configs"), HTTP, &[], &[("server", Address), ("port", Number)]),
    source(("dockerSDConfigs", "docker_sd_configs"), HTTP, &[], &[
        ("host", Address), ("port", Number), ("filters", FILTERS), ("hostNetworkingHost", Text),
        ("matchFirstNetwork", Flag),
    ]),
    source(("dockerSwarmSDConfigs", "dockerswarm_sd_configs"), HTTP, &["role"], &[
        ("host", Address), ("role", Choice(&["services", "tasks", "nodes"])), ("port", Number), ("filters", FILTERS),
    ]),
    source(("ec2SDConfigs", "ec2_sd_configs"), &[], &[], &[
        ("region", Text), ("accessKey", Secret), ("secretKey", Secret), ("roleARN", Text), ("port", Number),
        ("filters", FILTERS),
    ]),
    source(("eurekaSDConfigs", "eureka_sd_configs"), HTTP, &[], &[("server", Address)]),
    source(("gceSDConfigs", "gce_sd_configs"), &[], &[], &[
        ("project", Text), ("zone", TextOrList), ("filter", Text), ("port", Number), ("tagSeparator", Text),
    ]),
    source(("hetznerSDConfigs", "hetzner_sd_configs"), HTTP, &["role"], &[
        ("role", Choice(&["hcloud", "robot"])), ("port", Number),
    ]),
    source(("kumaSDConfigs", "kuma_sd_configs"), HTTP, &["server"], &[("server", Address), ("clientID", Text)]),
    source(("marathonSDConfigs", "marathon_sd_configs"), HTTP, &["servers"], &[("servers", List(&Address))]),
    source(("nomadSDConfigs", "nomad_sd_configs"), HTTP, &[], &[
        ("server", Address), ("namespace", Text), ("region", Text), ("tagSeparator", Text), ("allowStale", Flag),
    ]),
    source(("openstackSDConfigs", "openstack_sd_configs"), TLS, &["role"], &[
        ("role", Choice(&["instance", "hypervisor"])), ("region", Text), ("identityEndpoint", Address),
        ("username", Text), ("userid", Text), ("password", Secret), ("domainName", Text), ("domainID", Text),
        ("projectName", Text), ("projectID", Text), ("applicationCredentialName", Text),
        ("applicationCredentialId", Text), ("applicationCredentialSecret", Secret), ("allTenants", Flag),
        ("port", Number), ("availability", Choice(&["public", "admin", "internal"])),
    ]),
    source(("ovhcloudSDConfigs", "ovhcloud_sd_configs"), HTTP, &[], &[
        ("endpoint", Text), ("applicationKey", Text), ("applicationSecret", Secret), ("consumerKey", Secret),
        ("service", Choice(&["vps", "dedicated_server"])),
    ]),
    source(("puppetDBSDConfigs", "puppetdb_sd_configs"), HTTP, &["url", "query"], &[
        ("url", Address), ("query", Text), ("includeParameters", Flag), ("port", Number),
    ]),
    // vmagent has no `sd` in this key.
    source(("vultrSDConfigs", "vultr_configs"), HTTP, &[], &[
        ("label", Text), ("mainIP", Text), ("region", Text), ("firewallGroupID", Text), ("hostname", Text),
        ("port", Number),
    ]),
    source(("yandexCloudSDConfigs", "yandexcloud_sd_configs"), TLS, &["service"], &[
        ("service", Text), ("yandexPassportOAuthToken", Secret), ("apiEndpoint", Address), ("folderIDs", TEXTS),
    ]),
];

/// vmagent's key for a field.
pub(super) fn key_of(field: &str) -> String {
    let (mut key, mut in_word) = (String::new(), false);
    for letter in field.trim_end_matches("Ref").chars() {
        if in_word && letter.is_ascii_uppercase() {
            key.push('_');
        }
        in_word = letter.is_ascii_lowercase();
        key.push(letter.to_ascii_lowercase());
    }
    key
}
