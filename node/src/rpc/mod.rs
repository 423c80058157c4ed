//! `hnode rpc`: JSON-RPC 2.0 on standard input and output, one message a line, for the Python and
//! TypeScript packages and the VS Code extension. `docs/reference/rpc.md` lists the methods.
//!
//! It has the powers of the MCP server: it changes no trust, allows no finding, and is no person.

mod calls;
mod continuity;
mod handoffs;
mod output;

use std::{
    collections::HashMap,
    io::{self, BufRead, Read},
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use futures::{FutureExt, future::BoxFuture};
use hnode_core::{calls::farewell, os::orphaned, text};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json, value::RawValue};
use tokio::{runtime::Handle, sync::oneshot};

use self::output::Output;
use crate::{Error, Node, Result, error::Kind, lock::lock};

/// A text of 4 MiB fits, even if every byte of it is escaped.
const MAX_LINE: u64 = 32 << 20;

/// The length of a listing that is given no `limit`.
const LISTED: usize = 50;

/// The methods that go on until they are cancelled, or the input ends.
const ENDLESS: [&str; 2] = ["host", "watch"];

// JSON-RPC's numbers for errors.
const NOT_JSON: i32 = -32700;
const BAD_REQUEST: i32 = -32600;
const NO_METHOD: i32 = -32601;
const BAD_PARAMS: i32 = -32602;
const FAILED: i32 = -32000;

/// One client, and what it has under way.
struct Client {
    node: Node,
    /// By the JSON of each request's id: whether it is endless, and what cancels it when dropped.
    running: Mutex<HashMap<String, (bool, oneshot::Sender<()>)>>,
    has_cancelled: Arc<AtomicBool>,
    calls: calls::State,
    /// The program ends when this has gone.
    out: Output,
}

/// One request that is being answered.
#[derive(Clone)]
struct Request {
    client: Arc<Client>,
    id: Value,
}

#[derive(Deserialize)]
struct Message<'a> {
    id: Option<Value>,
    method: String,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

/// Serves until the input has ended and all is answered, or until the parent or the reader has gone.
pub(crate) async fn serve(node: Node) {
    let (out, is_written) = Output::start();
    let (running, has_cancelled, calls) = Default::default();
    let client = Client { node, running, has_cancelled, calls, out };
    let (client, runtime) = (Arc::new(client), Handle::current());
    let (busy, has_cancelled) = (Arc::downgrade(&client), client.has_cancelled.clone());
    std::thread::spawn(move || {
        let _inside = runtime.enter();
        client.read(io::stdin().lock());
    });
    tokio::select! { _ = is_written => {}, () = orphaned() => {} }
    let cancelled = busy.upgrade().map_or(0, |client| client.running().drain().count());
    if cancelled > 0 || has_cancelled.load(Relaxed) {
        farewell().await;
    }
}

impl Client {
    fn read(self: Arc<Self>, mut input: impl BufRead) {
        let mut line = Vec::new();
        while input.by_ref().take(MAX_LINE).read_until(b'\n', &mut line).is_ok_and(|read| read > 0)
        {
            let bytes = std::mem::take(&mut line);
            if bytes.len() as u64 == MAX_LINE && !bytes.ends_with(b"\n") {
                let error = Error::new("too_large", "a request is over the limit of 32 MiB");
                self.answer(&id_in(&bytes), Err(error));
                let _ = input.skip_until(b'\n');
            } else if !bytes.trim_ascii().is_empty() {
                self.take(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes));
            }
        }
        self.running().retain(|_, (is_endless, _)| !*is_endless);
    }

    fn take(self: &Arc<Self>, line: &[u8]) {
        let Message { id, method, params } = match serde_json::from_slice(line) {
            Ok(message) => message,
            Err(error) => {
                let (number, code) = if error.is_data() {
                    (BAD_REQUEST, "bad_request")
                } else {
                    (NOT_JSON, "bad_json")
                };
                let error = Error::new(code, format!("this is no JSON-RPC request: {error}"));
                return self.refuse(&id_in(line), number, error);
            }
        };
        let request = Request { client: self.clone(), id: id.unwrap_or_default() };
        let work = request.clone().begin(&method, params.map_or("{}", RawValue::get));
        let (key, (cancel, cancelled)) = (request.id.to_string(), oneshot::channel());
        let work = match work {
            Ok(Work::Done(outcome)) if request.id.is_null() => return drop(outcome),
            Ok(Work::Done(outcome)) => return self.answer(&request.id, Ok(outcome)),
            Ok(Work::Begun(_)) if request.id.is_null() || self.running().contains_key(&key) => {
                let error = format!("{method} needs an id that no request under way has");
                return self.refuse(&Value::Null, BAD_REQUEST, Error::new("bad_request", error));
            }
            Ok(Work::Begun(work)) => work,
            Ok(Work::Unknown) => {
                let error = Error::new("no_method", format!("there is no method {method:?}"));
                return self.refuse(&request.id, NO_METHOD, error);
            }
            Err(error) => return self.answer(&request.id, Err(error)),
        };
        self.running().insert(key.clone(), (ENDLESS.contains(&&*method), cancel));
        tokio::spawn(async move {
            let outcome = tokio::select! {
                outcome = work => {
                    request.client.running().remove(&key);
                    outcome
                }
                // It may have been sent by then.
                _ = cancelled => Err(Error::new("cancelled", "the request was cancelled").next("hnode status")),
            };
            request.client.answer(&request.id, outcome);
        });
    }

    fn answer(&self, id: &Value, outcome: Result<Value>) {
        match outcome {
            Ok(result) => self.write([("id", id.clone()), ("result", result)]),
            Err(error) if error.kind == Kind::Usage => self.refuse(id, BAD_PARAMS, error),
            Err(error) => self.refuse(id, FAILED, error),
        }
    }

    fn refuse(&self, id: &Value, number: i32, error: Error) {
        let Error { code, message, next, mut fields, .. } = error;
        let help = if number == FAILED { "hnode doctor" } else { "hnode rpc --help" };
        fields.insert("code".into(), code.into());
        fields.insert("next".into(), next.unwrap_or(help.into()).into());
        let error = json!({ "code": number, "message": message, "data": *fields });
        self.write([("id", id.clone()), ("error", error)]);
    }

    fn write(&self, fields: [(&str, Value); 2]) {
        let message = Value::from_iter([("jsonrpc", "2.0".into())].into_iter().chain(fields));
        self.out.write(text::json_line(&message) + "\n");
    }

    fn running(&self) -> MutexGuard<'_, HashMap<String, (bool, oneshot::Sender<()>)>> {
        lock(&self.running)
    }
}

