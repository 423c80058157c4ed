//! A TCP proxy that records what passes, and can freeze an exchange at any step.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use crate::harness::loopback;

/// Packets that only negotiate a connection's encryption, and so are no step of an exchange.
const HANDSHAKE: usize = 2;

pub struct Proxy {
    pub host: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    target: String,
    steps: usize,
    bytes: Vec<u8>,
    freeze_at: Option<usize>,
    open: Vec<TcpStream>,
}

impl Proxy {
    pub fn new() -> Self {
        let listener = TcpListener::bind(loopback()).unwrap();
        let proxy =
            Self { host: listener.local_addr().unwrap().to_string(), state: Arc::default() };
        let state = proxy.state.clone();
        thread::spawn(move || {
            for caller in listener.incoming().flatten() {
                let target = state.lock().unwrap().target.clone();
                let Ok(callee) = TcpStream::connect(target) else { continue };
                for (from, to) in [(&caller, &callee), (&callee, &caller)] {
                    let (from, to, state) =
                        (from.try_clone().unwrap(), to.try_clone().unwrap(), state.clone());
                    thread::spawn(move || forward(from, to, &state));
                }
                state.lock().unwrap().open.extend([caller, callee]);
            }
        });
        proxy
    }

    pub fn point_at(&self, target: &str) {
        self.state.lock().unwrap().target = target.into();
    }

    /// Cuts every connection and starts counting again. From step `freeze_at` on, nothing passes.
    pub fn reset(&self, freeze_at: Option<usize>) {
        let mut state = self.state.lock().unwrap();
        for stream in state.open.drain(..) {
            let _ = stream.shutdown(Shutdown::Both);
        }
        (state.steps, state.bytes, state.freeze_at) = (0, Vec::new(), freeze_at);
    }

    pub fn frozen(&self) -> bool {
        self.state.lock().unwrap().frozen()
    }

    #[cfg(target_os = "linux")]
    pub fn steps(&self) -> usize {
        self.state.lock().unwrap().steps
    }

    /// The connections that were made since the last reset.
    pub fn connections(&self) -> usize {
        self.state.lock().unwrap().open.len() / 2
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.state.lock().unwrap().bytes.clone()
    }
}

impl State {
    fn frozen(&self) -> bool {
        self.freeze_at.is_some_and(|step| self.steps > step)
    }
}

fn forward(mut from: TcpStream, mut to: TcpStream, state: &Mutex<State>) {
    let mut buffer = vec![0; 1 << 16];
    let _ = to.set_nodelay(true);
    for packet in 0.. {
        let Ok(count @ 1..) = from.read(&mut buffer) else { break };
        let mut state = state.lock().unwrap();
        state.steps += usize::from(packet >= HANDSHAKE);
        state.bytes.extend(&buffer[..count]);
        let frozen = state.frozen();
        drop(state);
        if !frozen && to.write_all(&buffer[..count]).is_err() {
            break;
        }
    }
    let _ = to.shutdown(Shutdown::Write);
}
