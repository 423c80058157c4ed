//! The vectors in `docs/vectors/rosters`. Each chain is built here from the specification's tables,
//! not by `Roster::sign`. `HNODE_WRITE_VECTORS=1` stores them anew.

use hnode_keys::{Address, Purpose};
use hnode_protocol::{
    Hash, encode,
    roster::{Roster, RosterError, Weight},
};
use serde_json::{Value, json};

use crate::stored::{assert_stored, key};

/// The seeds of the machines in [`team`]. Each pair is one person's.
const ANN: [u8; 2] = [1, 2];
const BO: [u8; 2] = [3, 4];
const CY: [u8; 2] = [5, 6];
const DI: u8 = 7;
/// Not listed.
const NEW: u8 = 9;

/// Signed links, each without its length.
#[derive(Clone, Default)]
struct Chain(Vec<Vec<u8>>);

fn at(seed: u8) -> Address {
    key(seed).address()
}

/// The entry of the machine with this seed, which is also each byte of its nonce.
fn entry(roster: Hash, seed: u8, person: &str, machine: &str) -> Vec<u8> {
    encode(&(roster, at(seed), person, machine, Some("relay.example:7400"), [seed; 16]))
}

fn signed(body: Vec<u8>, signer: u8, purpose: Purpose) -> Vec<u8> {
    [&body[..], &key(signer).sign(purpose, &body).to_bytes()].concat()
}

fn found(kind: u8, title: &str, entry: Vec<u8>) -> Vec<u8> {
    [encode(&(0_u8, kind, title)), entry].concat()
}

impl Chain {
    fn founded(kind: u8, title: &str) -> Self {
        Self::default().link(ANN[0], found(kind, title, entry(Hash([0; 32]), ANN[0], "ann", "")))
    }

    fn id(&self) -> Hash {
        Hash::of(&self.0[0])
    }

    fn bytes(&self) -> Vec<u8> {
        self.0.iter().flat_map(encode).collect()
    }

    fn with(&self, link: Vec<u8>) -> Self {
        Self([&self.0[..], &[link]].concat())
    }

    fn body(&self, signer: u8, change: Vec<u8>) -> Vec<u8> {
        let previous = self.0.last().map_or(Hash([0; 32]), |link| Hash::of(link));
        [encode(&(previous, at(signer))), change].concat()
    }

    fn link(&self, signer: u8, change: Vec<u8>) -> Self {
        self.with(signed(self.body(signer, change), signer, Purpose::Roster))
    }

    fn consent(&self, seed: u8, person: &str, machine: &str) -> Vec<u8> {
        signed(entry(self.id(), seed, person, machine), seed, Purpose::Entry)
    }

    fn list(&self, signer: u8, entry: Vec<u8>) -> Self {
        self.link(signer, encode(&(1_u8, entry)))
    }

    fn add(&self, signer: u8, seed: u8, person: &str) -> Self {
        self.list(signer, self.consent(seed, person, ""))
    }

    fn machine(&self, signer: u8, beside: u8, seed: u8, person: &str) -> Self {
        let entry = self.consent(seed, person, &format!("m{seed}"));
        self.link(signer, encode(&(2_u8, at(beside), entry)))
    }

    fn admin(&self, signer: u8, seed: u8) -> Self {
        self.link(signer, encode(&(3_u8, at(seed))))
    }

    fn remove(&self, signer: u8, seeds: &[u8]) -> Self {
        self.link(signer, encode(&(4_u8, Vec::from_iter(seeds.iter().copied().map(at)))))
    }
}

/// Two admins and a member with two machines each, and a member with one. The second admin joined last.
fn team() -> Chain {
    let people = Chain::founded(0, "acme").add(1, CY[0], "cy").add(1, DI, "di").add(1, BO[0], "bo");
    let admins = people.admin(1, BO[0]).machine(1, CY[0], CY[1], "cy");
    admins.machine(BO[0], BO[0], BO[1], "bo").machine(1, ANN[0], ANN[1], "ann")
}