enum Work {
    /// Before the next message is read, so that such requests keep their order.
    Done(Value),
    Begun(BoxFuture<'static, Result<Value>>),
    /// There is no such method.
    Unknown,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Cancel {
    request: Value,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Limit {
    limit: Option<usize>,
}

impl Request {
    fn begin(self, method: &str, params: &str) -> Result<Work> {
        fn parsed<T: DeserializeOwned>(method: &str, params: &str) -> Result<T> {
            serde_json::from_str(params).map_err(|error| Error::usage(format!("{method}: {error}")))
        }
        macro_rules! begun {
            ($run:path) => {
                Work::Begun($run(self, parsed(method, params)?).boxed())
            };
        }
        Ok(match method {
            "cancel" => {
                let Cancel { request } = parsed(method, params)?;
                self.client.has_cancelled.store(true, Relaxed);
                Work::Done(self.client.running().remove(&request.to_string()).is_some().into())
            }
            "reply" => Work::Done(calls::reply(&self, parsed(method, params)?)),
            "attach" => begun!(calls::attach),
            "input" => begun!(calls::input),
            "host" => begun!(calls::host),
            "me" => begun!(handoffs::me),
            "recipients" => begun!(handoffs::recipients),
            "draft" => begun!(handoffs::draft),
            "preview" => begun!(handoffs::preview),
            "discard" => begun!(handoffs::discard),
            "send" => begun!(handoffs::send),
            "list" => begun!(handoffs::list),
            "recent" => begun!(handoffs::recent),
            "sync" => begun!(handoffs::sync),
            "waiting" => begun!(handoffs::waiting),
            "show" => begun!(handoffs::show),
            "status" => begun!(handoffs::status),
            "say" => begun!(handoffs::say),
            "wait" => begun!(handoffs::wait),
            "watch" => begun!(handoffs::watch),
            "agents" => begun!(continuity::agents),
            "takeover" => begun!(continuity::takeover),
            _ => Work::Unknown,
        })
    }

    /// Tells the client of something that belongs to this request. `params` is an object.
    fn notify(&self, method: &str, mut params: Value) {
        params["request"] = self.id.clone();
        self.client.write([("method", method.into()), ("params", params)]);
    }
}

/// The id near the start of a line that cannot be parsed, so that its sender does not wait for ever.
fn id_in(line: &[u8]) -> Value {
    let start = String::from_utf8_lossy(&line[..line.len().min(256)]);
    let after = start.split_once("\"id\":").map_or("", |(_, rest)| rest);
    serde_json::Deserializer::from_str(after)
        .into_iter()
        .next()
        .and_then(Result::ok)
        .unwrap_or_default()
}

/// Seconds as a duration, which is for ever where they are left out.
fn seconds(given: Option<f64>) -> Result<Option<std::time::Duration>> {
    let duration = given.map(std::time::Duration::try_from_secs_f64).transpose();
    duration.map_err(|_| Error::usage("timeout is a number of seconds, and is not negative"))
}
