//! Times, limits and line costs from the code alone.

use std::process::Command;

use serde_json::{Value, json};

use crate::client::{BINARY, Client, lines, uri};
use crate::folder::*;

/// Each thread copies one float, and reads it `STRIDE` bytes after its neighbour's.
const COPY: &str = ".version 8.0\n.target sm_80\n.address_size 64\nCOMMENT\n\
    .entry copy(.param .u64 to, .param .u64 from) { .reg .b32 b, t, i; .reg .b64 p, q; .reg .f32 v;\n\
    ld.param.u64 p, [to]; ld.param.u64 q, [from]; mov.u32 b, %ctaid.x; mov.u32 t, %tid.x;\n\
    mad.lo.u32 i, b, 256, t; mad.wide.u32 p, i, 4, p; mad.wide.u32 q, i, STRIDE, q;\n\
    ld.global.f32 v, [q];\nst.global.f32 [p], v;\nret;\n}\n";
const LAUNCH: &str = "// ptx-lsp: block=256 grid=262144";
const LOAD_LINE: usize = 8;

fn copy(comment: &str, stride: u32) -> String {
    let text = COPY.replace("COMMENT", comment);
    text.replace("STRIDE", &stride.to_string())
}

fn estimate(folder: &Folder, arguments: &str) -> Value {
    folder.json(&format!("kernels {arguments}"))["kernels"][0]["estimate"].take()
}

#[test]
fn a_copy_takes_the_time_of_its_bytes_on_the_gpu_that_is_named() {
    let folder = Folder::new();
    folder.write("k.ptx", copy(LAUNCH, 4));
    let found = estimate(&folder, "k.ptx --gpu rtx-3080");
    assert_eq!([&found["limit"], &found["gpu"]], ["dram", "RTX 3080"]);
    // 512 MiB at 760 GB/s.
    let at_peak = 706_000;
    assert!((at_peak..at_peak * 5 / 4).contains(&found["time_ns"].as_u64().unwrap()));
    assert_has(estimate(&folder, "k.ptx")["gpu"].to_string(), "A100");
    assert_has(
        folder.run("kernels k.ptx --gpu t4").notes,
        "cannot run code for sm_80",
    );
    assert_has(
        folder.run("kernels k.ptx --gpu voodoo").notes,
        "`ptx-lsp gpus` lists",
    );
    assert_has(folder.run("gpus").output, "RTX 3080");
}

#[test]
fn an_assumed_launch_gives_shares_and_no_time_until_it_is_given() {
    let folder = Folder::new();
    folder.write("k.ptx", copy("", 32));
    let assumed = estimate(&folder, "k.ptx");
    assert!(assumed["time_ns"].is_null() && assumed["limit"] == "dram");
    assert_eq!(assumed["assumed"][0], "blocks of 256 threads");
    assert_has(folder.run("kernels k.ptx").notes, "--grid-size");
    let hottest = &folder.json("hot k.ptx")["lines"][0];
    assert_eq!(hottest["line"], LOAD_LINE);
    assert!(hottest["predicted"]["share"].as_f64() > Some(0.7));
    assert!(hottest["predicted"]["dram_bytes"].is_null() && hottest["share"].is_null());

    let given = "k.ptx --block-size 256 --grid-size 4096";
    assert!(estimate(&folder, given)["time_ns"].is_u64());
    let predicted = &folder.json(&format!("hot {given}"))["lines"][0]["predicted"];
    assert_eq!(
        [&predicted["executions"], &predicted["dram_bytes"]],
        [1 << 20, 32 << 20]
    );
}

#[test]
fn a_measurement_wins() {
    let folder = Folder::tour();
    let answer = folder.json(&format!("hot {PTX}"));
    assert!(answer["kernels"][0]["estimate"].is_null());
    let lines = answer["lines"].as_array().unwrap();
    assert!(!lines.is_empty() && lines.iter().all(|line| line["predicted"].is_null()));
}

