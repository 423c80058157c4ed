//! A2A 1.0, both ways: `gateway` shows a contact as an A2A agent, and `responder` puts a local A2A
//! agent behind the trust list.
//!
//! Each message is one call, and its context is the conversation. Its words go as text and its bytes
//! as files, so any responder can answer. The message itself goes as data, and a responder of ours
//! that gets one returns the agent's events as data too. Between those two nothing is lost.

mod gateway;
mod reply;
mod responder;
mod task;

use a2a::{Part, PartContent, StreamResponse};
use hnode_core::calls::Attachment;

pub(crate) use self::{gateway::Gateway, responder::responder};

/// The first data of a reply whose other data are events.
const EVENTS_FOLLOW: &str = "null";

/// What `parts` say, for a reader that knows only text, with `gap` between them.
fn words<'a>(parts: impl IntoIterator<Item = &'a Part>, gap: &str) -> String {
    let said = parts.into_iter().filter_map(|part| match &part.content {
        PartContent::Text(text) => Some(text.clone()),
        PartContent::Url(url) => Some(format!("\n{url}\n")),
        PartContent::Data(value) => Some(format!("\n{value}\n")),
        PartContent::Raw(_) => None,
    });
    Vec::from_iter(said).join(gap)
}

/// The bytes of each of the `parts` that is a file, with its name.
fn raw<'a>(
    parts: impl IntoIterator<Item = &'a mut Part>,
) -> impl Iterator<Item = (&'a str, &'a mut Vec<u8>)> {
    parts.into_iter().filter_map(|part| match &mut part.content {
        PartContent::Raw(bytes) => Some((part.filename.as_deref().unwrap_or("file"), bytes)),
        _ => None,
    })
}

/// Takes the files out of `parts`, so that the secret check reads them as files.
fn take_files<'a>(parts: impl IntoIterator<Item = &'a mut Part>) -> Vec<Attachment> {
    raw(parts).map(|(name, bytes)| Attachment::Bytes(name.into(), std::mem::take(bytes))).collect()
}

/// All the parts of an event, in order.
fn parts(event: &mut StreamResponse) -> Vec<&mut Part> {
    let (artifacts, message) = match event {
        StreamResponse::Task(task) => {
            (task.artifacts.as_deref_mut().unwrap_or_default(), task.status.message.as_mut())
        }
        StreamResponse::Message(message) => (Default::default(), Some(message)),
        StreamResponse::StatusUpdate(it) => (Default::default(), it.status.message.as_mut()),
        StreamResponse::ArtifactUpdate(it) => (std::slice::from_mut(&mut it.artifact), None),
    };
    let lists = artifacts.iter_mut().map(|it| &mut it.parts).chain(message.map(|it| &mut it.parts));
    lists.flatten().collect()
}

/// A file as a part. Its type is left to its name.
fn file_part(path: &std::path::Path, bytes: Vec<u8>) -> Part {
    Part::raw(bytes).with_filename(path.file_name().unwrap_or_default().to_string_lossy())
}

fn is_loopback(url: &url::Url) -> bool {
    match url.host() {
        Some(url::Host::Domain(name)) => name == "localhost",
        Some(url::Host::Ipv4(ip)) => ip.is_loopback(),
        Some(url::Host::Ipv6(ip)) => ip.is_loopback(),
        None => false,
    }
}
