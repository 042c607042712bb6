//! `fix`, and the quick fixes.

use std::process::Command;

use serde_json::{Value, json};

use crate::client::{Client, lines};
use crate::folder::*;

const TRANSPOSE: &str = "\
__global__ void turn(float *out, const float *in, int n) {
    __shared__ float tile[SIDE][SIDE];
    int x = threadIdx.x, y = threadIdx.y;
    tile[y][x] = in[(blockIdx.x * SIDE + y) * n + x];
    __syncthreads();
    out[y * n + blockIdx.x * SIDE + x] = tile[x][y];
}
";
const COLUMN_READ: usize = 6;
const LAUNCH: &str = "void run(float *a, float *b) { turn<<<4, dim3(32, 32)>>>(a, b, 128); }\n";

fn with_transpose() -> Folder {
    let folder = Folder::new();
    folder.write("side.h", "#define SIDE 32\n");
    folder.write("k.cu", format!("{TRANSPOSE}#include \"launch.h\"\n"));
    folder.write("launch.h", LAUNCH);
    let entry = json!({"directory": folder.root, "file": "k.cu", "command": "nvcc -include side.h -arch=sm_86 -c k.cu"});
    folder.write("compile_commands.json", json!([entry]).to_string());
    folder
}

fn text_of(folder: &Folder, name: &str) -> String {
    std::fs::read_to_string(folder.path(name)).unwrap()
}

/// What `fix --apply` says of a text, and what it leaves.
fn fixed(text: &str, flags: &str) -> (Value, String) {
    let folder = Folder::new();
    folder.write("k.cu", text);
    let ran = folder.run_with_ptxas(&format!(
        "fix k.cu --build --arch sm_86 --apply --format json{flags}"
    ));
    assert_eq!(ran.status, 0, "{}", ran.notes);
    (
        serde_json::from_str(&ran.output).unwrap(),
        text_of(&folder, "k.cu"),
    )
}

fn quick_fixes(
    client: &mut Client,
    path: &std::path::Path,
    line: usize,
    diagnostics: Value,
) -> Vec<Value> {
    let context = json!({"diagnostics": diagnostics, "only": ["quickfix"]});
    let actions = client.ask(
        "codeAction",
        path,
        json!({"range": lines(line, line), "context": context}),
    );
    actions.as_array().unwrap().clone()
}

fn new_text(action: &Value) -> &Value {
    let (_, edits) = action["edit"]["changes"]
        .as_object()
        .unwrap()
        .iter()
        .next()
        .unwrap();
    &edits[0]["newText"]
}

#[test]
fn nothing_is_compiled_unless_that_was_asked_for() {
    let folder = with_transpose();
    let ran = folder.run_with_ptxas("fix k.cu");
    assert_eq!(ran.status, 2);
    assert_has(ran.notes, "compiling k.cu, which needs ptxas and --build");

    let (mut client, path) = folder.open("k.cu");
    assert!(quick_fixes(&mut client, &path, COLUMN_READ, json!([])).is_empty());
    let asked = json!({"uri": crate::client::uri(&path), "line": COLUMN_READ});
    assert_has(
        client.request("ptx-lsp/fixes", asked).unwrap_err(),
        "build.enabled",
    );
}

#[test]
fn a_mistyped_opcode_is_first_offered_its_correction() {
    let folder = Folder::new();
    folder.write(
        "k.ptx",
        ".version 8.0\n.target sm_80\n.entry k() {\n.reg .b32 %r<2>;\nmvo.u32 %r1, %r0;\n}\n",
    );
    let (mut client, path) = folder.open("k.ptx");
    let found = client.take("textDocument/publishDiagnostics", |_| true)["diagnostics"].take();
    let actions = quick_fixes(&mut client, &path, 5, found);
    assert_eq!(actions[0]["title"], "Change to `mov`");
    assert_eq!(new_text(&actions[0]), "mov");
    assert_eq!(actions[1]["title"], "Add mvo to the opcodes setting");
}

#[test]
#[ignore = "needs nvcc, ptxas and git"]
fn git_takes_the_diff_and_a_second_run_changes_nothing() {
    let folder = with_transpose();
    let before = text_of(&folder, "k.cu").replace('\n', "\r\n");
    folder.write("k.cu", &before);
    let mut fix = Command::new(crate::client::BINARY);
    let diff = fix
        .args(["fix", "k.cu", "--build"])
        .current_dir(&folder.root)
        .output()
        .unwrap()
        .stdout;
    assert_has(
        String::from_utf8_lossy(&diff),
        "Pad `tile` to `[SIDE][SIDE + 1]`: no conflict",
    );
    assert_eq!(text_of(&folder, "k.cu"), before);

    folder.write("fix.diff", diff);
    let applied = folder.run_command(Command::new("git").args(["apply", "fix.diff"]));
    assert_eq!(applied.status, 0, "{}", applied.notes);
    let after = before.replace("[SIDE][SIDE]", "[SIDE][SIDE + 1]");
    assert_eq!(text_of(&folder, "k.cu"), after);
    assert_has(
        folder.run_with_ptxas("fix k.cu --build --apply").notes,
        "no fault was found",
    );
    assert_eq!(text_of(&folder, "k.cu"), after);
}

