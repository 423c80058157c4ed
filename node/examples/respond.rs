//! Answers the `input()` calls of this node's contacts: `cargo run --example respond`.

use hnode::{Node, Responder};

#[tokio::main]
async fn main() -> hnode::Result<()> {
    let node = Node::open(Node::default_home()?)?;
    let count = Responder::new(|caller, text| async move {
        Ok(format!("{caller} sent {} words", text.split_whitespace().count()))
    });
    let server = node.listen(None).await?.respond(count);
    println!("{} listens at {}", node.address(), server.local());
    server.run_until(tokio::signal::ctrl_c()).await??;
    Ok(())
}
