//! The editor's requests that cover a whole file, each after an edit.

use std::path::Path;
use std::time::Duration;

use serde_json::json;

use crate::client::{Client, lines, position, uri};
use crate::generate::{self, Shape};
use crate::{commands, cpu, median};

const METHODS: [&str; 10] = [
    "textDocument/inlayHint",
    "textDocument/codeLens",
    "textDocument/documentSymbol",
    "textDocument/foldingRange",
    "textDocument/semanticTokens/full",
    "textDocument/references",
    "textDocument/completion",
    "ptx-lsp/hotLines",
    "ptx-lsp/kernels",
    "ptx-lsp/advice",
];
const EDITS: usize = 3;
const EDIT: &str = "bar.warp.sync -1;\n";

pub fn run() {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let tour = commands::tour(folders[0].path());
    let large = generate::run(folders[1].path(), Shape::Kernels, 10_000_000).ptx;
    let [small, large] = [&tour, &large].map(|ptx| {
        let (mut client, line) = open(ptx);
        let params = json!({
            "textDocument": {"uri": uri(ptx)}, "uri": uri(ptx), "position": position(line + 1, 17),
            "range": lines(1, 100_000_000), "context": {"includeDeclaration": true, "triggerKind": 1},
        });
        METHODS.map(|method| {
            median(EDITS, || {
                client.edit(ptx, lines(line, line), EDIT);
                client.request(method, params.clone()).unwrap();
            })
        })
    });
    for (index, method) in METHODS.iter().enumerate() {
        let (small, large) = (small[index], large[index]);
        println!("| An edit and `{method}` on the tour and on 10 MB | {small:.1} and {large:.0} |");
    }
}

pub fn advice_after_edit(ptx: &Path) {
    let (mut client, line) = open(ptx);
    let [first, later] = [(); 2].map(|()| {
        // The check of the file goes on after each edit.
        std::thread::sleep(Duration::from_secs(3));
        let start = cpu::of_server(&client);
        client.edit(ptx, lines(line, line), EDIT);
        client
            .request("ptx-lsp/advice", json!({"uri": uri(ptx)}))
            .unwrap();
        cpu::of_server(&client) - start
    });
    println!("| Advice on real PTX, at first and after an edit, CPU | {first:.0} and {later:.0} |");
}

/// Also gives the line of a load in the middle.
fn open(ptx: &Path) -> (Client, usize) {
    let text = std::fs::read_to_string(ptx).unwrap();
    let loads = (1..).zip(text.lines());
    let loads: Vec<_> = loads
        .filter(|(_, it)| it.trim().starts_with("ld.global"))
        .collect();
    let mut client = Client::start(ptx.parent().unwrap(), json!({}));
    client.open(ptx);
    client.take("textDocument/publishDiagnostics", |_| true);
    (client, loads[loads.len() / 2].0)
}