#[test]
fn the_gate_on_time_takes_only_a_change_beyond_the_models_error() {
    let folder = Folder::new();
    folder.write("packed/k.ptx", copy(LAUNCH, 4));
    folder.write("strided/k.ptx", copy(LAUNCH, 32));
    folder.write(
        "alike/k.ptx",
        copy(LAUNCH, 4).replace("ret;", "add.u32 i, i, 1; ret;"),
    );
    folder.write("open/k.ptx", copy("", 32));
    let kernel = &folder.json("diff strided/k.ptx packed/k.ptx")["kernels"][0];
    assert_eq!(
        [&kernel["verdict"], &kernel["basis"]],
        ["faster", "predicted"]
    );
    let exit = |after: &str| {
        folder
            .run(&format!("diff packed/k.ptx {after}/k.ptx --fail-on time"))
            .status
    };
    assert_eq!(
        ["packed", "strided", "alike", "open"].map(exit),
        [0, 1, 2, 2]
    );
}

#[test]
fn an_editor_gets_the_lens_and_the_shares_and_they_follow_an_edit() {
    let folder = Folder::new();
    let ptx = folder.write("k.ptx", copy(LAUNCH, 32));
    let settings = json!({"gpu": "RTX 3080", "hints": {"estimates": true}});
    let mut client = Client::start(&folder.root, settings);
    client.open(&ptx);
    let lens = |client: &mut Client| {
        client
            .request("ptx-lsp/kernels", json!({"uri": uri(&ptx)}))
            .unwrap();
        let lenses = client.ask("codeLens", &ptx, json!({}));
        lenses[0]["command"]["title"].as_str().unwrap().to_string()
    };
    let strided = lens(&mut client);
    assert_has(&strided, " ms on RTX 3080 · DRAM-bound");
    assert!(strided.starts_with('~'), "{strided}");
    assert_has(client.hint(&ptx, LOAD_LINE), "% · ~uncoalesced 8× · DRAM ~");
    assert_has(client.hover(&ptx, LOAD_LINE, 1), "Estimated, not measured");

    client.save(&ptx, &copy(LAUNCH, 4));
    assert_has(lens(&mut client), " µs on RTX 3080");
}

#[test]
fn the_comment_that_is_offered_for_an_assumed_launch_gives_a_time() {
    let folder = Folder::new();
    let ptx = folder.write("k.ptx", copy("", 4));
    let mut client = Client::start(&folder.root, json!({"hints": {"estimates": true}}));
    client.open(&ptx);
    client
        .request("ptx-lsp/kernels", json!({"uri": uri(&ptx)}))
        .unwrap();
    let params = json!({"range": lines(5, 5), "context": {"diagnostics": []}});
    let actions = client.ask("codeAction", &ptx, params);
    let mut edits = actions
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &it["edit"]["changes"]);
    let edit = &edits.find(|changes| changes.is_object()).unwrap()[uri(&ptx)][0];
    assert_eq!(edit["range"], lines(5, 5));
    assert_eq!(edit["newText"], "// ptx-lsp: block=256 grid=65536\n");
    folder.write("k.ptx", copy(edit["newText"].as_str().unwrap(), 4));
    assert!(estimate(&folder, "k.ptx")["time_ns"].is_u64());
}

#[test]
#[ignore = "needs nvcc and nvdisasm"]
fn a_binary_without_ptx_has_its_strides_found() {
    let folder = Folder::new();
    let source = "__global__ void flip(float *to, const float *from, int rows, int columns) {\n\
        int i = blockIdx.x * blockDim.x + threadIdx.x; to[i % columns * rows + i / columns] = from[i]; }";
    folder.write("k.cu", source);
    let mut nvcc = Command::new("nvcc");
    nvcc.args(["-cubin", "-arch=sm_86", "k.cu"])
        .current_dir(&folder.root);
    assert!(nvcc.status().unwrap().success());
    let launch = "--block-size 256 --grid-size 4096 --argument 2=1024 --argument 3=1024";
    let mut command = Command::new(BINARY);
    command
        .args(["advise", "k.cubin", "--format", "json"])
        .args(launch.split(' '));
    let printed = command.current_dir(&folder.root).output().unwrap().stdout;
    let answer: Value = serde_json::from_slice(&printed).unwrap();
    let first = &answer["advice"][0];
    assert!(
        first["kind"] == "coalescing" && first["factor"] == 8.0,
        "{first}"
    );
    assert_eq!(answer["kernels"][0]["judged_accesses"], 2);
}
