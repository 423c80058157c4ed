//! `/metrics` in Prometheus's text format, and `/health`. Neither names any address.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use hnode_protocol::Host;
use hnode_protocol::relay::Refusal;
use tokio::task::JoinSet;

use super::service::Service;
use crate::lock;
use crate::net::NetError;

/// A store that takes longer to answer is not healthy.
const PROBE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Counters(Mutex<Counts>);

#[derive(Default, Clone, PartialEq)]
pub(super) struct Counts {
    deposits: u64,
    refusals: BTreeMap<&'static str, u64>,
}

impl Counters {
    pub fn stored(&self) {
        lock(&self.0).deposits += 1;
    }

    pub fn refused(&self, refusal: Refusal) {
        self.denied(refusal.name());
    }

    pub fn denied(&self, reason: &'static str) {
        *lock(&self.0).refusals.entry(reason).or_default() += 1;
    }

    /// Logs sums, not events: a flood cannot fill the log, nor can the log time a sender.
    pub fn log_since(&self, last: &mut Counts) {
        let counts = lock(&self.0).clone();
        if counts.deposits > last.deposits {
            tracing::info!(count = counts.deposits - last.deposits, "deposits");
        }
        for (reason, count) in &counts.refusals {
            let count = count - last.refusals.get(reason).unwrap_or(&0);
            if count > 0 {
                tracing::info!(reason, count, "refusals");
            }
        }
        *last = counts;
    }
}

pub(super) async fn start(
    at: &Host,
    service: Arc<Service>,
    tasks: &mut JoinSet<()>,
) -> Result<SocketAddr, NetError> {
    let failed = |error: std::io::Error| NetError::Listen {
        host: at.to_string(),
        reason: error.to_string(),
    };
    let listener = tokio::net::TcpListener::bind((at.name(), at.port())).await.map_err(failed)?;
    let local = listener.local_addr().map_err(failed)?;
    let routes = axum::Router::new().route("/metrics", get(metrics)).route("/health", get(health));
    tasks.spawn(async { drop(axum::serve(listener, routes.with_state(service)).await) });
    Ok(local)
}

/// A full disk is no failure here: a balancer must still send members who come to empty it.
async fn health(State(service): State<Arc<Service>>) -> (StatusCode, String) {
    let fault = match tokio::time::timeout(PROBE, service.store.probe()).await {
        _ if *service.stopping.borrow() => "the relay is stopping".into(),
        Ok(Ok(())) if service.store.disk_full() => {
            return (StatusCode::OK, "ok, but the disk is full\n".into());
        }
        Ok(Ok(())) => return (StatusCode::OK, "ok\n".into()),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "the store does not answer".into(),
    };
    (StatusCode::SERVICE_UNAVAILABLE, fault + "\n")
}

async fn metrics(State(service): State<Arc<Service>>) -> String {
    let (totals, counts) = (service.store.totals(), lock(&service.counters.0).clone());
    let (reservations, circuits) = service.circuits.counts();
    let heading = |name: &str, help: &str| {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        format!("# HELP hnode_relay_{name} {help}\n# TYPE hnode_relay_{name} {kind}\n")
    };
    let mut text = String::new();
    for (name, help, value) in [
        ("connections", "Open connections.", service.connections.total()),
        ("reservations", "Nodes that take live calls here.", reservations),
        ("circuits", "Relayed live connections.", circuits),
        ("buffer_bytes", "Requests and answers in memory.", service.load.load(Ordering::Relaxed)),
        ("members", "Members' mailboxes.", totals.members),
        ("reply_mailboxes", "Reply mailboxes.", totals.reply_mailboxes),
        ("envelopes", "Envelopes in the store, half-sent ones too.", totals.envelopes),
        ("envelope_bytes", "The size of those envelopes.", totals.bytes),
        ("disk_limit_bytes", "The limit on that size.", service.limits.disk_bytes),
        ("disk_full", "1 while the disk itself has no room.", service.store.disk_full().into()),
        ("damaged", "1 once damage was seen.", service.store.damage().is_some().into()),
        ("deposits_total", "Acknowledged deposits.", counts.deposits),
    ] {
        text += &format!("{}hnode_relay_{name} {value}\n", heading(name, help));
    }
    text += &heading("refusals_total", "Refused requests, by reason.");
    for (reason, count) in counts.refusals {
        text += &format!("hnode_relay_refusals_total{{reason=\"{reason}\"}} {count}\n");
    }
    text
}
