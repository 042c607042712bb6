//! Each language feature once through the protocol. Their own tests are beside them.

use std::path::Path;

use expect_test::expect;
use serde_json::{Value, json};

use crate::client::{Client, line_of, lines, position, uri};
use crate::folder::*;

const TEXT: &str = "\
.version 8.0
.target sm_80
.address_size 64
.func helper() { ret; }
.entry _Z1kv() {
.reg .b32 %r<3>;
/* é😀 */ mov.u32 %r1, 1;
add.u32 %r2, %r1, %r1;
call helper;
}
";

fn opened() -> (Folder, Client, std::path::PathBuf) {
    let folder = Folder::new();
    folder.write("k.ptx", TEXT);
    let (client, path) = folder.open("k.ptx");
    (folder, client, path)
}

fn at(client: &mut Client, method: &str, path: &Path, line: usize, column: usize) -> Value {
    let context = json!({"includeDeclaration": false, "triggerKind": 1, "isRetrigger": false});
    client.ask(
        method,
        path,
        json!({"position": position(line, column), "context": context, "newName": "%one"}),
    )
}

fn starts(places: &Value) -> Vec<(usize, u64)> {
    let start = |place: &Value| {
        (
            line_of(&place["range"]["start"]),
            place["range"]["start"]["character"].as_u64().unwrap(),
        )
    };
    places.as_array().map_or_else(
        || vec![start(places)],
        |places| places.iter().map(start).collect(),
    )
}

#[test]
fn a_register_leads_to_its_write_its_declaration_and_its_uses() {
    let (_folder, mut client, path) = opened();
    assert_eq!(
        starts(&at(&mut client, "definition", &path, 8, 14)),
        [(7, 18)]
    );
    assert_eq!(
        starts(&at(&mut client, "declaration", &path, 8, 14)),
        [(6, 10)]
    );
    assert_eq!(
        starts(&at(&mut client, "references", &path, 8, 14)),
        [(7, 18), (8, 13), (8, 18)]
    );
    let highlights = at(&mut client, "documentHighlight", &path, 8, 14);
    let kinds: Vec<_> = highlights
        .as_array()
        .unwrap()
        .iter()
        .map(|found| found["kind"].as_u64().unwrap())
        .collect();
    assert!(kinds.ends_with(&[3, 2, 2]), "{kinds:?}");
    let edits = at(&mut client, "rename", &path, 8, 14)["changes"][uri(&path)].take();
    assert_eq!(starts(&edits), [(6, 10), (7, 18), (8, 13), (8, 18)]);
    let refused = client.request(
        "textDocument/prepareRename",
        json!({"textDocument": {"uri": uri(&path)}, "position": position(8, 1)}),
    );
    assert!(refused.is_err());
}

#[test]
fn symbols_calls_and_folds() {
    let (_folder, mut client, path) = opened();
    assert_eq!(
        client.ask("documentSymbol", &path, json!({}))[0]["name"],
        "helper"
    );
    assert_eq!(
        client
            .request("workspace/symbol", json!({"query": "hlp"}))
            .unwrap()[0]["name"],
        "helper"
    );
    let item = at(&mut client, "prepareCallHierarchy", &path, 9, 7)[0].take();
    let caller = client
        .request("callHierarchy/incomingCalls", json!({"item": item}))
        .unwrap()[0]["from"]
        .take();
    assert_eq!(
        client
            .request("callHierarchy/outgoingCalls", json!({"item": caller}))
            .unwrap()[0]["to"],
        item
    );
    assert_eq!(
        client.ask("foldingRange", &path, json!({})),
        json!([{"startLine": 4, "endLine": 8}])
    );
}

#[test]
fn completion_signatures_and_tokens() {
    let (_folder, mut client, path) = opened();
    assert_has(at(&mut client, "completion", &path, 8, 4), "s32");
    assert_eq!(
        at(&mut client, "signatureHelp", &path, 8, 14)["activeParameter"],
        1
    );
    let tokens = client.ask("semanticTokens/range", &path, json!({"range": lines(7, 8)}));
    expect!["[6,0,9,0,0,0,10,3,3,0,0,3,4,5,0,0,5,3,8,2,0,5,1,2,0]"]
        .assert_eq(&tokens["data"].to_string());
}

#[test]
fn diagnostics_come_and_go_with_edits() {
    let (_folder, mut client, path) = opened();
    let next = |client: &mut Client| {
        client.take("textDocument/publishDiagnostics", |_| true)["diagnostics"].take()
    };
    assert_eq!(next(&mut client), json!([]));
    client.edit(&path, lines(8, 9), "add.u32 %r3,, 1;\nmvo.u32 %r7, 1;\n");
    let found = next(&mut client);
    let describe = |it: &Value| {
        format!(
            "{} {} {}\n",
            line_of(&it["range"]["start"]),
            it["code"],
            it["message"]
        )
    };
    expect![[r#"
        8 "syntax" "unexpected `,`"
        9 "unknown-opcode" "unknown opcode `mvo`; did you mean `mov`?"
        9 "undeclared" "undeclared register `%r7`; `%r<3>` on line 6 ends at `%r2`"
    "#]]
    .assert_eq(
        &found
            .as_array()
            .unwrap()
            .iter()
            .map(describe)
            .collect::<String>(),
    );
    client.close(&path);
    assert_eq!(next(&mut client), json!([]));
}
