//! A small LSP client for the real binary. Its lines count from 1 and its columns from 0.

#![allow(
    dead_code,
    reason = "the tests and the benchmark each use a part of it"
)]

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tower_lsp_server::ls_types::Uri;

pub const BINARY: &str = env!("CARGO_BIN_EXE_ptx-lsp");
/// Only a failure waits this long.
const TIMEOUT: Duration = Duration::from_secs(60);

pub struct Client {
    pub process: Child,
    /// The server's own requests and notifications, as far as nobody has taken them.
    pub heard: Vec<Value>,
    input: Option<ChildStdin>,
    inbox: Receiver<Value>,
    count: u64,
}

impl Client {
    /// Without CUDA tools, unless the settings ask for them.
    pub fn start(root: &Path, settings: Value) -> Self {
        Self::start_with(
            Command::new(BINARY),
            json!({"rootUri": uri(root), "initializationOptions": settings}),
        )
    }

    pub fn start_with(mut command: Command, mut params: Value) -> Self {
        // The tour and the texts of reports are written there.
        command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
        let mut process = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut output = BufReader::new(process.stdout.take().unwrap());
        let (sender, inbox) = mpsc::channel();
        std::thread::spawn(move || {
            while receive(&mut output).is_some_and(|message| sender.send(message).is_ok()) {}
        });
        let mut client = Self {
            input: process.stdin.take(),
            process,
            heard: Vec::new(),
            inbox,
            count: 1,
        };
        if params["initializationOptions"]["ptxas"].is_null() {
            params["initializationOptions"]["ptxas"] = json!({"enabled": false});
        }
        if params["initializationOptions"]["hints"]["estimates"].is_null() {
            params["initializationOptions"]["hints"]["estimates"] = json!(crate::WITH_ESTIMATES);
        }
        if params["capabilities"].is_null() {
            params["capabilities"] = json!({
                "window": {"showDocument": {"support": true}},
                "workspace": {"inlayHint": {"refreshSupport": true}},
                "textDocument": {
                    "documentSymbol": {"hierarchicalDocumentSymbolSupport": true},
                    "hover": {"contentFormat": ["markdown"]},
                    "codeAction": {"codeActionLiteralSupport": {"codeActionKind": {"valueSet": []}}},
                },
            });
        }
        client.request("initialize", params).unwrap();
        client.notify("initialized", json!({}));
        client
    }

    pub fn send(&mut self, framed: &[u8]) {
        self.input.as_ref().unwrap().write_all(framed).unwrap();
    }

    pub fn hang_up(&mut self) {
        self.input = None;
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(&frame(json!({"method": method}), params));
    }

