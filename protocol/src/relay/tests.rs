use hnode_keys::Identity;

use super::*;

fn address() -> Address {
    Identity::from_seed(&[1; 32]).address()
}

fn join() -> Join {
    Join {
        host: "relay.example:7400".parse().unwrap(),
        key: address(),
        secret: JoinSecret([2; 16]),
    }
}

/// Each frame with its bytes in hex, where `K` is the address and `H` is 32 bytes of 0x03.
fn pinned<T: Serialize + de::DeserializeOwned + PartialEq + fmt::Debug>(frames: Vec<(T, &str)>) {
    let mut random = fastrand::Rng::with_seed(1);
    for (frame, pattern) in frames {
        let text = pattern.replace(' ', "").replace('K', &hex::encode(address().as_bytes()));
        let bytes = hex::decode(text.replace('H', &"03".repeat(32))).unwrap();
        assert_eq!(hex::encode(encode(&frame)), hex::encode(&bytes), "{frame:?}");
        assert_eq!(decode(&bytes), Some(frame));
        for cut in 0..bytes.len() {
            assert_eq!(decode::<T>(&bytes[..cut]), None);
            let mut changed = bytes.clone();
            changed[cut] ^= random.u8(1..);
            assert_ne!(decode::<T>(&changed), decode(&bytes));
        }
    }
}

#[test]
fn requests_keep_their_bytes() {
    let (to, hash, bytes) = (address(), Hash([3; 32]), Bytes(vec![0xaa]));
    let deposit = Deposit { to, pass: decode(&[3; 32]).unwrap(), hash, size: 1, expires: 300 };
    let plan = Plan::Full { join: Some(JoinSecret([0x11; 16])) };
    pinned(vec![
        (Request::Card(to), "00 K"),
        (Request::Named(MailboxName([1, 2, 3, 4, 5])), "01 0102030405"),
        (Request::Holds(to, hash), "02 K H"),
        (Request::Deposit(deposit, bytes.clone()), "03 K H H 01 ac02 01aa"),
        (Request::Chunk(to, hash, 7, bytes.clone()), "04 K H 07 01aa"),
        (Request::Finish(to, hash, 300), "05 K H ac02"),
        (Request::Challenge, "06"),
        (Request::Login(to, Signature::from_bytes(&[3; 64])), "07 K H H"),
        (
            Request::Register { card: bytes, passes: vec![[3; 32]], plan, listed: true },
            "08 01aa 01 H 00 01 11111111111111111111111111111111 01",
        ),
        (Request::List(25), "09 19"),
        (Request::Fetch(hash, 7), "0a H 07"),
        (Request::Ack(vec![hash]), "0b 01 H"),
        (Request::Find("a".into()), "0c 0161"),
    ]);
}

#[test]
fn answers_keep_their_bytes() {
    let registered = Registered { name: Some(MailboxName([1, 2, 3, 4, 5])), full: true };
    pinned(vec![
        (Ok(Reply::Done), "00 00"),
        (Ok(Reply::Cards(vec![Bytes(vec![0xaa])])), "00 01 01 01aa"),
        (Ok(Reply::Holds(true)), "00 02 01"),
        (Ok(Reply::Resume(7)), "00 03 07"),
        (Ok(Reply::Nonce([3; 32])), "00 04 H"),
        (Ok(Reply::Registered(registered)), "00 05 01 0102030405 01"),
        (Ok(Reply::Waiting(vec![Waiting { hash: Hash([3; 32]), size: 300 }])), "00 06 01 H ac02"),
        (Ok(Reply::Chunk(Bytes(vec![0xaa]))), "00 07 01aa"),
        (Err(Refusal::NoMailbox), "01 00"),
        (Err(Refusal::LaneFull { retry_after: 60 }), "01 04 3c"),
        (Err(Refusal::TooLarge { size: 2, limit: 1 }), "01 05 02 01"),
        (Err(Bound::Stopping.into()), "01 06 07 02"),
        (Err(Refusal::Malformed), "01 0f"),
    ]);
}

#[test]
fn the_largest_messages_fit_a_frame() {
    let card = Bytes(vec![0; crate::limits::MAX_CARD]);
    let (passes, plan) = (vec![[0; 32]; MAX_PASSES], Plan::Full { join: Some(join().secret) });
    let register = Request::Register { card: card.clone(), passes, plan, listed: true };
    assert!(encode(&(u64::MAX, register)).len() <= MAX_FRAME);
    assert!(
        encode(&(u64::MAX, Ok::<_, Refusal>(Reply::Cards(vec![card; MAX_FOUND])))).len()
            <= MAX_FRAME
    );
}

#[test]
fn a_join_string_survives_pasting_but_no_typo() {
    let text = join().encode();
    let wrapped = format!("\u{feff}“{}\r\n  {}”.\n", &text[..40], &text[40..]);
    for pasted in [&text, &text.to_uppercase(), &wrapped] {
        assert_eq!(pasted.parse(), Ok(join()));
    }
    for at in Join::PREFIX.len()..text.len() {
        let mut typo = text.clone();
        typo.replace_range(at..=at, if &text[at..=at] == "a" { "b" } else { "a" });
        assert_eq!(typo.parse::<Join>(), Err(JoinError::Damaged));
        assert!(text[..at].parse::<Join>().is_err());
    }
    assert_eq!("relay.example:7400".parse::<Join>(), Err(JoinError::Prefix));
    assert!(!format!("{:?}", join()).contains("2, 2"));
}