#[test]
#[ignore = "needs nvcc and ptxas"]
fn a_header_is_proven_through_the_file_that_includes_it() {
    let folder = Folder::new();
    folder.write("src/turn.cuh", format!("#define SIDE 32\n{TRANSPOSE}"));
    folder.write(
        "src/k.cu",
        format!("#include \"../src/turn.cuh\"\n{LAUNCH}"),
    );
    let ran = folder.run_with_ptxas("fix src/k.cu --build --apply");
    assert_has(ran.notes, "written in another file");
    folder.run_with_ptxas("fix src/turn.cuh --build --apply");
    assert_has(text_of(&folder, "src/turn.cuh"), "tile[SIDE][SIDE + 1]");
}

#[test]
#[ignore = "needs nvcc and ptxas"]
fn an_edit_that_changes_results_is_rejected() {
    // The second half of each row is reached by running over the end of the row before.
    let overrunning = TRANSPOSE.replace("tile[y][x] =", "tile[0][y * SIDE + x] =");
    let cancelling =
        "__global__ void k(float *v) { v[threadIdx.x] = (v[threadIdx.x] + 1e6) * 0.1 - 1e5; }
        void run(float *v) { k<<<1, 64>>>(v); }";
    let overlapping = "__global__ void k(float *a, const float *b, int n) {
            for (int r = 0; r < n; r++)
                a[threadIdx.x] += b[r * 64 + threadIdx.x];
        }
        void run(float *v) { float *w = v + 128; k<<<1, 64>>>(w, v, 9); }";
    for (text, reason) in [
        (
            &*format!("#define SIDE 32\n{overrunning}{LAUNCH}"),
            "Pad `tile`",
        ),
        (
            cancelling,
            "it changes what block (0, 0, 0) writes on line 1",
        ),
        (
            overlapping,
            "do not show that `a` and `b` are different buffers",
        ),
    ] {
        let (said, left) = fixed(text, " --inexact");
        assert_eq!(left, text);
        assert_has(&said["rejected"], reason);
    }
}

#[test]
#[ignore = "needs nvcc and ptxas"]
fn fixes_build_on_each_other_and_rounding_changes_only_on_request() {
    let text = "__global__ void k(float *c, const float *a, int w, int h) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    int col = blockIdx.y * blockDim.y + threadIdx.y;
    if (row < h && col < w)
        c[row * w + col] = a[row * w + col] * 0.3 + 0.1;
}
void run(float *c, float *a, int w, int h) {
    dim3 block(32, 8);
    k<<<dim3((h + 31) / 32, (w + 7) / 8), block>>>(c, a, w, h);
}
";
    let (said, left) = fixed(text, "");
    assert_has(&left, "dim3(block.y, block.x)>>>");
    assert_has(&left, "* 0.3 + 0.1;");
    assert_has(&said["rejected"], "--inexact");

    let (said, left) = fixed(text, " --inexact");
    assert_has(&left, "blockIdx.x * blockDim.y + threadIdx.y;");
    let place = &said["fixes"][1]["edits"][0];
    assert_eq!(
        (
            &said["fixes"][1]["exact"],
            &place["line"],
            &place["column"],
            &place["text"]
        ),
        (&json!(false), &json!(5), &json!(50), &json!("f"))
    );
}

#[test]
#[ignore = "needs nvcc and ptxas"]
fn a_quick_fix_is_offered_only_for_the_saved_text() {
    let folder = with_transpose();
    let settings = json!({"build": {"enabled": true}, "ptxas": {"enabled": true}});
    let (mut client, path) = folder.open_with("k.cu", settings);
    client.until(|client| {
        client
            .hint(&path, COLUMN_READ)
            .contains("conflict")
            .then_some(())
    });
    let actions = quick_fixes(&mut client, &path, COLUMN_READ, json!([]));
    assert_eq!(new_text(&actions[0]), "SIDE + 1");
    assert!(quick_fixes(&mut client, &path, 3, json!([])).is_empty());

    client.edit(&path, lines(1, 1), " ");
    assert!(quick_fixes(&mut client, &path, COLUMN_READ, json!([])).is_empty());
}
