use futures::future::join_all;
use hnode_protocol::Host;

use super::*;
use crate::net::{Binding, NetError, dial, listen};

const ECHO: &str = "/test/echo";

/// Answers each stream's number with that number and the stream's binding.
async fn echo(me: &Identity) -> Host {
    let mut listener = listen(me, &"127.0.0.1:0".parse().unwrap(), &[ECHO]).await.unwrap();
    let host = listener.local();
    tokio::spawn(async move {
        while let Some(mut incoming) = listener.accept().await {
            tokio::spawn(async move {
                let number: u32 = incoming.wire.recv(16).await?;
                incoming.wire.send(&(number, incoming.binding)).await
            });
        }
    });
    host
}

async fn ask(connection: &crate::net::Connection, number: u32) {
    let mut wire = connection.open(ECHO).await.unwrap();
    wire.send(&number).await.unwrap();
    let (echoed, caller, callee) = wire.recv(100).await.unwrap();
    assert_eq!((number, connection.binding()), (echoed, Binding { caller, callee }));
}

#[tokio::test]
async fn a_burst_of_peers_and_streams_loses_none() {
    let me = Identity::generate();
    let host = echo(&me).await;
    let peers = join_all((0..64).map(|_| dial(&host, Some(me.address())))).await;
    let peers: Vec<_> = peers.into_iter().map(Result::unwrap).collect();
    let one_each = (0..).zip(&peers);
    let many_on_one = (64..464).map(|number| (number, &peers[0]));
    join_all(one_each.chain(many_on_one).map(|(number, peer)| ask(peer, number))).await;
    assert_ne!(peers[0].binding().caller, peers[1].binding().caller);
}

#[tokio::test]
async fn only_the_expected_key_may_answer() {
    let (me, other) = (Identity::generate(), Identity::generate().address());
    let error = dial(&echo(&me).await, Some(other)).await.unwrap_err();
    assert!(
        matches!(error, NetError::WrongKey { expected, found } if (expected, found) == (other, me.address()))
    );
}

#[tokio::test]
async fn a_name_is_resolved_and_a_port_is_not_shared() {
    let me = Identity::generate();
    let host = echo(&me).await;
    ask(&dial(&format!("localhost:{}", host.port()).parse().unwrap(), None).await.unwrap(), 1)
        .await;
    assert!(matches!(listen(&me, &host, &[]).await, Err(NetError::Listen { .. })));
}

#[tokio::test]
async fn a_body_follows_a_message_and_outlives_its_connection_handle() {
    let me = Identity::generate();
    let mut listener = listen(&me, &"127.0.0.1:0".parse().unwrap(), &[ECHO]).await.unwrap();
    let mut wire = dial(&listener.local(), None).await.unwrap().open(ECHO).await.unwrap();
    let sent = body(1, 700_001);
    let send = async {
        wire.send(&"first").await.unwrap();
        wire.send_body(&sent[..], 700_001, &|_| {}).await.unwrap();
        wire.send(&"too long").await.unwrap();
    };
    let receive = async {
        let mut wire = listener.accept().await.unwrap().wire;
        assert_eq!(wire.recv::<String>(6).await.unwrap(), "first");
        let mut received = Vec::new();
        wire.recv_body(&mut received, 700_001, &|_| {}).await.unwrap();
        assert!(received == sent);
        let error = wire.recv::<String>(8).await.unwrap_err();
        assert!(matches!(error, NetError::TooLarge { size: 9, limit: 8 }));
    };
    tokio::join!(send, receive);
}
