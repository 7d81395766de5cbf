//! `phasewall log`

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;
use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime, civil};
use phasewall_daemon::audit::{Verifier, stored_time};
use phasewall_protocol::{ReadLog, Record, RunId};
use phasewall_workflows::verdict::Decision;
use serde_json::json;

use crate::exit::NO;
use crate::history::History;
use crate::history::summary::{Summary, local_time, one_line};
use crate::terminal::{say, say_json, write_json};

const LAST_PAGE: usize = 50;
const SHOWN_CHARACTERS: usize = 400;
const POLL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Log {
    /// Print every matching entry, one JSON object a line
    #[arg(long)]
    json: bool,
    /// Check the hash chain, and name the first entry that was changed or removed
    #[arg(long, conflicts_with_all = ["run", "kind", "verdict", "since", "until", "last", "all", "follow"])]
    verify: bool,
    /// Only the entries of this run
    #[arg(long, value_name = "ID")]
    run: Option<RunId>,
    /// Only entries of this kind, such as call or transition
    #[arg(long)]
    kind: Option<String>,
    /// Only calls with this verdict: pass, ask or deny
    #[arg(long, value_parser = verdict)]
    verdict: Option<Decision>,
    /// Only from this time on: 2h, 3d, 2027-01-31 or 2027-01-31T09:00
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Timestamp>,
    /// Only before this time
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<Timestamp>,
    /// Only the last N matches [default: 50, or all with --json]
    #[arg(long, short = 'n', value_name = "N")]
    last: Option<usize>,
    /// Every match, not only the last page
    #[arg(long, conflicts_with = "last")]
    all: bool,
    /// Keep printing entries as they come
    #[arg(long, short)]
    follow: bool,
}

impl Log {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let history = History::open()?;
        if self.verify {
            return verify(&history, self.json);
        }
        let mut query = ReadLog {
            run: self.run,
            kind: self.kind,
            verdict: self.verdict,
            since: self.since.map(stored_time),
            until: self.until.map(stored_time),
            ..ReadLog::default()
        };
        let mut out = BufWriter::new(io::stdout().lock());
        if let Some(count) = self.last.or((!self.json && !self.all).then_some(LAST_PAGE))
            && history.skip_to_last(&mut query, count)?
            && self.last.is_none()
        {
            writeln!(out, "(the last {count}; --all shows the earlier ones too)")?;
        }
        let mut is_empty = true;
        loop {
            history.each(&mut query, |record| {
                is_empty = false;
                Ok(if self.json {
                    write_json(&mut out, &as_json(&record)?)
                } else {
                    show(&mut out, &record)
                }?)
            })?;
            out.flush()?;
            if !self.follow {
                break;
            }
            std::thread::sleep(POLL);
        }
        if is_empty && !self.json {
            writeln!(out, "No entries.")?;
        }
        out.flush()?;
        Ok(ExitCode::SUCCESS)
    }
}

fn as_json(record: &Record) -> serde_json::Result<serde_json::Value> {
    let (mut entry, detail) = (serde_json::to_value(record)?, record.parsed_detail());
    if let Some(fields) = entry.as_object_mut() {
        fields.extend(
            ["event", "from", "to"].into_iter().filter_map(|f| Some((f.into(), detail.get(f)?.clone()))),
        );
        fields.insert("detail".into(), detail);
    }
    Ok(entry)
}

fn show(out: &mut impl Write, record: &Record) -> io::Result<()> {
    let Summary { label, what, why, .. } = Summary::of(record);
    let time = local_time(record, "%Y-%m-%d %H:%M:%S");
    let place = match (record.run, &record.phase) {
        (Some(run), Some(phase)) => format!("run {run} {phase}"),
        _ => "no run".to_owned(),
    };
    let line = format!("{:>5}  {time}  {place:<19} {label:<10} {what}", record.id);
    writeln!(out, "{}", one_line(line.trim_end(), SHOWN_CHARACTERS))?;
    why.map_or(Ok(()), |why| writeln!(out, "       {}", one_line(&why, SHOWN_CHARACTERS)))
}

fn verify(history: &History, json: bool) -> anyhow::Result<ExitCode> {
    let (Verifier { id, hash, count }, broken) = history.verify()?;
    match broken {
        _ if json => say_json(&json!({
            "intact": broken.is_none(),
            "fault": broken.map(|broken| broken.to_string()),
            "verified": count,
            "last_id": id,
            "last_hash": hash,
        }))?,
        Some(broken) => say(format!("The log is broken: {broken}."))?,
        None if count == 0 => say("The log is intact, and empty.")?,
        None => say(format!("The log is intact: {count} entries, up to entry {id} with the hash {hash}."))?,
    }
    Ok(if broken.is_some() { ExitCode::from(NO) } else { ExitCode::SUCCESS })
}

fn verdict(text: &str) -> Result<Decision, &'static str> {
    serde_json::from_value(text.into()).map_err(|_| "expected pass, ask or deny")
}

/// A time with no offset is on this machine's clock, and a span counts back from now.
fn time(text: &str) -> Result<Timestamp, &'static str> {
    let local = || text.parse::<civil::DateTime>()?.to_zoned_datetime(TimeZone::system());
    let ago = || ZonedDateTime::now().checked_sub(text.parse::<Span>()?.abs());
    text.parse()
        .or_else(|_| local().or_else(|_| ago()).map(|time| time.timestamp()))
        .map_err(|_| "expected a span such as 2h or 3d, or a time such as 2027-01-31 or 2027-01-31T09:00")
}
