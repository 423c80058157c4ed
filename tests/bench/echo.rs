//! Both sides of `input.py`. `echo` serves; `echo WHO TEXT CALLS` prints each call's seconds.

use std::time::Instant;

use hnode::{Node, Responder};
use serde_json::json;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let node = Node::open(Node::default_home()?)?;
    let [_, who, text, calls] = &std::env::args().collect::<Vec<_>>()[..] else {
        let server = node.listen(Some(&"127.0.0.1:0".parse()?)).await?;
        println!("{}", json!({ "address": node.address(), "listen": server.local() }));
        match server.respond(Responder::new(|_, text| async { Ok(text) })).run().await? {}
    };
    let (remote, mut seconds) = (node.connect(who).await?, Vec::new());
    for _ in 0..calls.parse()? {
        let start = Instant::now();
        let reply = remote.input(text).await?;
        seconds.push(start.elapsed().as_secs_f64());
        assert_eq!(&reply.text, text);
    }
    println!("{}", json!(seconds));
    Ok(())
}
