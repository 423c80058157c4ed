use hnode_keys::{Address, Identity};

use super::{RosterError::*, *};
use crate::invite::{InviteError, InviteSecret};

fn key(number: u16) -> Identity {
    Identity::from_seed(Hash::of(&number.to_be_bytes()).as_bytes())
}

fn at(number: u16) -> Address {
    key(number).address()
}

fn entry(roster: Hash, number: u16, person: &str) -> Entry {
    let (address, person, machine) = (at(number), person.into(), String::new());
    Entry { roster, address, person, machine, relay: None, nonce: [0; 16] }
}

fn signed(roster: &Roster, number: u16, person: &str) -> SignedEntry {
    entry(roster.version().roster, number, person).sign(&key(number))
}

fn after(roster: &Roster, changes: impl IntoIterator<Item = (u16, Change)>) -> Roster {
    let mut roster = roster.clone();
    changes.into_iter().for_each(|(by, change)| roster.sign(&key(by), change).unwrap());
    roster
}

fn remove(number: u16) -> Change {
    Change::Remove(vec![at(number)])
}

fn listed(roster: &Roster) -> Vec<u16> {
    (0..20).filter(|number| roster.member(at(*number)).is_some()).collect()
}

/// 0 founded it and 1 is an admin. 2 and 3 are members, and 4 is the second machine of 2.
fn team() -> Roster {
    let first = Roster::found(&key(0), Kind::Team, "t", entry(NO_HASH, 0, "p0")).unwrap();
    let people = [1, 2, 3].map(|n| (0, Change::Add(signed(&first, n, &format!("p{n}")))));
    let rest = [(0, Change::Admin(at(1))), (1, Change::AddMachine(at(2), signed(&first, 4, "p2")))];
    after(&first, people.into_iter().chain(rest))
}

#[test]
fn who_may_remove_whom() {
    let may = |by| (0..6).filter(|it| team().sign(&key(by), remove(*it)).is_ok()).collect();
    let table: [Vec<u16>; 6] = [0, 1, 2, 3, 4, 5].map(may);
    assert_eq!(table, [&[0, 1, 2, 3, 4][..], &[1, 2, 3, 4], &[2, 4], &[3], &[4], &[]]);
}

#[test]
fn each_wrong_change_is_refused_by_its_signer_and_by_its_reader() {
    let team = after(&team(), [(0, remove(3))]);
    let (id, add) = (team.version().roster, |n, name| Change::Add(signed(&team, n, name)));
    for (by, change, error) in [
        (2, add(5, "p5"), NotAdmin),
        (3, add(5, "p5"), NotAdmin),
        (2, Change::Admin(at(2)), NotAdmin),
        (2, Change::AddMachine(at(2), signed(&team, 5, "p2")), NotAdmin),
        (1, Change::AddMachine(at(0), signed(&team, 5, "p0")), NotSenior),
        (0, Change::AddMachine(at(2), signed(&team, 5, "p1")), NameTaken),
        (0, add(5, "p2"), NameTaken),
        (0, add(2, "p5"), Already),
        (0, add(3, "p3"), UsedEntry),
        (0, add(5, "P5"), BadName),
        (0, Change::Add(entry(id, 5, "p5").sign(&key(0))), UnsignedEntry),
        (0, Change::Add(entry(Hash::of(b""), 5, "p5").sign(&key(5))), UnsignedEntry),
        (0, Change::Admin(at(1)), Already),
        (0, Change::Admin(at(3)), NotListed),
        (0, Change::Remove(Vec::new()), Malformed),
        (0, Change::Found(Kind::Team, "u".into(), entry(NO_HASH, 0, "p0")), Malformed),
    ] {
        let link = Link { previous: team.head(), signer: at(by), change: change.clone() };
        let longer = [team.as_bytes(), &link.sign(&key(by))].concat();
        assert_eq!(Roster::read(&longer, team.as_bytes()).err(), Some(error), "{change:?}");
        let mut same = team.clone();
        assert_eq!(same.sign(&key(by), change), Err(error));
        assert_eq!((same.as_bytes(), same.members()), (team.as_bytes(), team.members()));
    }
}

#[test]
fn every_changed_byte_is_caught_even_beside_the_true_roster() {
    let team = team();
    assert_eq!(Roster::read(team.as_bytes(), &[]).unwrap().members(), team.members());
    for at in 0..team.as_bytes().len() {
        let mut bytes = team.as_bytes().to_vec();
        bytes[at] ^= 1;
        assert!(Roster::read(&bytes, team.as_bytes()).is_err(), "byte {at}");
    }
    assert_eq!(Roster::read(&[], &[]).err(), Some(Malformed));
}

