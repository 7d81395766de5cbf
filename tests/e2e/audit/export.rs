use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use prost::Message;
use serde_json::json;

use super::column;
use crate::world::{World, eventually};

struct Collector(TcpListener);

struct Delivery {
    stream: TcpStream,
    head: String,
    entries: Vec<serde_json::Value>,
}

impl Collector {
    fn next(&self) -> Delivery {
        let mut accepted = None;
        eventually("the daemon exports", || {
            accepted = self.0.accept().ok();
            accepted.is_some()
        });
        let (stream, _) = accepted.unwrap();
        stream.set_nonblocking(false).unwrap();
        let (mut reader, mut head) = (BufReader::new(stream), String::new());
        while reader.read_line(&mut head).unwrap() > 2 {}
        let head = head.to_lowercase();
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        let mut body = vec![0; length.parse().unwrap()];
        reader.read_exact(&mut body).unwrap();

        let logs = ExportLogsServiceRequest::decode(body.as_slice()).unwrap().resource_logs.remove(0);
        assert_eq!(logs.resource.unwrap().attributes[0].key, "service.name");
        let entries = logs.scope_logs[0].log_records.iter().map(|record| {
            assert!(record.time_unix_nano > 0 && record.event_name.starts_with("phasewall."));
            let fields =
                record.attributes.iter().map(|pair| match pair.value.clone().unwrap().value.unwrap() {
                    Value::StringValue(text) => (pair.key.replace("phasewall.", ""), json!(text)),
                    Value::IntValue(number) => (pair.key.replace("phasewall.", ""), json!(number)),
                    other => panic!("{other:?}"),
                });
            json!(fields.collect::<BTreeMap<_, _>>())
        });
        Delivery { entries: entries.collect(), stream: reader.into_inner(), head }
    }
}

impl Delivery {
    fn answer(mut self, status: &str) -> Vec<serde_json::Value> {
        let answer =
            format!("HTTP/1.1 {status}\r\nlocation: /\r\ncontent-length: 0\r\nconnection: close\r\n\r\n");
        self.stream.write_all(answer.as_bytes()).unwrap();
        self.entries
    }
}

#[test]
fn a_collector_that_hangs_or_fails_delays_no_verdict_and_loses_no_entry() {
    let collector = Collector(TcpListener::bind("127.0.0.1:0").unwrap());
    collector.0.set_nonblocking(true).unwrap();
    let (world, address) = (World::new(), collector.0.local_addr().unwrap());
    world.configure(&format!(
        "otlp_endpoint: http://{address}\notlp_headers: {{ x-team: red }}\nlog_max_entries: 1"
    ));
    world.start(super::GATED, &[]);

    let hanging = collector.next();
    assert!(hanging.head.starts_with("post /v1/logs ") && hanging.head.contains("x-team: red"));
    assert!(hanging.head.contains("content-type: application/x-protobuf"));
    assert_eq!([world.judge_read(), world.judge_line("TOKEN=hush echo x > a")], ["pass", "deny"]);
    let stored = world.logged(&[]);
    world.kill_daemon();
    assert_eq!(world.phase(), "plan");
    collector.next().answer("503 Service Unavailable");
    collector.next().answer("302 Found");

    let taken = collector.next().answer("200 OK");
    assert_eq!(column(&taken, "hash"), column(&stored, "hash"));
    assert_eq!([&taken[2]["command"], &taken[2]["verdict"]], ["TOKEN=[redacted] echo x > a", "deny"]);
    world.judge_read();
    let later = collector.next().answer("200 OK");
    assert_eq!((later.len(), &later[0]["id"]), (1, &json!(4)));
    eventually("what was taken is pruned", || world.logged(&[]).len() == 1);
}
