//! With a real ptxas and nvdisasm on PATH: `cargo test -- --ignored`.

use serde_json::{Value, json};

use crate::client::{Client, line_of, lines, uri};
use crate::folder::*;

fn enabled() -> Value {
    json!({"ptxas": {"enabled": true}, "blockSize": 256})
}

#[test]
fn without_ptxas_hover_says_how_to_get_registers() {
    let (folder, _) = Folder::bare("k.ptx");
    let (mut client, ptx) = folder.open("k.ptx");
    assert_has(
        client.hover(&ptx, SMOOTH, 20),
        "Registers are unknown. ptxas is turned off",
    );
    let (mut client, ptx) = folder.open_with("k.ptx", json!({"ptxas": {"path": "absent"}}));
    client.until(|client| {
        client
            .hover(&ptx, SMOOTH, 20)
            .contains("there is no ptxas at")
            .then_some(())
    });
}

#[test]
#[ignore = "needs ptxas and nvdisasm"]
fn a_bare_file_gets_registers_advice_and_machine_code() {
    let (folder, _) = Folder::bare("k.ptx");
    let (mut client, ptx) = folder.open_with("k.ptx", enabled());
    let advice = client.take("textDocument/publishDiagnostics", |it| {
        it["diagnostics"] != json!([])
    })["diagnostics"][0]
        .take();
    assert_eq!(
        (line_of(&advice["range"]["start"]), &advice["severity"]),
        (SMOOTH, &json!(3))
    );
    assert_has(&advice["message"], "limited by shared memory");
    assert_has(&advice["message"], "Use at most");
    assert_has(client.hover(&ptx, SMOOTH, 20), "(local build): registers");
    let hover = client.hover(&ptx, CONFLICT, 1);
    assert_has(hover.split_once("SASS of a local build").unwrap().1, "LDS");
}

#[test]
#[ignore = "needs ptxas"]
fn its_errors_come_on_save() {
    let folder = Folder::tour();
    let (mut client, ptx) = folder.open_with(PTX, enabled());
    client.edit(
        &ptx,
        lines(CONFLICT, CONFLICT + 1),
        "ld.shared.f64 %f2, [%r21];\n",
    );
    client.notify(
        "textDocument/didSave",
        json!({"textDocument": {"uri": uri(&ptx)}}),
    );
    let found = client.take("textDocument/publishDiagnostics", |it| {
        it["diagnostics"][0]["code"] == "ptxas"
    });
    assert_eq!(
        line_of(&found["diagnostics"][0]["range"]["start"]),
        CONFLICT
    );
    assert_has(client.hover(&ptx, SMOOTH, 20), "12 registers");
}

#[test]
#[ignore = "needs ptxas"]
fn it_alone_gates_registers_spills_and_occupancy() {
    let folder = Folder::tour();
    let gate = |gates: &str| {
        folder.run_with_ptxas(&format!(
            "diff {MENDED} {PTX} --no-discovery --fail-on {gates}"
        ))
    };
    assert_eq!(gate("spills").status, 0);
    assert_has(
        gate("occupancy --block-size 256").notes,
        "regression in smooth: occupancy",
    );
    assert_eq!(gate("occupancy").status, 2);
}

/// The two loads look like one of 8 bytes, but nothing uses the second, so ptxas keeps only the
/// first.
const HALF_USED_PAIR: &str = "\
.version 8.0
.target sm_80
.address_size 64
.visible .entry pair(.param .u64 out) .reqntid 128 {
    .reg .b32 %r<6>; .reg .b64 %rd; .shared .align 16 .b8 tile[1024];
    mov.u32 %r1, %tid.x; mov.u32 %r2, tile; mad.lo.s32 %r3, %r1, 8, %r2;
    ld.shared.u32 %r4, [%r3];
    ld.shared.u32 %r5, [%r3+4];
    ld.param.u64 %rd, [out]; st.global.u32 [%rd], %r4;
    ret;
}
";

#[test]
#[ignore = "needs ptxas"]
fn its_machine_code_says_which_accesses_are_merged() {
    let folder = Folder::new();
    folder.write("k.ptx", HALF_USED_PAIR);
    assert!(!folder.run("annotate k.ptx").all().contains("bank conflict"));
    assert_has(
        folder.run_with_ptxas("annotate k.ptx").all(),
        "~2-way bank conflict",
    );
    let (mut client, ptx) = folder.open_with("k.ptx", enabled());
    client.until(|client| {
        client
            .hint(&ptx, 7)
            .contains("~2-way bank conflict")
            .then_some(())
    });
}

#[test]
#[ignore = "needs ptxas"]
fn a_build_of_one_side_alone_is_no_regression() {
    let folder = Folder::new();
    let made_up_log = "ptxas info    : Compiling entry function 'pair' for 'sm_80'\n\
        ptxas info    : Function properties for pair\n\
        0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads\n\
        ptxas info    : Used 8 registers, 1024 bytes smem\n";
    folder.write("logged/k.ptx", HALF_USED_PAIR);
    folder.write("logged/k.log", made_up_log);
    folder.write("bare/k.ptx", HALF_USED_PAIR);
    let ran = folder.run_with_ptxas("diff logged/k.ptx bare/k.ptx --fail-on bank-conflicts");
    assert_eq!(
        (ran.status, ran.all().contains("2-way")),
        (0, false),
        "{}",
        ran.all()
    );
}

#[test]
#[ignore = "needs ptxas"]
fn a_baseline_is_on_equal_terms_before_and_after_a_build() {
    let folder = Folder::new();
    folder.write("old/k.ptx", HALF_USED_PAIR);
    folder.write("k.ptx", HALF_USED_PAIR);
    let (mut client, ptx) = folder.open_with("k.ptx", enabled());
    let conflict =
        |client: &mut Client| Some(client.hint(&ptx, 7)).filter(|hint| hint.contains("2-way"));
    let plain = client.until(conflict);
    client
        .command(
            "setBaseline",
            json!({"uri": uri(&ptx), "path": "old/k.ptx"}),
        )
        .unwrap();
    client.edit(&ptx, lines(10, 10), "bar.sync 0;\n");
    assert_eq!(client.hint(&ptx, 7), "");
    client.notify(
        "textDocument/didSave",
        json!({"textDocument": {"uri": uri(&ptx)}}),
    );
    assert_eq!(client.until(conflict), plain);
}

#[test]
#[ignore = "needs ptxas"]
fn a_spill_stays_when_a_compiler_rewrites_the_open_file() {
    let folder = Folder::new();
    let text = include_str!("../../server/synthetic/fixtures/spills.ptx");
    folder.write("k.ptx", text);
    let (mut client, ptx) = folder.open_with("k.ptx", enabled());
    let spills_at = |version: Option<u64>| {
        move |it: &Value| {
            version.is_none_or(|version| it["version"] == version)
                && it.to_string().contains("spills")
        }
    };
    client.take("textDocument/publishDiagnostics", spills_at(None));
    let rewritten = text.replace("ret;", "bar.sync 0; ret;");
    folder.write("k.ptx", &rewritten);
    let document = json!({"uri": crate::client::uri(&ptx), "version": 77});
    client.notify(
        "textDocument/didChange",
        json!({"textDocument": document, "contentChanges": [{"text": rewritten}]}),
    );
    client.take("textDocument/publishDiagnostics", spills_at(Some(77)));
}
