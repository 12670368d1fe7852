//! Who is told the name of a holder in another namespace.

use anyhow::ensure;
use portwarden_e2e::{Run, Test, eventually, text};

use super::{DENIED, agent, declaring, expect_reply, label};

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_holder_in_another_namespace_is_named_only_to_those_who_may_read_it() {
    let t = Test::start();
    let (theirs, port) = (t.second_namespace(), t.port());
    theirs.apply(&agent("secret-holder", declaring(&[port])));
    let holder = format!("DaemonSet/{}/secret-holder", theirs.name());
    t.apply(&agent("early", declaring(&[port])));
    let event = t.event("daemonset/early", "reports the conflict", |event| {
        event["reason"] == "PortConflict"
    });
    let message = text(&event["message"]);
    assert!(
        message.contains("another namespace") && !message.contains("secret-holder"),
        "{message}"
    );
    t.delete("daemonset/early");

    label(&t, "enforce");
    let clashing = agent("mine", declaring(&[port]));
    expect_reply(&t, &clashing, false, &[DENIED, &holder]);

    let rights = ["--verb=create", "--resource=daemonsets"];
    t.kubectl(["create", "role", "deploy"]).args(rights).read();
    t.kubectl([
        "create",
        "rolebinding",
        "deploy",
        "--role=deploy",
        "--user=tenant",
        "--user=auditor",
    ])
    .read();
    theirs.kubectl(["create", "role", "audit", "--verb=get", "--resource=daemonsets"]).read();
    theirs.kubectl(["create", "rolebinding", "audit", "--role=audit", "--user=auditor"]).read();
    let denial = |user: &str, words: &str| {
        eventually(&format!("{user} is told of {words}"), || {
            let mut create =
                t.kubectl(["create", "--dry-run=server", "--filename=-", "--as", user]);
            let reply = format!("{:?}", create.input(&clashing).try_read());
            ensure!(reply.contains(DENIED) && reply.contains(words), "{reply}");
            Ok(reply)
        })
    };
    denial("auditor", &holder);
    let reply = denial("tenant", "another namespace");
    assert!(!reply.contains("secret-holder") && !reply.contains(theirs.name()), "{reply}");
}