#[test]
fn the_more_senior_chain_stands_however_long_the_other_is() {
    let start = team();
    let adds = (5..9).map(|n| (1, Change::Add(signed(&start, n, &format!("p{n}")))));
    let junior =
        after(&start, adds.chain([(1, remove(8)), (1, Change::Remove(vec![at(2), at(4)]))]));
    let mut senior = after(&start, [(0, Change::AddMachine(at(2), signed(&start, 9, "p2")))]);
    assert_eq!([start.weigh(&start), start.weigh(&junior)], [Weight::Same, Weight::Newer]);
    assert_eq!([junior.weigh(&start), senior.weigh(&junior)], [Weight::Older; 2]);
    assert_eq!(junior.weigh(&senior), Weight::Newer);
    let mut ousted = after(&start, [(0, remove(1))]);
    assert_eq!(ousted.weigh(&senior), Weight::Forked(at(0)));

    assert!(senior.sign_again(&key(1), &junior).is_empty());
    assert_eq!(listed(&senior), [0, 1, 2, 3, 4, 5, 6, 7, 9]);
    assert_eq!(ousted.sign_again(&key(1), &junior), [5, 6, 7].map(at));
}

#[test]
fn whoever_has_left_cannot_come_back_by_a_fork() {
    let (start, left) = (team(), after(&team(), [(0, remove(0))]));
    assert_eq!(left.weigh(&after(&start, [(0, remove(1))])), Weight::Forked(at(0)));
}

#[test]
fn a_roster_stops_at_its_limits_and_can_still_be_emptied() {
    let mut team = team();
    let mut machine = |n| team.sign(&key(0), Change::AddMachine(at(3), signed(&team, n, "p3")));
    assert_eq!((10..20).position(|n| machine(n) == Err(TooLarge)), Some(MAX_MACHINES - 1));
    let add = |team: &mut Roster, n| {
        let relay = format!("wss://{}", "r".repeat(290)).parse().ok();
        let entry = Entry { relay, ..entry(team.version().roster, n, &format!("p{n}")) };
        team.sign(&key(0), Change::Add(entry.sign(&key(n))))
    };
    let mut next = (20..).find(|n| add(&mut team, *n).is_err()).unwrap();
    assert_eq!((team.members().len(), add(&mut team, next)), (MAX_ADDRESSES, Err(TooLarge)));
    while team.sign(&key(0), remove(next - 1)).and_then(|()| add(&mut team, next)).is_ok() {
        next += 1;
    }
    assert!(team.as_bytes().len().abs_diff(GROWING_BYTES) < 1024);
    while let Some(last) = team.members().last() {
        team.sign(&key(0), Change::Remove(vec![last.entry.address])).unwrap();
    }
    assert!(Roster::read(team.as_bytes(), team.as_bytes()).is_ok());
    assert_eq!(Roster::read(&vec![0; MAX_BYTES + 1], &[]).err(), Some(TooLarge));
}

#[test]
fn a_name_is_one_plain_word() {
    for (typed, spelt) in [
        (" Mary  Ann\r\n", "mary-ann"),
        ("O’Neil", "o-neil"),
        ("Jose\u{301}", "jos\u{e9}"),
        ("李雷", "李雷"),
    ] {
        assert_eq!(name(typed).as_deref(), Some(spelt));
    }
    assert!(name(&"é".repeat(MAX_NAME)).is_some());
    let long = "a".repeat(MAX_NAME + 1);
    for wrong in [
        "",
        "a,b",
        "a/b",
        "team:a",
        "a@b",
        "0xa",
        "-a",
        "$(a)",
        "a\u{202e}",
        "\x1b",
        "a\u{3164}",
        &long,
    ] {
        assert_eq!(name(wrong), None, "{wrong}");
    }
}

#[test]
fn a_code_survives_being_pasted_and_holds_only_plain_names() {
    let code = Code {
        kind: Kind::Devices,
        roster: team().version().roster,
        title: "me".into(),
        person: "me".into(),
        machine: String::new(),
        inviter: at(0),
        ticket: None,
        direct: None,
        expires: 1,
        secret: InviteSecret([9; 16]),
        teams: vec![(NO_HASH, "t".into(), "p0".into())],
    };
    let text = code.encode();
    assert_eq!(format!("`{}\r\n {}`.", &text[..50], &text[50..]).parse(), Ok(code.clone()));
    let as_team = text.replace(DEVICE_PREFIX, TEAM_PREFIX);
    for wrong in
        [as_team, text[..text.len() - 1].into(), Code { title: "a b".into(), ..code }.encode()]
    {
        assert_eq!(wrong.parse::<Code>(), Err(InviteError::Damaged));
    }
}
