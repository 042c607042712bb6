//! A client of `ptx-lsp mcp`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::client::BINARY;
use crate::folder::Folder;

pub struct Agent {
    server: Child,
    replies: BufReader<ChildStdout>,
    last_id: u64,
}

impl Agent {
    pub fn start(folder: &Folder, flags: &[&str]) -> Self {
        let mut server = Command::new(BINARY)
            .arg("mcp")
            .args(flags)
            .current_dir(&folder.root)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut agent = Self {
            replies: BufReader::new(server.stdout.take().unwrap()),
            server,
            last_id: 0,
        };
        let client = json!({"name": "test", "version": "1"});
        let greeting =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
        agent.ask("initialize", greeting);
        agent.notify("notifications/initialized", json!({}));
        agent
    }

    pub fn send_line(&mut self, line: &str) {
        writeln!(self.server.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send_line(&json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string());
    }

    /// Gives its id.
    pub fn request(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        let id = self.last_id;
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        self.send_line(&request.to_string());
        id
    }

    pub fn next(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let lines = (&mut self.replies).lines();
        let mut messages = lines.map(|line| serde_json::from_str(&line.unwrap()).unwrap());
        messages.find(is_wanted).expect("the server has ended")
    }

    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        let id = self.request(method, params);
        self.next(|reply| reply["id"] == id)["result"].take()
    }

    /// Its text and its structured content.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> (String, Value) {
        let mut result = self.ask("tools/call", json!({"name": tool, "arguments": arguments}));
        assert_eq!(result["isError"], false, "{result}");
        (text_of(&result), result["structuredContent"].take())
    }

    #[track_caller]
    pub fn refusal(&mut self, tool: &str, arguments: Value) -> String {
        let result = self.ask("tools/call", json!({"name": tool, "arguments": arguments}));
        assert_eq!(result["isError"], true, "{result}");
        text_of(&result)
    }
}

fn text_of(result: &Value) -> String {
    result["content"][0]["text"].as_str().unwrap().into()
}

impl Drop for Agent {
    fn drop(&mut self) {
        drop(self.server.stdin.take());
        let status = self.server.wait().unwrap();
        assert!(status.success() || std::thread::panicking());
    }
}
