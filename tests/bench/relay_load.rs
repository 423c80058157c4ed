//! Load for `relay.py` and for the fault runs. Rates are printed as one number a second.
//!
//! ```text
//! relay_load members JOIN COUNT                       register members 0 to COUNT - 1
//! relay_load connect JOIN COUNT                       keep them waiting until stdin closes
//! relay_load deposit JOIN MEMBERS IN_FLIGHT COUNT     4 KiB deposits to random members
//! relay_load nats HOST:PORT STREAMS IN_FLIGHT COUNT   4 KiB JetStream publishes, to each in turn
//! relay_load sqlite FILE BATCH COUNT                  4 KiB rows, synced at each commit
//! relay_load witness JOIN                             deposit to member 0 until killed, and
//!                                                     print each acknowledged hash
//! relay_load burst JOIN                               the same with 4 MiB, as fast as it goes
//! relay_load held JOIN                                print those hashes on stdin that it holds
//! ```

use std::error::Error;
use std::io::{self, BufRead, BufReader, BufWriter, Cursor, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant, UNIX_EPOCH};

use futures::future::try_join_all;
use hnode_keys::{Identity, Pass, SealingKey, SealingPublic, random};
use hnode_protocol::{Card, Hash};
use hnode_relay::{Client, Deposit, Join, Mailbox, Plan, Registration};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const SIZE: usize = 4096;
/// Connections that are being made at once.
const DIALLERS: usize = 32;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [mode, target, numbers @ ..] = &arguments[..] else { return Err("see the source".into()) };
    let numbers: Vec<usize> =
        numbers.iter().map(|n| n.parse()).collect::<std::result::Result<_, _>>()?;
    match (mode.as_str(), &numbers[..]) {
        ("members", &[count]) => members(&target.parse()?, count).await,
        ("connect", &[count]) => connect(&target.parse()?, count).await,
        ("deposit", &[members, flying, count]) => {
            deposit(&target.parse()?, members, flying, count).await
        }
        ("nats", &[streams, flying, count]) => nats(target, streams, flying, count),
        ("sqlite", &[batch, count]) => sqlite(target, batch, count),
        ("witness", []) => witness(&target.parse()?).await,
        ("burst", []) => burst(&target.parse()?).await,
        ("held", []) => held(&target.parse()?).await,
        _ => Err("see the source".into()),
    }
}

fn member(number: usize) -> Identity {
    Identity::from_seed(Hash::of(&number.to_le_bytes()).as_bytes())
}

/// One pass for all, so that no time goes into deriving them.
fn pass(join: &Join) -> Pass {
    Pass::invited(&[0; 16], join.key, join.key)
}

async fn client(join: &Join) -> Result<Client> {
    Ok(Client::connect(&join.host, Some(join.key)).await?)
}

/// Registers with the passes of twenty other contacts, as a member in use would.
async fn enrol(client: Client, join: &Join, me: &Identity, key: &SealingPublic) -> Result<Mailbox> {
    let (address, relays, sealing) = (me.address(), vec![join.host.clone()], key.clone());
    let card = Card { address, sequence: 1, name: "load".into(), relays, sealing, proofs: vec![] };
    let passes = (1..=20).map(|n| [n; 32]).chain([pass(join).hash()]).collect();
    let plan = Plan::Full { join: Some(join.secret.clone()) };
    let mailbox = client.login(me).await?;
    mailbox.register(Registration { card: card.sign(me)?, passes, plan, listed: false }).await?;
    Ok(mailbox)
}

fn sealing_key() -> Result<SealingPublic> {
    Ok(SealingKey::from_seed(&[1; 32]).public()?)
}

async fn members(join: &Join, count: usize) -> Result {
    let key = sealing_key()?;
    let work = (0..DIALLERS.min(count)).map(async |first| {
        let client = client(join).await?;
        for number in (first..count).step_by(DIALLERS) {
            enrol(client.clone(), join, &member(number), &key).await?;
        }
        Result::Ok(())
    });
    try_join_all(work).await.map(drop)
}

async fn connect(join: &Join, count: usize) -> Result {
    let key = sealing_key()?;
    let work = (0..DIALLERS).map(async |first| {
        for number in (first..count).step_by(DIALLERS) {
            let mailbox = enrol(client(join).await?, join, &member(number), &key).await?;
            tokio::spawn(async move { mailbox.list(Duration::from_secs(3600)).await });
        }
        Result::Ok(())
    });
    try_join_all(work).await?;
    println!("{count}");
    tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await?;
    Ok(())
}

/// A body that no other run has sent, with its deposit.
fn envelope(
    to: hnode_keys::Address,
    pass: &Pass,
    size: usize,
) -> Result<(Deposit, Cursor<Vec<u8>>)> {
    let mut body = vec![0x5a; size];
    body[..16].copy_from_slice(&random::<16>());
    let expires = UNIX_EPOCH.elapsed()?.as_secs() + 86_400;
    let deposit =
        Deposit { to, pass: pass.clone(), hash: Hash::of(&body), size: size as u64, expires };
    Ok((deposit, Cursor::new(body)))
}

