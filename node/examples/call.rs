//! Asks another node each text in turn, over one connection:
//! `cargo run --example call -- WHO TEXT...`.

#[tokio::main]
async fn main() -> hnode::Result<()> {
    let mut arguments = std::env::args().skip(1);
    let remote = hnode::connect(arguments.next().unwrap_or_default()).await?;
    for text in arguments {
        // The reply is another party's text, so it is printed escaped.
        println!("{:?}", remote.input(text).await?.text);
    }
    Ok(())
}