fn cases() -> Vec<(&'static str, &'static str, Vec<u8>)> {
    let (one, devices, none) =
        (Chain::founded(0, "acme"), Chain::founded(1, "ann"), Chain::default());
    let (two, zero, id) = (one.add(1, 3, "bo"), Hash([0; 32]), one.id());
    let full = (2..=8).fold(devices.clone(), |chain, seed| chain.machine(1, 1, seed, "ann"));
    let (adding, bo) = (encode(&(1_u8, one.consent(3, "bo", ""))), entry(id, 3, "bo", ""));
    let consent = |entry| one.list(1, signed(entry, 3, Purpose::Entry));
    let renewed = encode(&(id, at(3), "bo", "", None::<&str>, [0_u8; 16]));
    let bad_relay = encode(&(id, at(3), "bo", "", Some("no port"), [0_u8; 16]));
    let low_order = encode(&(id, [0_u8; 32], "bo", "", None::<&str>, [0_u8; 16]));
    let named = |person: &str| one.add(1, 3, person);
    let chains = [
        ("founded", "ok", one.clone()),
        ("team", "ok", team()),
        ("eight_machines", "ok", full.clone()),
        ("longest_name", "ok", named(&"é".repeat(32))),
        ("chinese_name", "ok", named("李-4.x_")),
        ("returned", "ok", two.remove(1, &[3]).list(1, signed(renewed, 3, Purpose::Entry))),
        ("emptied", "ok", full.remove(1, &[1, 2, 3, 4, 5, 6, 7, 8])),
        ("empty", "malformed", none.clone()),
        ("no_founding", "malformed", none.list(1, one.consent(1, "ann", ""))),
        ("founded_twice", "malformed", one.link(1, found(0, "acme", entry(zero, 1, "ann", "")))),
        ("unknown_kind", "malformed", Chain::founded(2, "acme")),
        ("unknown_change", "malformed", one.link(1, encode(&(5_u8, at(1))))),
        ("link_trailing_byte", "malformed", one.link(1, [&adding[..], &[0]].concat())),
        ("entry_trailing_byte", "malformed", consent([&bo[..], &[0]].concat())),
        ("bad_relay", "malformed", consent(bad_relay)),
        ("low_order_address", "malformed", consent(low_order)),
        ("person_among_devices", "malformed", devices.add(1, 3, "bo")),
        ("removes_nobody", "malformed", two.remove(1, &[])),
        ("removes_one_twice", "ok", two.remove(1, &[3, 3])),
        (
            "removes_nine",
            "malformed",
            team().add(1, 8, "ed").add(1, 9, "flo").remove(1, &[1, 2, 3, 4, 5, 6, 7, 8, 9]),
        ),
        (
            "wrong_signer",
            "forged",
            one.with(signed(one.body(1, adding.clone()), 3, Purpose::Roster)),
        ),
        ("wrong_label", "forged", one.with(signed(one.body(1, adding), 1, Purpose::Entry))),
        ("link_left_out", "forged", one.with(two.add(1, 5, "cy").0[2].clone())),
        ("founder_left_out", "forged", none.with(two.0[1].clone())),
        (
            "founded_for_another",
            "unsigned_entry",
            none.link(1, found(0, "acme", entry(zero, 3, "bo", ""))),
        ),
        (
            "founder_names_a_roster",
            "unsigned_entry",
            none.link(1, found(0, "acme", entry(id, 1, "ann", ""))),
        ),
        (
            "entry_signed_by_the_admin",
            "unsigned_entry",
            one.list(1, signed(bo.clone(), 1, Purpose::Entry)),
        ),
        ("entry_wrong_label", "unsigned_entry", one.list(1, signed(bo, 3, Purpose::Roster))),
        ("entry_for_another_roster", "unsigned_entry", one.list(1, devices.consent(3, "bo", ""))),
        ("machine_of_another_person", "name_taken", two.machine(1, 3, 4, "ann")),
        ("entry_used_again", "used_entry", two.remove(1, &[3]).add(1, 3, "bo")),
        ("member_adds", "not_admin", two.add(3, 5, "cy")),
        ("member_promotes_itself", "not_admin", two.admin(3, 3)),
        ("stranger_signs", "not_admin", two.add(NEW, 5, "cy")),
        ("removed_admin_signs", "not_admin", two.admin(1, 3).remove(1, &[3]).add(3, 5, "cy")),
        ("junior_removes_senior", "not_senior", two.admin(1, 3).remove(3, &[1])),
        (
            "later_machine_removes_first",
            "not_senior",
            devices.machine(1, 1, 2, "ann").remove(2, &[1]),
        ),
        ("junior_gives_senior_a_machine", "not_senior", two.admin(1, 3).machine(3, 1, 2, "ann")),
        ("removes_a_stranger", "not_listed", two.remove(1, &[NEW])),
        ("listed_twice", "already", two.add(1, 3, "cy")),
        ("admin_twice", "already", one.admin(1, 1)),
        ("name_claimed_twice", "name_taken", two.add(1, 5, "bo")),
        ("name_too_long", "bad_name", named(&"é".repeat(33))),
        ("name_empty", "bad_name", named("")),
        ("name_in_capitals", "bad_name", named("Bo")),
        ("name_like_an_address", "bad_name", named("0x12")),
        ("name_like_a_flag", "bad_name", named("-bo")),
        ("name_that_turns_text", "bad_name", named("bo\u{202e}")),
        ("name_with_a_blank", "bad_name", named("bo\u{3164}")),
        ("machine_with_a_slash", "bad_name", one.list(1, one.consent(3, "bo", "a/b"))),
        ("title_with_a_space", "bad_name", Chain::founded(0, "the team")),
        ("nine_machines", "too_large", full.machine(1, 1, 9, "ann")),
    ];
    let (whole, mut changed) = (two.bytes(), two.bytes());
    changed[whole.len() - 1 - 32] ^= 1;
    let damaged = [
        ("changed_byte", "forged", changed),
        ("cut_short", "malformed", whole[..whole.len() - 1].to_vec()),
        ("trailing_byte", "malformed", [&whole[..], &[0]].concat()),
    ];
    chains
        .map(|(name, expect, chain)| (name, expect, chain.bytes()))
        .into_iter()
        .chain(damaged)
        .collect()
}

