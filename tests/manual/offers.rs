//! The vectors for the marks of an offer to several.

use hnode_protocol::{Hash, envelope::Part, offer, thread::Act};
use serde_json::{Value, json};

fn parts(vector: &Value) -> Vec<Part> {
    let part = |it: &Value| {
        let (name, size) = (it["name"].as_str().unwrap().into(), it["size"].as_u64().unwrap());
        Part { name, size, hash: Hash::of(b"") }
    };
    vector["parts"].as_array().unwrap().iter().map(part).collect()
}

#[test]
fn each_vector_of_an_offer_has_its_outcome() {
    let all: Value = serde_json::from_str(include_str!("../../docs/vectors/offers.json")).unwrap();
    for (name, vector) in all["offers"].as_object().unwrap() {
        assert_eq!(json!(offer::among(&parts(vector))), vector["recipients"], "{name}");
    }
    for (name, vector) in all["verdicts"].as_object().unwrap() {
        let to = vector["to"].as_str().unwrap().parse().unwrap();
        let act = Act::ALL[vector["act"].as_u64().unwrap() as usize];
        assert_eq!(json!(offer::taker(to, act, &parts(vector))), vector["taker"], "{name}");
    }
    assert_eq!(parts(&all["offers"]["three"])[1], offer::Mark::Among(3).part());
}
