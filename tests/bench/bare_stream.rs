//! Prints the seconds that some MiB take through one libp2p stream on loopback: TCP, Noise and
//! Yamux at their defaults, from memory to nowhere.

use std::{error::Error, future::poll_fn, time::Instant};

use futures::{AsyncReadExt, AsyncWriteExt, StreamExt, io};
use libp2p::{
    PeerId, Transport,
    core::{
        Endpoint,
        muxing::{StreamMuxerBox, StreamMuxerExt},
        transport::{Boxed, DialOpts, ListenerId, PortUse},
        upgrade::Version,
    },
    identity::Keypair,
    noise, tcp, yamux,
};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

#[tokio::main]
async fn main() -> Result<()> {
    let mebibytes: usize =
        std::env::args().nth(1).ok_or("usage: bare_stream MEBIBYTES")?.parse()?;
    let mut server = transport()?;
    server.listen_on(ListenerId::next(), "/ip4/127.0.0.1/tcp/0".parse()?)?;
    let address = server.select_next_some().await.into_new_address().ok_or("no address")?;
    let sink = tokio::spawn(async move {
        let (upgrade, _) = server.select_next_some().await.into_incoming().ok_or("no caller")?;
        let (_, mut muxer) = upgrade.await?;
        let mut stream = poll_fn(|cx| muxer.poll_inbound_unpin(cx)).await?;
        tokio::spawn(drive(muxer));
        let size = (mebibytes as u64) << 20;
        io::copy_buf(
            io::BufReader::with_capacity(1 << 20, (&mut stream).take(size)),
            &mut io::sink(),
        )
        .await?;
        Result::Ok(())
    });
    let start = Instant::now();
    let options = DialOpts { role: Endpoint::Dialer, port_use: PortUse::New };
    let (_, mut muxer) = transport()?.dial(address, options)?.await?;
    let mut stream = poll_fn(|cx| muxer.poll_outbound_unpin(cx)).await?;
    tokio::spawn(drive(muxer));
    let block = vec![7; 1 << 20];
    for _ in 0..mebibytes {
        stream.write_all(&block).await?;
    }
    sink.await??;
    println!("{}", start.elapsed().as_secs_f64());
    Ok(())
}

fn transport() -> Result<Boxed<(PeerId, StreamMuxerBox)>> {
    Ok(tcp::tokio::Transport::default()
        .upgrade(Version::V1)
        .authenticate(noise::Config::new(&Keypair::generate_ed25519())?)
        .multiplex(yamux::Config::default())
        .boxed())
}

async fn drive(mut muxer: StreamMuxerBox) {
    while poll_fn(|cx| muxer.poll_unpin(cx)).await.is_ok() {}
}
