//! Races and other bugs, in `check` and in an editor.

use serde_json::{Value, json};

use crate::client::{Client, line_of, lines, uri};
use crate::folder::*;

/// Each thread writes its word on line 8, and reads that of thread 0 on line 10.
const KERNEL: &str = ".version 8.0\n.target sm_80\n.address_size 64\nCOMMENT\n\
    .entry k(.param .u64 out) { .reg .b32 t, a, v; .reg .b64 p; .shared .align 4 .b8 s[256];\n\
    ld.param.u64 p, [out]; mov.u32 t, %tid.x; mov.u32 a, s;\n\
    mad.lo.u32 a, t, 4, a; mad.wide.u32 p, t, 4, p;\n\
    st.shared.u32 [a], t;\nBETWEEN\nld.shared.u32 v, [s];\nst.global.u32 [p], v;\nret;\n}\n";
const LAUNCH: &str = "// ptx-lsp: block=64 grid=1";

fn project(comment: &str, between: &str) -> Folder {
    let folder = Folder::new();
    let text = KERNEL.replace("COMMENT", comment);
    folder.write("k.ptx", text.replace("BETWEEN", between));
    folder
}

fn diagnostics(folder: &Folder, file: &str) -> Vec<Value> {
    let ran = folder.run(&format!("check {file} --format json"));
    let mut answer: Value = serde_json::from_str(&ran.output).unwrap();
    serde_json::from_value(answer["diagnostics"].take()).unwrap()
}

#[test]
fn a_race_under_a_known_launch_is_an_error_with_its_witness() {
    let folder = project(LAUNCH, "");
    let ran = folder.run("check k.ptx");
    assert_eq!(ran.status, 1);
    assert_has(
        ran.output,
        "k.ptx:10:1: error: In block 0, thread 32 reads byte 0 of `s` here while thread 0 writes \
         it on line 8, with no barrier between. [race]",
    );
    assert_eq!(diagnostics(&folder, "k.ptx")[0]["related"]["line"], 8);
    assert!(diagnostics(&project(LAUNCH, "bar.sync 0;"), "k.ptx").is_empty());
}

#[test]
fn a_guessed_launch_and_lockstep_give_warnings() {
    for (comment, reason) in [
        ("", "This assumes blocks of 64 threads"),
        ("// ptx-lsp: block=32", "lockstep"),
    ] {
        let ran = project(comment, "").run("check k.ptx");
        assert_eq!(ran.status, 0);
        assert_has(&ran.output, "warning:");
        assert_has(&ran.output, reason);
    }
}

#[test]
fn an_overrun_needs_the_real_block() {
    let folder = project("", "bar.sync 0;");
    assert!(diagnostics(&folder, "k.ptx").is_empty());
    let found = diagnostics(&folder, "k.ptx --block-size 128");
    assert_eq!(found[0]["code"], "out-of-bounds");
    assert_has(&found[0]["message"], "thread 64 writes byte 256 of `s`");
}

#[test]
fn a_comment_silences_its_codes_on_one_line() {
    let count = |between| diagnostics(&project(LAUNCH, between), "k.ptx").len();
    assert_eq!(count("// ptx-lsp: ignore race"), 0);
    assert_eq!(count("// ptx-lsp: ignore barrier"), 1);
    assert_eq!(count("// ptx-lsp: ignore race\n"), 1);
    assert_eq!(count("mov.u32 v, 0; // ptx-lsp: ignore"), 1);
}

#[test]
fn what_loaded_data_decides_is_noted() {
    let scatter = "ld.global.u32 v, [p]; st.shared.u32 [v], t; bar.sync 0;";
    let ran = project(LAUNCH, scatter).run("check k.ptx");
    assert_eq!((ran.status, ran.output.as_str()), (0, ""));
    assert_has(ran.notes, "only partly checked for bugs: k. Loaded data");
}

#[test]
fn a_block_over_the_kernels_bound_is_refused() {
    let folder = project(LAUNCH, "bar.sync 0;");
    folder.replace("k.ptx", "out) {", "out) .maxntid 32 {");
    let found = diagnostics(&folder, "k.ptx");
    assert_eq!(
        [&found[0]["code"], &found[0]["severity"]],
        ["launch", "error"]
    );
}

fn published(client: &mut Client, count: usize) -> Value {
    let has_count = |it: &Value| it["diagnostics"].as_array().unwrap().len() == count;
    client.take("textDocument/publishDiagnostics", has_count)["diagnostics"].take()
}

#[test]
fn an_editor_links_the_other_access_until_the_race_is_mended() {
    let folder = project(LAUNCH, "");
    let (mut client, path) = folder.open("k.ptx");
    let race = published(&mut client, 1)[0].take();
    assert_eq!(
        [&race["code"], &race["severity"]],
        [&json!("race"), &json!(1)]
    );
    let other = &race["relatedInformation"][0]["location"];
    assert_eq!(other["uri"], uri(&path));
    assert_eq!(line_of(&other["range"]["start"]), 8);

    client.edit(&path, lines(9, 10), "bar.sync 0; ld.shared.u32 v, [s+2];\n");
    assert_eq!(published(&mut client, 1)[0]["code"], "misaligned");
}

#[test]
#[ignore = "needs nvcc"]
fn a_cuda_file_has_its_bugs_on_its_own_lines() {
    let folder = Folder::new();
    folder.write(
        "k.cu",
        "__global__ void k(float *p) {\n__shared__ float s[64];\ns[threadIdx.x] = p[threadIdx.x];\n\
         p[threadIdx.x] = s[0];\n}\n\
         __global__ void tall(float *p) { p[blockIdx.y] = 0; }\n\
         __global__ void none(float *p) { p[blockIdx.x] = 0; }\n\
         __global__ void large(float *p) { p[blockIdx.x] = 0; }\n\
         void go(float *p) {\nk<<<1, 64>>>(p);\ntall<<<dim3(1, 70000), 1>>>(p);\n\
         none<<<100 / 256, 1>>>(p);\nlarge<<<1, 1, 50000>>>(p);\n}\n",
    );
    let output = folder.run_with_ptxas("check k.cu --build").output;
    assert_has(
        &output,
        "k.cu:4:1: error: In block 0, thread 32 reads `s[0]`",
    );
    for line in 11..=13 {
        assert_has(
            &output,
            &format!("k.cu:{line}:1: error: It cannot be launched"),
        );
    }
}
