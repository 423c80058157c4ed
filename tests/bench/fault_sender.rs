//! A serving node for the fault runs, which `tests/interop/faults.py` kills at will.
//!
//! For each line `RECIPIENT TASK` on stdin it hands that task off, and prints `accepted TASK`
//! or `refused TASK WHY`.

use hnode::{Brief, Node};
use tokio::io::{AsyncBufReadExt, BufReader, stdin};

#[tokio::main(flavor = "current_thread")]
async fn main() -> hnode::Result<()> {
    let node = Node::open(Node::default_home()?)?;
    let server = node.listen(Some(&"127.0.0.1:0".parse()?)).await?;
    let send = async {
        let mut lines = BufReader::new(stdin()).lines();
        while let Some((to, task)) =
            lines.next_line().await?.as_ref().and_then(|line| line.split_once(' '))
        {
            match node.hand_off(to, &Brief::note(task, "Sent while things fail.")).await {
                Ok(_) => println!("accepted {task}"),
                Err(error) => println!("refused {task} {error}"),
            }
        }
        Ok(())
    };
    tokio::select! { sent = send => sent, Err(error) = server.run() => Err(error) }
}