/// What a reader makes of a chain: whom it lists, or the name of its fault.
fn judge(bytes: &[u8]) -> Value {
    let fault = match Roster::read(bytes, &[]) {
        Ok(roster) => {
            let members = Vec::from_iter(roster.members().iter().map(|it| {
                let (entry, rank) = (&it.entry, (it.admin, it.joined, it.since));
                json!({ "address": entry.address, "person": entry.person, "machine": entry.machine, "rank": rank })
            }));
            let version = roster.version();
            return json!({ "expect": "ok", "id": version.roster, "number": version.number, "title": roster.title(), "members": members });
        }
        Err(RosterError::UnsignedEntry) => "unsigned_entry",
        Err(RosterError::UsedEntry) => "used_entry",
        Err(RosterError::NotAdmin) => "not_admin",
        Err(RosterError::NotSenior) => "not_senior",
        Err(RosterError::NotListed) => "not_listed",
        Err(RosterError::NameTaken) => "name_taken",
        Err(RosterError::BadName) => "bad_name",
        Err(RosterError::TooLarge) => "too_large",
        Err(other) => return json!({ "expect": format!("{other:?}").to_lowercase() }),
    };
    json!({ "expect": fault })
}

/// For each signer, the seeds of the machines about which it may make each change next in [`team`].
fn powers() -> Value {
    let (team, seeds) = (team(), [1, 2, 3, 4, 5, 6, DI, NEW]);
    let checked = team.bytes();
    let person = |seed| ["ann", "bo", "cy", "di", "ed"][usize::from(seed - 1) / 2];
    let power = |signer| {
        let may = |change: &dyn Fn(u8) -> Chain| {
            let is_valid = |seed: &u8| Roster::read(&change(*seed).bytes(), &checked).is_ok();
            Vec::from_iter(seeds.into_iter().filter(is_valid))
        };
        let powers = json!({
            "add": may(&|seed| team.add(signer, seed, "ed")),
            "add_machine": may(&|seed| team.machine(signer, seed, 10, person(seed))),
            "admin": may(&|seed| team.admin(signer, seed)),
            "remove": may(&|seed| team.remove(signer, &[seed])),
        });
        (signer.to_string(), powers)
    };
    Value::Object(seeds.map(power).into_iter().collect())
}

/// Pairs of chains that continue [`team`]: the one that is held, and the one that comes.
fn forks() -> Vec<(&'static str, &'static str, [Chain; 2])> {
    let team = team();
    let (senior, junior) = (team.add(ANN[0], NEW, "ed"), team.remove(BO[0], &[DI]));
    let promoted = team.admin(BO[0], DI).add(DI, NEW, "ed");
    // Whoever is listed after the chains part has no rank, even as the machine of the founder.
    let newcomer = team.machine(ANN[1], ANN[0], NEW, "ann").remove(NEW, &[DI]);
    vec![
        ("same", "same", [team.clone(), team.clone()]),
        ("continued", "take", [team.clone(), junior.clone()]),
        ("older", "keep", [junior.clone(), team.clone()]),
        ("senior_comes", "take", [junior.clone(), senior.clone()]),
        ("longer_junior_comes", "keep", [senior.clone(), junior.add(BO[0], NEW, "ed")]),
        ("removed_admin_goes_on", "keep", [team.remove(ANN[1], &BO), junior.clone()]),
        ("senior_signs_later", "take", [junior, team.remove(DI, &[DI]).admin(ANN[1], CY[0])]),
        ("promoted_since", "take", [team.remove(CY[0], &CY), promoted]),
        ("listed_since", "keep", [senior.clone(), newcomer]),
        ("one_signer_of_both", "forked", [senior, team.admin(ANN[0], DI)]),
    ]
}

#[test]
fn every_roster_has_its_stated_outcome() {
    let (mut index, start) = (json!({ "powers": powers() }), team().bytes().len());
    for (name, expect, bytes) in cases() {
        index["vectors"][name] = judge(&bytes);
        assert_eq!(index["vectors"][name]["expect"], expect, "{name}");
        assert_stored(&format!("rosters/{name}.bin"), &bytes);
    }
    for (name, expect, chains) in forks() {
        let [held, come] = chains.map(|chain| Roster::read(&chain.bytes(), &[]).unwrap());
        let outcome = match held.weigh(&come) {
            Weight::Same => "same",
            Weight::Newer => "take",
            Weight::Older => "keep",
            _ => "forked",
        };
        assert_eq!(outcome, expect, "{name}");
        let [held, come] = [held, come].map(|it| hex::encode(&it.as_bytes()[start..]));
        index["forks"][name] = json!({ "expect": outcome, "held": held, "come": come });
    }
    assert_stored("rosters/index.json", format!("{index:#}\n").as_bytes());
}