    /// Gives the request's id, and does not wait.
    pub fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.count += 1;
        self.send(&frame(json!({"id": self.count, "method": method}), params));
        self.count
    }

    pub fn finish(&mut self, id: u64) -> Result<Value, String> {
        loop {
            let mut message = self
                .inbox
                .recv_timeout(TIMEOUT)
                .expect("the server answers");
            match message["error"]["message"].as_str() {
                _ if message.get("method").is_some() || message["id"].is_null() => {
                    self.hear(message)
                }
                Some(error) if message["id"] == id => return Err(error.into()),
                None if message["id"] == id => return Ok(message["result"].take()),
                _ => panic!("an answer that nobody waits for: {message}"),
            }
        }
    }

    pub fn request(&mut self, method: &str, params: Value) -> Result<Value, String> {
        let id = self.begin(method, params);
        self.finish(id)
    }

    pub fn ask(&mut self, method: &str, path: &Path, mut params: Value) -> Value {
        params["textDocument"] = json!({"uri": uri(path)});
        self.request(&format!("textDocument/{method}"), params)
            .unwrap()
    }

    pub fn command(&mut self, name: &str, argument: Value) -> Result<Value, String> {
        self.request(
            "workspace/executeCommand",
            json!({"command": format!("ptx-lsp.{name}"), "arguments": [argument]}),
        )
    }

    pub fn open(&mut self, path: &Path) {
        self.send(&opening(path, &std::fs::read_to_string(path).unwrap()));
    }

    pub fn close(&mut self, path: &Path) {
        self.notify(
            "textDocument/didClose",
            json!({"textDocument": {"uri": uri(path)}}),
        );
    }

    /// Replaces the whole text, on disk too.
    pub fn save(&mut self, path: &Path, text: &str) {
        std::fs::write(path, text).unwrap();
        let document = json!({"uri": uri(path), "version": 1});
        self.notify(
            "textDocument/didChange",
            json!({"textDocument": document, "contentChanges": [{"text": text}]}),
        );
        self.notify("textDocument/didSave", json!({"textDocument": document}));
    }

    pub fn edit(&mut self, path: &Path, range: Value, text: &str) {
        self.count += 1;
        let document = json!({"uri": uri(path), "version": self.count});
        let changes = json!([{"range": range, "text": text}]);
        self.notify(
            "textDocument/didChange",
            json!({"textDocument": document, "contentChanges": changes}),
        );
    }

    pub fn hints(&mut self, path: &Path, first: usize, last: usize) -> BTreeMap<usize, String> {
        let hints = self.ask("inlayHint", path, json!({"range": lines(first, last + 1)}));
        let text = |label: &Value| match label.as_array() {
            Some(parts) => parts
                .iter()
                .map(|part| part["value"].as_str().unwrap())
                .collect(),
            None => label.as_str().unwrap().to_string(),
        };
        hints
            .as_array()
            .into_iter()
            .flatten()
            .map(|hint| (line_of(&hint["position"]), text(&hint["label"])))
            .collect()
    }

    pub fn hint(&mut self, path: &Path, line: usize) -> String {
        self.hints(path, line, line)
            .remove(&line)
            .unwrap_or_default()
    }

    pub fn hover(&mut self, path: &Path, line: usize, column: usize) -> String {
        let hover = self.ask("hover", path, json!({"position": position(line, column)}));
        hover["contents"]["value"]
            .as_str()
            .unwrap_or_default()
            .into()
    }

    /// Asks again until the probe gives something.
    #[track_caller]
    pub fn until<T>(&mut self, mut probe: impl FnMut(&mut Self) -> Option<T>) -> T {
        let started = Instant::now();
        loop {
            if let Some(found) = probe(self) {
                return found;
            }
            assert!(
                started.elapsed() < TIMEOUT,
                "it never came; heard {:#}",
                json!(self.heard)
            );
            if let Ok(message) = self.inbox.recv_timeout(Duration::from_millis(10)) {
                self.hear(message);
            }
        }
    }

    /// Waits for a message of the server, and takes it with all of its kind before it.
    #[track_caller]
    pub fn take(&mut self, method: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let is_it = |message: &Value| message["method"] == method && is_wanted(&message["params"]);
        let index = self.until(|client| client.heard.iter().position(is_it));
        let mut taken: Vec<_> = self
            .heard
            .extract_if(..=index, |message| message["method"] == method)
            .collect();
        taken.pop().unwrap()["params"].take()
    }

    #[track_caller]
    pub fn message(&mut self) -> String {
        self.take("window/showMessage", |_| true)["message"]
            .as_str()
            .unwrap()
            .into()
    }

    /// In bytes, as in `VmRSS` and `VmHWM`. Linux alone tells.
    pub fn memory(&self, field: &str) -> Option<u64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id())).ok()?;
        Some(
            status
                .split_once(field)?
                .1
                .split_whitespace()
                .nth(1)?
                .parse::<u64>()
                .ok()?
                << 10,
        )
    }

    fn hear(&mut self, message: Value) {
        if let Some(id) = message
            .get("id")
            .filter(|id| !id.is_null() && self.input.is_some())
        {
            let result = if message["method"] == "window/showDocument" {
                json!({"success": true})
            } else {
                Value::Null
            };
            self.send(&frame(json!({"id": id, "result": result}), Value::Null));
        }
        self.heard.push(message);
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // Hanging up lets the server remove its temporary files.
        self.hang_up();
        if std::thread::panicking() {
            let _ = self.process.kill();
            return;
        }
        self.process.wait().unwrap();
        let unread: Vec<_> = self
            .heard
            .iter()
            .filter(|message| message["method"] == "window/showMessage")
            .collect();
        assert!(unread.is_empty(), "nobody expected {unread:?}");
    }
}

pub fn uri(path: &Path) -> String {
    Uri::from_file_path(path).unwrap().as_str().into()
}

pub fn position(line: usize, column: usize) -> Value {
    json!({"line": line - 1, "character": column})
}

/// From the start of one line to the start of another.
pub fn lines(first: usize, end: usize) -> Value {
    json!({"start": position(first, 0), "end": position(end, 0)})
}

pub fn line_of(position: &Value) -> usize {
    position["line"].as_u64().unwrap() as usize + 1
}

pub fn opening(path: &Path, text: &str) -> Vec<u8> {
    let document = json!({"uri": uri(path), "languageId": path.extension().unwrap().to_str(), "version": 1, "text": text});
    frame(
        json!({"method": "textDocument/didOpen"}),
        json!({"textDocument": document}),
    )
}

fn frame(mut message: Value, params: Value) -> Vec<u8> {
    message["jsonrpc"] = "2.0".into();
    if !params.is_null() {
        message["params"] = params;
    }
    let body = message.to_string();
    format!("Content-Length: {}\r\n\r\n{body}", body.len()).into()
}

fn receive(output: &mut BufReader<impl Read>) -> Option<Value> {
    let headers: Vec<_> = output
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let mut body = vec![
        0;
        headers
            .iter()
            .find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok())?
    ];
    output.read_exact(&mut body).ok()?;
    serde_json::from_slice(&body).ok()
}
