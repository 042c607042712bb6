//! What real logs, files and clients hold that a first reading misses. The logs are made up.

use std::process::Command;

use serde_json::{Value, json};

use crate::client::{BINARY, Client, lines, position, uri};
use crate::folder::*;

const HEADER: &str = ".version 8.0\n.target sm_80\n.address_size 64\n";

fn kernels_of(log: &str) -> (Value, String) {
    let folder = Folder::new();
    folder.write("build.log", log);
    (
        folder.json("kernels build.log --block-size 128")["kernels"].take(),
        folder.run("kernels build.log").all(),
    )
}

fn ptxas_log(rest: &str) -> String {
    format!(
        "ptxas info    : Compiling entry function 'fill' for 'sm_80'\nptxas info    : Function properties for fill\n\
         \x20   8 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads\n{rest}\n"
    )
}

#[test]
fn a_stack_holds_the_callees_frames_or_is_unknown() {
    let used = "ptxas info    : Used 20 registers, used 0 barriers, 72 bytes cumulative stack size";
    assert_eq!(
        kernels_of(&ptxas_log(used)).0[0]["cumulative_stack_bytes"],
        72
    );
    let recursive = "ptxas warning : Stack size for entry function 'fill' cannot be statically determined\n\
        ptxas info    : Used 20 registers";
    assert_eq!(
        kernels_of(&ptxas_log(recursive)).0[0]["unknown_stack"],
        true
    );
}

#[test]
fn a_kernel_that_did_not_build_has_no_occupancy() {
    let failure = "ptxas error   : Entry function 'fill' uses too much shared data (0x10000 bytes, 0xc000 max)\n\
        ptxas info    : Used 20 registers, 65536 bytes smem";
    let (kernels, text) = kernels_of(&ptxas_log(failure));
    assert!(kernels[0]["occupancy"].is_null(), "{kernels}");
    assert_has(text, "too much shared data");
}

#[test]
fn a_failure_is_json_too() {
    let folder = Folder::new();
    for command in ["kernels absent.ptx", "check absent.ptx"] {
        assert_has(&folder.json(command)["error"], "absent.ptx");
    }
}

#[test]
fn a_direction_override_is_shown_and_not_obeyed() {
    let (folder, _) = Folder::bare("k.ptx");
    folder.replace(
        "k.ptx",
        "ld.shared.f32 %f2, [%r21];",
        "ld.shared.f32 %f2, [%r21]; // a\u{202e}b\u{9b}",
    );
    for format in ["text", "html"] {
        let output = folder
            .run(&format!(
                "annotate k.ptx --block-size 32x32 --format {format}"
            ))
            .output;
        assert!(
            output.contains(r"a\u202eb\u009b") && !output.contains(['\u{202e}', '\u{9b}']),
            "{format}"
        );
    }
}

#[test]
fn a_page_quotes_a_file_outside_the_workspace_only_when_asked() {
    let folder = Folder::new();
    let outside = Folder::new();
    let private = outside.write("private.cu", "not for the page\n");
    let body = ".visible .entry k() {\n.reg .b32 %r<2>;\n.loc 1 1 1\nmov.u32 %r1, 1;\nret;\n}\n";
    folder.write("k.ptx", format!("{HEADER}{body}.file 1 {private:?}\n"));
    folder.write(
        "stats.txt",
        format!("{STATS_HEADER}k.ptx 7 : 32 64 0 0 0 0 0 0 0\n"),
    );
    let page = |flags: &str| {
        folder
            .run(&format!("annotate k.ptx --format html{flags}"))
            .output
    };
    assert!(!page("").contains("not for the page"));
    assert_has(page(" --embed-sources"), "not for the page");
}

#[test]
fn a_forks_opcode_is_one_warning_until_its_quick_fix_is_taken() {
    let folder = Folder::new();
    folder.write(
        "k.ptx",
        format!("{HEADER}.visible .entry k() {{\n.reg .b32 %r<2>;\nwarpsort.u32 %r1, %r0;\n}}\n"),
    );
    let (mut client, ptx) = folder.open("k.ptx");
    let found = client.take("textDocument/publishDiagnostics", |_| true)["diagnostics"].take();
    assert_eq!(found.as_array().unwrap().len(), 1);
    let context = json!({"diagnostics": found, "only": ["quickfix"]});
    let fix = client.ask(
        "codeAction",
        &ptx,
        json!({"range": lines(6, 6), "context": context}),
    )[0]
    .take();
    client
        .request("workspace/executeCommand", fix["command"].clone())
        .unwrap();
    client.take("textDocument/publishDiagnostics", |it| {
        it["diagnostics"] == json!([])
    });
    client
        .heard
        .retain(|message| message["method"] != "window/showMessage");
    assert_eq!(
        folder.json("check k.ptx --opcode warpsort")["diagnostics"],
        json!([])
    );
}

#[test]
fn a_client_that_announces_nothing_gets_plain_answers_under_its_own_spelling() {
    let (folder, path) = Folder::bare("run[1]/k.ptx");
    let own = uri(&path).replace("%5B", "[").replace("%5D", "]");
    let params =
        json!({"rootUri": uri(&folder.root), "capabilities": {}, "trace": "of a later protocol"});
    let mut client = Client::start_with(Command::new(BINARY), params);
    let document = json!({"uri": own, "languageId": "ptx", "version": 1, "text": tour_file(PTX)});
    client.notify("textDocument/didOpen", json!({"textDocument": document}));
    let place = json!({"textDocument": {"uri": own}, "position": position(CONFLICT, 1)});
    let hover = client.request("textDocument/hover", place).unwrap()["contents"].take();
    assert!(
        hover["kind"] == "plaintext" && !hover["value"].as_str().unwrap().contains('`'),
        "{hover}"
    );
    assert_eq!(
        client.take("textDocument/publishDiagnostics", |_| true)["uri"],
        own
    );
}

#[test]
fn requests_out_of_order_or_of_unknown_kinds_get_errors() {
    let folder = Folder::new();
    let mut client = Client::start(&folder.root, json!({}));
    assert_eq!(
        client.request("$/unknown", json!({})).unwrap_err(),
        "Method not found"
    );
    assert_has(
        client.request("textDocument/hover", json!({})).unwrap_err(),
        "missing field",
    );
    assert_eq!(
        client
            .request("initialize", json!({"capabilities": {}}))
            .unwrap_err(),
        "Invalid request"
    );
    assert_eq!(client.request("shutdown", json!({})), Ok(Value::Null));
    assert_eq!(
        client
            .request("workspace/symbol", json!({"query": ""}))
            .unwrap_err(),
        "Invalid request"
    );
}
