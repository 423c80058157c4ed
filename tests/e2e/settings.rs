//! A process that keeps running acts on the settings as they are now.

use serde_json::Value;

use crate::{
    harness::{Peer, World, eventually},
    input::dialling,
    mcp::Mcp,
};

/// Only the process that `start`s talks to the relay, so it alone can have told it.
fn tells_its_relay_of_each_change<Running>(start: impl FnOnce(&Peer) -> Running) {
    let (_relay, a, b) = World::new().pair();
    let _running = start(&b);
    for (name, listed) in [("first zed", true), ("second zed", true), ("second zed", false)] {
        b.write("node/config.toml", format!("name = {name:?}\nlisted = {listed}"));
        eventually(&format!("{name} is listed: {listed}"), || {
            let found = &a.ok(&["find", "zed"])["matches"][0]["name"];
            (found.as_str() == listed.then_some(name)).then_some(())
        });
    }
}

#[test]
fn serve_tells_its_relay_of_a_new_name_and_listing() {
    tells_its_relay_of_each_change(|peer| peer.serve(&[]));
}

#[test]
fn the_page_tells_its_relay_of_a_new_name_and_listing() {
    tells_its_relay_of_each_change(|peer| peer.start(&["ui"]));
}

#[test]
fn the_mcp_server_tells_its_relay_of_a_new_name_and_listing() {
    tells_its_relay_of_each_change(|peer| Mcp::new(peer, Value::Null));
}

#[test]
fn a_server_never_signs_a_card_with_the_name_that_it_started_with() {
    let (a, b, _server) = dialling(&World::new(), "name = \"old\"", &[]);
    b.ok(&["init", "--name", "new"]);
    let id = a.send("b", "Go on");
    assert_eq!(a.ok(&["status", &id])["peer"]["claims"], "new");
}

#[test]
fn a_server_keeps_to_new_limits_on_calls() {
    let responder = hnode_core::os::SHELL.pick("read it; sleep $it", "sleep");
    let (a, b, _server) = dialling(&World::new(), "", &["--respond-with", responder]);
    a.ok(&["input", "b", "0"]);
    b.write("node/config.toml", "[live]\nseconds = 1");
    a.fails("timeout", &["input", "b", "600"]);
    b.write("node/config.toml", "[live]\ncalls_per_minute = 1");
    // The calls before may have used the minute up already.
    a.run(&["input", "b", "0"]);
    a.fails("slow_down", &["input", "b", "0"]);
}

#[test]
fn a_server_goes_on_through_a_mistake_in_the_settings() {
    let (a, b, _server) = dialling(&World::new(), "name = \"b\"", &["--respond-with", "cat"]);
    a.send("b", "Before");
    b.write("node/config.toml", "nmae = \"c\"");
    let status = a.ok(&["status", &a.send("b", "Meanwhile")]);
    assert_eq!([&status["delivery"], &status["peer"]["claims"]], ["delivered", "b"]);
    assert_eq!(a.ok(&["input", "b", "there?"])["text"], "there?");
}