async fn deposit(join: &Join, members: usize, flying: usize, count: usize) -> Result {
    let pick = |_| member(usize::from_le_bytes(random()) % members).address();
    let (recipients, pass): (Vec<_>, _) = ((0..count).map(pick).collect(), pass(join));
    let client = client(join).await?;
    let started = Instant::now();
    let work = (0..flying).map(async |first| {
        for to in recipients.iter().skip(first).step_by(flying) {
            let (deposit, body) = envelope(*to, &pass, SIZE)?;
            client.deposit(deposit, body, &|_| {}).await?;
        }
        Result::Ok(())
    });
    try_join_all(work).await?;
    rate(count, started)
}

fn rate(count: usize, started: Instant) -> Result {
    Ok(writeln!(io::stdout(), "{:.0}", count as f64 / started.elapsed().as_secs_f64())?)
}

/// Speaks the NATS protocol directly, which costs less than a client library would.
fn nats(host: &str, streams: usize, flying: usize, count: usize) -> Result {
    let socket = TcpStream::connect(host)?;
    socket.set_nodelay(true)?;
    let mut from = BufReader::new(socket.try_clone()?);
    let mut to = BufWriter::with_capacity(64 << 10, &socket);
    let answer = |from: &mut BufReader<TcpStream>, to: &mut BufWriter<&TcpStream>| -> Result {
        let mut line = String::new();
        while !line.starts_with("MSG ") {
            line.clear();
            if from.buffer().is_empty() {
                to.flush()?;
            }
            from.by_ref()
                .take(64 << 10)
                .read_line(&mut line)
                .ok()
                .filter(|n| *n > 0)
                .ok_or("closed")?;
        }
        from.read_line(&mut line)?;
        if line.contains("\"error\"") { Err(line.into()) } else { Ok(()) }
    };
    write!(to, "CONNECT {{\"verbose\":false}}\r\nSUB inbox 1\r\n")?;
    for n in 0..streams {
        let stream = format!(r#"{{"name":"load{n}","subjects":["load{n}"],"storage":"file"}}"#);
        write!(to, "PUB $JS.API.STREAM.CREATE.load{n} inbox {}\r\n{stream}\r\n", stream.len())?;
        answer(&mut from, &mut to)?;
    }

    let body = "Z".repeat(SIZE);
    let started = Instant::now();
    for step in 0..count + flying {
        if step >= flying {
            answer(&mut from, &mut to)?;
        }
        if step < count {
            write!(to, "PUB load{} inbox {SIZE}\r\n{body}\r\n", step % streams)?;
        }
    }
    rate(count, started)
}

fn sqlite(path: &str, batch: usize, count: usize) -> Result {
    let mut db = rusqlite::Connection::open(path)?;
    db.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE t (b)")?;
    let started = Instant::now();
    for _ in 0..count / batch {
        let transaction = db.transaction()?;
        for _ in 0..batch {
            transaction.prepare_cached("INSERT INTO t VALUES (?)")?.execute([[0x5a_u8; SIZE]])?;
        }
        transaction.commit()?;
    }
    rate(count / batch * batch, started)
}

/// Unlike a node, it never sends anything twice, so no retry can hide a lost deposit.
async fn witness(join: &Join) -> Result {
    let (me, key, pass) = (member(0), sealing_key()?, pass(join));
    loop {
        let attempt = async {
            enrol(client(join).await?, join, &me, &key).await?;
            let client = client(join).await?;
            let work = (0..8).map(async |_| -> Result {
                loop {
                    testify(&client, envelope(me.address(), &pass, 64)?).await?;
                    tokio::time::sleep(Duration::from_millis(u64::from(random::<1>()[0] % 64)))
                        .await;
                }
            });
            try_join_all(work).await
        };
        let _ = attempt.await;
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

async fn burst(join: &Join) -> Result {
    let (client, to, pass) = (client(join).await?, member(0).address(), pass(join));
    let work = (0..64).map(async |_| -> Result {
        for _ in 0..16 {
            testify(&client, envelope(to, &pass, SIZE)?).await?;
        }
        Ok(())
    });
    try_join_all(work).await.map(drop)
}

async fn testify(client: &Client, (deposit, body): (Deposit, Cursor<Vec<u8>>)) -> Result {
    let hash = deposit.hash;
    client.deposit(deposit, body, &|_| {}).await?;
    Ok(writeln!(io::stdout(), "{hash}")?)
}

async fn held(join: &Join) -> Result {
    let (client, to) = (client(join).await?, member(0).address());
    for line in io::stdin().lines() {
        let hash = Hash(hex::FromHex::from_hex(line?)?);
        if client.holds(to, hash).await? {
            println!("{hash}");
        }
    }
    Ok(())
}
