//! Sends the log to a collector, as OTLP over HTTP.
//!
//! The log itself is the queue: a cursor in the database moves on only once the collector has taken a
//! batch. An entry may so arrive twice, with the same id and hash, but it is never lost.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use opentelemetry_proto::tonic::collector::logs::v1::{ExportLogsServiceRequest, ExportLogsServiceResponse};
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::common::v1::{AnyValue, InstrumentationScope, KeyValue};
use opentelemetry_proto::tonic::logs::v1::{LogRecord, ResourceLogs, ScopeLogs, SeverityNumber};
use opentelemetry_proto::tonic::resource::v1::Resource;
use phasewall_protocol::{Folders, ReadLog, Record};
use phasewall_workflows::settings::Settings;
use prost::Message;
use ureq::tls::{RootCerts, TlsConfig};

use super::read;
use crate::store::{self, StoreError};

const BATCH: usize = 500;
const INTERVAL: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(16);
const TIMEOUT: Duration = Duration::from_secs(10);
const LOGS_PATH: &str = "/v1/logs";

#[derive(Debug, thiserror::Error)]
enum ExportError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Sql(#[from] rusqlite::Error),
    #[error(transparent)]
    Http(#[from] ureq::Error),
    #[error("the collector answered with status {0}")]
    Status(u16),
}

/// Has a thread only while the settings name a collector.
#[derive(Default)]
pub struct Exporter(Option<JoinHandle<()>>);

impl Exporter {
    pub fn follow_settings(&mut self, folders: &Folders) {
        if self.0.as_ref().is_none_or(JoinHandle::is_finished) && collector(folders).is_some() {
            let folders = folders.clone();
            let started = thread::Builder::new().spawn(move || work(&folders));
            self.0 = started.inspect_err(|error| tracing::warn!(%error, "cannot start the export")).ok();
        }
    }
}

fn collector(folders: &Folders) -> Option<(String, Arc<Settings>)> {
    let settings = crate::settings::load(folders, None).ok()?;
    let base = settings.otlp_endpoint.as_ref()?.trim_end_matches('/').trim_end_matches(LOGS_PATH);
    Some((format!("{base}{LOGS_PATH}"), settings))
}

fn work(folders: &Folders) {
    #[allow(
        deprecated,
        reason = "it lacks post-quantum key exchange, but the other provider is a far larger C build"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(provider);
    // A redirect would turn the POST into a GET, whose success would mean nothing.
    let config = ureq::Agent::config_builder().tls_config(tls.build()).max_redirects(0);
    let agent = config.timeout_global(Some(TIMEOUT)).build().new_agent();
    let mut wait = INTERVAL;
    while let Some((url, settings)) = collector(folders) {
        match export_some(&agent, &url, &settings, folders) {
            Ok(true) => continue,
            Ok(false) => wait = INTERVAL,
            Err(error) => {
                if wait == INTERVAL {
                    tracing::warn!(%error, "cannot export the log; it is kept, and tried again");
                }
                wait = LONGEST_WAIT.min(wait * 2);
            }
        }
        thread::sleep(wait);
    }
}

/// False if there was nothing to send.
fn export_some(
    agent: &ureq::Agent,
    url: &str,
    settings: &Settings,
    folders: &Folders,
) -> Result<bool, ExportError> {
    let connection = store::connect(&folders.database())?;
    let query = ReadLog { after: Some(read::exported_id(&connection)?), limit: BATCH, ..ReadLog::default() };
    let records = read::page(&connection, &query)?.records;
    let Some(last) = records.last() else { return Ok(false) };
    // The file may be put back while the collector keeps us waiting.
    drop(connection);

    let post = agent.post(url).content_type("application/x-protobuf");
    let post = settings.otlp_headers.iter().fold(post, |post, (name, value)| post.header(name, value));
    let mut answer = post.send(request(&records).encode_to_vec())?;
    if !answer.status().is_success() {
        return Err(ExportError::Status(answer.status().as_u16()));
    }
    let body = answer.body_mut().with_config().limit(1 << 20).read_to_vec()?;
    let partial =
        ExportLogsServiceResponse::decode(body.as_slice()).ok().and_then(|body| body.partial_success);
    // OTLP forbids sending these again.
    if let Some(partial) = partial.filter(|partial| partial.rejected_log_records > 0) {
        let (count, why) = (partial.rejected_log_records, partial.error_message);
        tracing::warn!(count, up_to = last.id, ?why, "the collector rejected entries");
    }
    store::connect(&folders.database())?.execute("UPDATE log_ends SET exported_id = ?", [last.id])?;
    Ok(true)
}

fn request(records: &[Record]) -> ExportLogsServiceRequest {
    let version = env!("CARGO_PKG_VERSION");
    let attributes = vec![
        attribute("service.name".into(), text("phasewall")),
        attribute("service.version".into(), text(version)),
        attribute("host.name".into(), text(&rustix::system::uname().nodename().to_string_lossy())),
        attribute("process.user.id".into(), Value::IntValue(rustix::process::geteuid().as_raw().into())),
    ];
    let scope =
        InstrumentationScope { name: "phasewall".into(), version: version.into(), ..Default::default() };
    let log_records = records.iter().map(log_record).collect();
    let logs = ResourceLogs {
        resource: Some(Resource { attributes, ..Default::default() }),
        scope_logs: vec![ScopeLogs { scope: Some(scope), log_records, ..Default::default() }],
        ..Default::default()
    };
    ExportLogsServiceRequest { resource_logs: vec![logs] }
}

/// Every column goes as it is stored, so that the receiver can check the chain.
fn log_record(record: &Record) -> LogRecord {
    let numbers =
        [("id", Some(record.id)), ("run", record.run)].map(|(name, n)| (name, n.map(Value::IntValue)));
    let texts = record.texts().into_iter().chain([("hash", Some(record.hash.as_str()))]);
    let columns = numbers.into_iter().chain(texts.map(|(name, value)| (name, value.map(text))));
    let attributes = columns.filter_map(|(name, value)| Some(attribute(format!("phasewall.{name}"), value?)));
    let time =
        record.time.parse::<jiff::Timestamp>().ok().and_then(|time| time.as_nanosecond().try_into().ok());
    let (severity, severity_text) = match record.verdict.as_deref() {
        None | Some("pass") => (SeverityNumber::Info, "INFO"),
        Some(_) => (SeverityNumber::Warn, "WARN"),
    };
    let words = [Some(&record.kind), record.verdict.as_ref(), record.tool.as_ref(), record.command.as_ref()];
    let body = words.into_iter().flatten().map(String::as_str).collect::<Vec<_>>().join(" ");
    LogRecord {
        time_unix_nano: time.unwrap_or(0),
        observed_time_unix_nano: time.unwrap_or(0),
        severity_number: severity.into(),
        severity_text: severity_text.into(),
        event_name: format!("phasewall.{}", record.kind),
        body: Some(AnyValue { value: Some(Value::StringValue(body)) }),
        attributes: attributes.collect(),
        ..Default::default()
    }
}

fn text(text: &str) -> Value {
    Value::StringValue(text.to_owned())
}

fn attribute(key: String, value: Value) -> KeyValue {
    KeyValue { key, value: Some(AnyValue { value: Some(value) }), ..Default::default() }
}
