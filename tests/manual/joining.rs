//! The vectors in `docs/vectors/joining.json`: vouchers, calls about them, codes and enrol messages.
//! Each is built here from the specification's tables. `HNODE_WRITE_VECTORS=1` stores them anew.

use data_encoding::BASE32_NOPAD;
use hnode_keys::Purpose;
use hnode_protocol::{
    Hash, decode, encode,
    roster::{Code, Enrol},
    voucher::{Call, Request, Voucher},
};
use serde_json::{Value, json};

use crate::stored::{assert_stored, key};

/// The seeds of the member who invites, the newcomer, the relay and a node's transport key.
const MEMBER: u8 = 1;
const GUEST: u8 = 2;
const RELAY: u8 = 3;
const TRANSPORT: u8 = 4;

const EXPIRES: u64 = 1_767_225_600;
const NONCE: [u8; 32] = [5; 32];
const ROSTER: Hash = Hash([6; 32]);
const SECRET: [u8; 16] = [7; 16];
const HOST: &str = "relay.example:7400";

type Cases = Vec<(&'static str, &'static str, Vec<u8>)>;

fn sign(signer: u8, purpose: Purpose, body: &[u8]) -> Vec<u8> {
    key(signer).sign(purpose, body).to_bytes().into()
}

fn voucher(relay: u8, signer: u8, purpose: Purpose) -> Vec<u8> {
    let fields = encode(&(key(MEMBER).address(), [8_u8; 8], EXPIRES));
    let body = [key(relay).address().as_bytes(), &fields[..]].concat();
    [fields, sign(signer, purpose, &body)].concat()
}

fn flipped(mut bytes: Vec<u8>, at: usize) -> Vec<u8> {
    bytes[at] ^= 1;
    bytes
}

fn vouchers() -> Cases {
    let good = voucher(RELAY, MEMBER, Purpose::Voucher);
    vec![
        ("signed", "ok", good.clone()),
        ("for_another_relay", "forged", voucher(GUEST, MEMBER, Purpose::Voucher)),
        ("wrong_signer", "forged", voucher(RELAY, GUEST, Purpose::Voucher)),
        ("wrong_label", "forged", voucher(RELAY, MEMBER, Purpose::VoucherCall)),
        ("changed_id", "forged", flipped(good.clone(), 32)),
        ("changed_expiry", "forged", flipped(good.clone(), 44)),
        ("low_order_signer", "malformed", [&[0; 32], &good[32..]].concat()),
        ("cut_short", "malformed", good[..good.len() - 1].into()),
        ("trailing_byte", "malformed", [&good[..], &[0]].concat()),
    ]
}

fn judge_voucher(bytes: &[u8]) -> Result<Value, &'static str> {
    let voucher = decode::<Voucher>(bytes).ok_or("malformed")?;
    voucher.verify(key(RELAY).address()).map_err(|_| "forged")?;
    Ok(json!({ "signer": voucher.signer, "expires": voucher.expires }))
}

fn calls() -> Cases {
    let (member, evict) = (key(MEMBER).address(), encode(&(2_u8, key(GUEST).address())));
    let on = |nonce: [u8; 32], [caller, relay]: [u8; 2], purpose, request: &[u8]| {
        let body =
            [&encode(&(nonce, key(caller).address(), key(relay).address())), request].concat();
        [member.as_bytes(), request, &sign(MEMBER, purpose, &body)].concat()
    };
    let (keys, label) = ([TRANSPORT, RELAY], Purpose::VoucherCall);
    let call = |request: &[u8]| on(NONCE, keys, label, request);
    let other = [&call(&evict)[..33], member.as_bytes(), &call(&evict)[65..]].concat();
    vec![
        ("ask", "ok", call(&[0])),
        ("evict", "ok", call(&evict)),
        ("other_nonce", "forged", on([0; 32], keys, label, &evict)),
        ("other_connection", "forged", on(NONCE, [GUEST, RELAY], label, &evict)),
        ("other_relay", "forged", on(NONCE, [TRANSPORT, GUEST], label, &evict)),
        ("wrong_label", "forged", on(NONCE, keys, Purpose::RelayLogin, &evict)),
        ("evicts_another", "forged", other),
        ("unknown_request", "malformed", call(&[3])),
        ("trailing_byte", "malformed", [call(&[0]), vec![0]].concat()),
    ]
}

fn judge_call(bytes: &[u8]) -> Result<Value, &'static str> {
    let stream = (NONCE, key(TRANSPORT).address(), key(RELAY).address());
    match decode::<Call>(bytes).ok_or("malformed")?.verify(stream).map_err(|_| "forged")? {
        (from, Request::Evict(holder)) => Ok(json!({ "from": from, "evict": holder })),
        (from, _) => Ok(json!({ "from": from, "evict": null })),
    }
}

fn enrols() -> Cases {
    let entry = |signer, purpose| {
        let body = encode(&(ROSTER, key(GUEST).address(), "bo", "laptop", Some(HOST), [9_u8; 16]));
        [body.clone(), sign(signer, purpose, &body)].concat()
    };
    let good = entry(GUEST, Purpose::Entry);
    let with = |entries: Vec<Vec<u8>>| encode(&(Some(SECRET), entries));
    vec![
        ("with_a_code", "ok", with(vec![good.clone()])),
        ("following", "ok", encode(&(None::<u8>, vec![&good, &good]))),
        ("entry_signed_by_another", "forged", with(vec![entry(MEMBER, Purpose::Entry)])),
        ("entry_wrong_label", "forged", with(vec![entry(GUEST, Purpose::Roster)])),
        ("entry_for_a_changed_roster", "forged", with(vec![flipped(good.clone(), 0)])),
        ("entry_cut_short", "malformed", with(vec![good[..good.len() - 1].into()])),
        ("entry_missing", "malformed", encode(&(Some(SECRET), 2_u8, &good))),
        ("trailing_byte", "malformed", [with(vec![good]), vec![0]].concat()),
    ]
}

