//! The scripted model: each request that offers tools is answered with the next step.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::Value;

use super::protocols::Protocol;
use super::{Client, Step};

#[derive(Debug, Clone)]
pub struct Request {
    pub model: String,
    pub effort: Option<String>,
    /// The names of the tools on offer.
    pub tools: Vec<String>,
    pub body: Value,
}

struct Script {
    client: Client,
    steps: Vec<Step>,
    /// One for each step that has been given.
    results: Vec<Option<String>>,
    requests: Vec<Request>,
}

/// Serves until it is dropped. Every answer reports 100 tokens in and 10 out.
pub struct Model {
    pub url: String,
    script: Arc<Mutex<Script>>,
}

impl Model {
    pub fn serve(client: Client, steps: &[Step]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let script = Script { client, steps: steps.to_vec(), results: Vec::new(), requests: Vec::new() };
        let script = Arc::new(Mutex::new(script));
        let shared = Arc::downgrade(&script);
        thread::spawn(move || {
            for (stream, script) in listener.incoming().flatten().map_while(|s| Some((s, shared.upgrade()?)))
            {
                thread::spawn(move || exchange(&stream, &script));
            }
        });
        Self { url, script }
    }

    pub fn results(&self) -> Vec<Option<String>> {
        let script = self.script.lock().unwrap();
        (0..script.steps.len()).map(|step| script.results.get(step).cloned().flatten()).collect()
    }

    pub fn requests(&self) -> Vec<Request> {
        self.script.lock().unwrap().requests.clone()
    }
}

fn exchange(mut stream: &TcpStream, script: &Mutex<Script>) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length =
        head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length:")?.trim().parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let path = head.first().and_then(|line| line.strip_prefix("POST ")?.split([' ', '?']).next());
    let (status, events) = match path.and_then(|path| Some((Protocol::at(path)?, path))) {
        Some((protocol, path)) => (
            "200 OK",
            script.lock().unwrap().answer(protocol, protocol.request(path, serde_json::from_slice(&body)?)),
        ),
        None => ("404 Not Found", String::new()),
    };
    let headers =
        format!("Content-Type: text/event-stream\r\nContent-Length: {}\r\nConnection: close", events.len());
    stream.write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{events}").as_bytes())
}

impl Script {
    fn answer(&mut self, protocol: Protocol, request: Request) -> String {
        for (id, output) in protocol.results(&request.body) {
            let step = id.rsplit_once("call_step").and_then(|(_, step)| step.parse().ok());
            if let Some(result) = step.and_then(|step: usize| self.results.get_mut(step)) {
                result.get_or_insert(output);
            }
        }
        let compacting = request.body["client_metadata"].to_string().contains("compaction");
        let number = self.results.len();
        let step = self.steps.get(number).filter(|_| !request.tools.is_empty() && !compacting);
        self.results.extend(step.map(|_| None));
        let call = step.unwrap_or(&Step::Say("done")).call(self.client);
        let events = protocol.events(call, &format!("call_step{number}"), self.requests.len(), &request);
        self.requests.push(request);
        events
    }
}
