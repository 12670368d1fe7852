//! The logins in a config that cannot be regenerated.

use std::io::Read;

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{
    Compression,
    bufread::{GzDecoder, GzEncoder},
};
use portwarden_victoriametrics::config::{Outcome, PublishedUsers};
use portwarden_workload::Input;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{ALL, Cluster, OLD, object, parse, text, users::user};

fn generated(cluster: &Cluster) -> String {
    text(&cluster.users(ALL), "config.yaml").to_owned()
}

/// `config` as it is published in three parts.
fn published(config: &str) -> PublishedUsers {
    let mut packed = Vec::new();
    GzEncoder::new(config.as_bytes(), Compression::default()).read_to_end(&mut packed).unwrap();
    let parts: Vec<_> = packed.chunks(packed.len().div_ceil(3)).map(<[u8]>::to_vec).collect();
    assert!(PublishedUsers::unpack(&parts[..2]).is_none());
    PublishedUsers::unpack(&parts).unwrap()
}

/// `None` if it stays.
fn revision(published: &PublishedUsers, cluster: &Cluster) -> Option<String> {
    let parts = published.revise(&cluster.parent(), &cluster.observed).parts?;
    assert_eq!(parts.len(), 3);
    Some(std::io::read_to_string(GzDecoder::new(parts.concat().as_slice())).unwrap())
}

fn revised(config: &str, cluster: &Cluster) -> Option<String> {
    revision(&published(config), cluster)
}

fn logins(config: &str) -> Vec<String> {
    let login = |user: &Value| {
        let keys = ["username", "password", "bearer_token"].map(|key| user[key].as_str());
        keys.into_iter().flatten().collect::<Vec<_>>().join(":")
    };
    parse(config)["users"].as_array().unwrap().iter().map(login).collect()
}