fn judge_enrol(bytes: &[u8]) -> Result<Value, &'static str> {
    let enrol = decode::<Enrol>(bytes).ok_or("malformed")?;
    let mut entries = Vec::new();
    for entry in &enrol.entries {
        let entry = entry.verify().map_err(|error| match error {
            hnode_protocol::roster::RosterError::Malformed => "malformed",
            _ => "forged",
        })?;
        entries.push(json!([
            entry.roster,
            entry.address,
            entry.person,
            entry.machine,
            entry.relay
        ]));
    }
    Ok(json!({ "secret": enrol.secret.map(|it| hex::encode(it.0)), "entries": entries }))
}

fn codes() -> Cases {
    let body = |kind: u8, person: &str, ticket: &[u8], teams: &[(Hash, &str, &str)]| {
        let names = encode(&(kind, ROSTER, "acme", person, "", key(MEMBER).address()));
        [&names, ticket, &encode(&(None::<&str>, EXPIRES, SECRET, teams))].concat()
    };
    let write = |prefix: &str, body: &[u8]| {
        let sum = Hash::of(&[b"hnode/1 invite\0", body].concat());
        let digits = BASE32_NOPAD.encode(&[body, &sum.0[..4]].concat()).to_lowercase();
        format!("hnode-{prefix}-{digits}").into_bytes()
    };
    let ticket = |host: &str, voucher: &[u8]| {
        [&encode(&Some((host, key(RELAY).address()))), voucher].concat()
    };
    let vouched = ticket(HOST, &[&[1], &voucher(RELAY, MEMBER, Purpose::Voucher)[..]].concat());
    let (plain, teams) = (body(0, "bo", &vouched, &[]), [(ROSTER, "shop", "ann")]);
    let good = write("team", &plain);
    let mut typo = good.clone();
    typo[40] = if typo[40] == b'a' { b'b' } else { b'a' };
    vec![
        ("team", "ok", good.clone()),
        ("in_capitals", "ok", good.to_ascii_uppercase()),
        ("no_voucher", "ok", write("team", &body(0, "bo", &ticket(HOST, &[0]), &[]))),
        ("device", "ok", write("device", &body(1, "ann", &[0], &teams))),
        ("invite_prefix", "prefix", write("invite", &plain)),
        ("typo", "malformed", typo),
        ("cut_short", "malformed", good[..good.len() - 8].into()),
        ("trailing_byte", "malformed", write("team", &[&plain[..], &[0]].concat())),
        ("team_under_the_device_prefix", "malformed", write("device", &plain)),
        ("device_under_the_team_prefix", "malformed", write("team", &body(1, "ann", &[0], &[]))),
        ("unknown_kind", "malformed", write("team", &body(2, "bo", &[0], &[]))),
        ("team_with_teams", "malformed", write("team", &body(0, "bo", &[0], &teams))),
        ("bad_name", "malformed", write("team", &body(0, "bo; rm", &[0], &[]))),
        (
            "bad_team_name",
            "malformed",
            write("device", &body(1, "ann", &[0], &[(ROSTER, "", "ann")])),
        ),
        ("bad_relay", "malformed", write("team", &body(0, "bo", &ticket("no port", &[0]), &[]))),
    ]
}

fn judge_code(text: &[u8]) -> Result<Value, &'static str> {
    let code: Code = str::from_utf8(text).unwrap().parse().map_err(|error| match error {
        hnode_protocol::invite::InviteError::Prefix => "prefix",
        _ => "malformed",
    })?;
    let ticket = code.ticket.map(|it| json!([it.host, it.key, it.voucher.map(|it| it.signer)]));
    Ok(json!({
        "kind": code.kind, "roster": code.roster, "title": code.title, "person": code.person,
        "inviter": code.inviter, "ticket": ticket, "expires": code.expires,
        "secret": hex::encode(code.secret.0), "teams": code.teams,
    }))
}

#[test]
fn every_voucher_call_enrol_and_code_has_its_stated_outcome() {
    let (relay, transport) = (key(RELAY).address(), key(TRANSPORT).address());
    let mut index =
        json!({ "relay": relay, "transport_key": transport, "nonce": hex::encode(NONCE) });
    let judges = [judge_voucher, judge_call, judge_enrol, judge_code];
    let sorts =
        [("vouchers", vouchers()), ("calls", calls()), ("enrols", enrols()), ("codes", codes())];
    for ((sort, cases), judge) in sorts.into_iter().zip(judges) {
        for (name, expect, bytes) in cases {
            let outcome = judge(&bytes);
            assert_eq!(outcome.clone().err().unwrap_or("ok"), expect, "{sort}: {name}");
            let input = if sort == "codes" {
                String::from_utf8(bytes).unwrap()
            } else {
                hex::encode(bytes)
            };
            index[sort][name] = json!({ "input": input, "expect": expect, "holds": outcome.ok() });
        }
    }
    assert_stored("joining.json", format!("{index:#}\n").as_bytes());
}