#[test]
fn a_config_less_its_deleted_users_is_the_config_of_the_others() {
    let [ada, bob, eve] =
        ["shop/ada", "shop/bob", "shop/eve"].map(|name| user(name, r#"password: "a\n# from b""#));
    let all = Cluster::with(&[ada.clone(), bob.clone(), eve.clone()]);
    let before = generated(&all);
    assert_eq!(revised(&before, &all), None);
    for rest in [vec![ada, eve], vec![bob], vec![]] {
        let rest = Cluster::with(&rest);
        assert_eq!(revised(&before, &rest), Some(generated(&rest)));
    }
}

#[test]
fn a_login_changes_and_nothing_else_does() {
    let before = generated(&Cluster::with(&[user("shop/ada", "name: Ada, password: old")]));
    let spec = "{bearerToken: '$(A)', targetRefs: [{static: {url: 'http://elsewhere.invalid'}}]}";
    let now = Cluster::with(&[object("VMUser", "shop/ada", spec), user("shop/new", "password: a")]);
    let after = revised(&before, &now).unwrap();
    let expected = Cluster::with(&[user("shop/ada", "name: Ada, bearerToken: '$(A)'")]);
    assert_eq!(parse(&after), parse(&generated(&expected)));
    assert_eq!(revised(&after, &now), None);
}

#[test]
fn a_user_is_locked_out_for_as_long_as_its_login_cannot_be_read() {
    let cluster = Cluster::with(&[user("shop/ada", "passwordRef: {name: s, key: a}")]);
    let with = |password| cluster.clone().secret("shop/s", &[("a", password)]);
    let lacking = cluster.clone().input(Input::secret, "shop/s", None);
    let shut = revised(&generated(&with("hunter2")), &lacking).unwrap();
    assert!(logins(&shut) == ["nobody"] && !shut.contains("hunter2"), "{shut}");
    assert_eq!(revised(&shut, &lacking), None);
    assert_eq!(parse(&revised(&shut, &with("new")).unwrap()), parse(&generated(&with("new"))));
}

#[test]
fn no_login_can_keep_another_from_changing() {
    let with = |ada: &str, eve: &Value| {
        let mut second = user("shop/eve", "name: Eve");
        second["spec"].as_object_mut().unwrap().extend(eve.as_object().unwrap().clone());
        Cluster::with(&[user("shop/ada", ada), second]).tag(OLD)
    };
    let before = generated(&with("password: old", &json!({"password": "old"})));
    let after = |eve| logins(&revised(&before, &with("password: new", &eve)).unwrap());
    assert_eq!(after(json!({"password": "new"})), ["ada:new", "eve:new"]);
    for bad in [json!({"username": "ada"}), json!({"password": "%{HOME}"}), json!({"password": 1})]
    {
        assert_eq!(after(bad), ["ada:new"]);
    }
    let bytes = (0_u32..100_000).flat_map(|index| Sha256::digest(index.to_be_bytes()));
    let huge = BASE64_STANDARD.encode(bytes.collect::<Vec<_>>());
    assert_eq!(after(json!({"password": huge})), ["nobody"]);
}

#[test]
fn a_config_that_we_did_not_generate_stays() {
    assert_eq!(
        revised("users:\n- username: a\n  url_prefix: http://a\n", &Cluster::with(&[])),
        None
    );
}

#[test]
fn a_new_login_that_vmauth_might_reject_is_locked_out_and_each_user_gets_a_verdict() {
    let kept = user("monitoring/kept", "password: '%{KEPT}'");
    let old = |name| user(&format!("monitoring/{name}"), "password: old");
    let before = [old("ada"), old("bob"), old("eve"), old("gone"), kept.clone()];
    let before = generated(&Cluster::with(&before));
    let now = Cluster::with(&[
        user("monitoring/ada", "password: 'a%{b}c'"),
        user("monitoring/bob", "password: new"),
        user("monitoring/eve", "password: new, headers: ['X-Waits: yes']"),
        kept,
    ]);
    assert_eq!(logins(&revised(&before, &now).unwrap()), ["bob:new", "eve:new", "kept:%{KEPT}"]);
    let verdicts = published(&before).revise(&now.parent(), &now.observed).verdicts;
    let applied: Vec<_> = verdicts
        .iter()
        .map(|verdict| (verdict.child.name.as_str(), verdict.outcome == Outcome::Applied))
        .collect();
    assert_eq!(applied, [("ada", false), ("bob", true), ("kept", true)]);
}

#[test]
fn a_config_that_is_lost_or_rejected_comes_back_without_its_deleted_users() {
    let [ada, bob] = ["shop/ada", "shop/bob"].map(|name| user(name, "password: a"));
    let all = Cluster::with(&[ada.clone(), bob]);
    let accepted = generated(&all);
    for now in [all, Cluster::with(&[ada]), Cluster::with(&[])] {
        let rejected = published(&format!("bad: true\n{accepted}")).back_to(published(&accepted));
        for config in [rejected, published(&accepted).lost(), published(&generated(&now)).lost()] {
            assert_eq!(revision(&config, &now), Some(generated(&now)));
        }
    }
}

#[test]
fn a_user_is_locked_out_for_as_long_as_its_jwt_differs() {
    let with =
        |login| Cluster::with(&[user("monitoring/ada", login), user("shop/bob", "password: a")]);
    let first = with("jwt: {oidc: {issuer: 'https://a.invalid'}}");
    let before = generated(&first);
    assert_eq!(revised(&before, &first), None);
    for other in ["jwt: {oidc: {issuer: 'https://b.invalid'}}", "password: a", "jwt: {}"] {
        let shut = revised(&before, &with(other)).unwrap();
        assert_eq!(logins(&shut), ["bob:a"]);
        assert_eq!(revised(&shut, &with(other)), None);
        assert_eq!(revised(&shut, &first).as_ref(), Some(&before));
    }
    assert_eq!(logins(&revised(&generated(&with("password: a")), &first).unwrap()), ["bob:a"]);
}

#[test]
fn a_user_is_locked_out_until_its_new_ip_filters_are_in_the_config() {
    let with = |password: &str, allowed: &str| {
        let fields = format!("password: {password}, ip_filters: {{allow_list: [{allowed}]}}");
        Cluster::with(&[user("shop/ada", &fields)])
    };
    let wide = generated(&with("a", "10.0.0.1, 10.0.0.2"));
    for before in [&wide, &generated(&with("a", ""))] {
        assert_eq!(logins(&revised(before, &with("a", "10.0.0.1")).unwrap()), ["nobody"]);
    }
    assert_eq!(revised(&wide, &with("a", "")), None);
    assert_eq!(logins(&revised(&wide, &with("b", "10.0.0.1, 10.0.0.2")).unwrap()), ["ada:b"]);
}
