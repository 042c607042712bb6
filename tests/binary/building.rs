//! A CUDA file with no profile: PTX in the workspace, and a compile on save.
//!
//! Most of these use a made-up compiler, which answers with the tour's PTX.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::client::{BINARY, Client, line_of, lines, uri};
use crate::folder::*;

const SOURCE: &str = "src/tour.cu";
const COLUMN_READ: usize = 20;
const CONFLICT_HINT: &str = "~32-way bank conflict";

/// It logs its arguments. `#error` in the source makes it fail, and `#hang` makes it wait.
const COMPILER: &str = r#"#!/bin/sh
here=$(dirname "$0")
echo "$@" >> "$here/calls"
for argument; do
    case $argument in *.cu) source=$argument ;; esac
    output=$argument
done
if grep -q '#error' "$source"; then echo 'tour.cu(1): error: made up'; exit 1; fi
if grep -q '#hang' "$source"; then echo $$ > "$here/hanging"; exec sleep 600; fi
if grep -q 'TILE + 1' "$source"; then version=after; else version=before; fi
sed "s|/src/tour.cu|$source|" "$here/$version.txt" > "$output"
"#;

pub fn project() -> Folder {
    let folder = Folder::new();
    folder.write(SOURCE, tour_file("before/tour.cu"));
    folder.write("tools/before.txt", tour_file(PTX));
    folder.write("tools/after.txt", tour_file(MENDED));
    let compiler = folder.write("tools/nvcc", COMPILER);
    std::fs::set_permissions(compiler, PermissionsExt::from_mode(0o755)).unwrap();
    let command = "ccache ../tools/nvcc -gencode arch=compute_70,code=sm_70 -gencode arch=compute_60,code=sm_60 \
                   @flags.rsp -MD -MF tour.d -c ../src/tour.cu -o tour.o";
    let entry =
        json!({"directory": folder.path("build"), "file": "../src/tour.cu", "command": command});
    folder.write("build/compile_commands.json", json!([entry]).to_string());
    folder.write("build/flags.rsp", "-DFROM_FILE");
    folder
}

fn building(more: Value) -> Value {
    let mut settings = json!({"build": {"enabled": true}, "ptxas": {"enabled": false}});
    more.as_object()
        .into_iter()
        .flatten()
        .for_each(|(key, value)| settings["build"][key] = value.clone());
    settings
}

pub fn calls(folder: &Folder) -> Vec<String> {
    std::fs::read_to_string(folder.path("tools/calls"))
        .unwrap_or_default()
        .lines()
        .map(String::from)
        .collect()
}

fn wait_for_hint(client: &mut Client, path: &Path, line: usize, wanted: &str) {
    client.until(|client| (client.hint(path, line) == wanted).then_some(()));
}

fn status(client: &mut Client, state: &str) -> Value {
    client.take("ptx-lsp/status", |status| status["build"]["state"] == state)
}

#[test]
fn ptx_in_the_workspace_speaks_until_its_source_is_saved() {
    let folder = project();
    set_age(&folder.path(SOURCE), 100);
    set_age(&folder.write("build/tour.ptx", tour_file(PTX)), 99);
    let lines = folder.json("annotate src/tour.cu")["lines"].take();
    let read = lines
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["line"] == COLUMN_READ)
        .unwrap();
    assert_eq!(read["predicted"]["bank_conflict_factor"], 32.0);

    let (mut client, source) = folder.open(SOURCE);
    wait_for_hint(&mut client, &source, COLUMN_READ, CONFLICT_HINT);
    assert_has(client.hover(&source, COLUMN_READ, 8), "tour.cu:62");
    assert_eq!(
        client.hover(&source, COLUMN_READ - 2, 8),
        "",
        "a clean line is left to other servers"
    );
    assert_has(
        &status(&mut client, "off")["summary"],
        "Predicted from tour.ptx for sm_70",
    );

    client.save(
        &source,
        &tour_file("before/tour.cu").replace("[TILE][TILE]", "[TILE][33]"),
    );
    wait_for_hint(&mut client, &source, COLUMN_READ, "");
    assert_has(
        folder.run("annotate src/tour.cu").notes,
        "tour.ptx is older than tour.cu",
    );
    assert!(calls(&folder).is_empty(), "nothing is built unasked");
}

#[test]
fn a_save_is_compiled_and_an_error_leaves_the_last_hints() {
    let folder = project();
    let text = tour_file("before/tour.cu");
    let (mut client, source) = folder.open_with(SOURCE, building(json!({})));
    wait_for_hint(&mut client, &source, COLUMN_READ, CONFLICT_HINT);
    assert_has(&calls(&folder)[0], "-DFROM_FILE -arch=sm_70 -ptx -lineinfo");
    assert_eq!(
        status(&mut client, "done")["build"]["architectures"],
        json!(["sm_60", "sm_70"])
    );

    client.save(&source, &format!("#error\n{text}"));
    assert_eq!(
        status(&mut client, "failed")["build"]["message"],
        "tour.cu(1): error: made up"
    );
    assert_eq!(
        client.hint(&source, COLUMN_READ + 1),
        format!("{CONFLICT_HINT} (old)")
    );

    client.save(&source, &tour_file("after/tour.cu"));
    client.until(|client| {
        client
            .hints(&source, 1, 70)
            .values()
            .all(|hint| !hint.contains("conflict"))
            .then_some(())
    });
    client.until(|_| (calls(&folder).len() == 3).then_some(()));
    assert_eq!(
        folder.path("build").read_dir().unwrap().count(),
        2,
        "the build tree is left as it was"
    );
}

#[test]
fn a_newer_save_stops_an_older_build_and_so_does_the_time_limit() {
    let folder = project();
    let text = tour_file("before/tour.cu");
    folder.write(SOURCE, format!("{text}#hang\n"));
    let (mut client, source) = folder.open_with(SOURCE, building(json!({})));
    let hanging = client.until(|_| {
        std::fs::read_to_string(folder.path("tools/hanging"))
            .ok()
            .filter(|it| !it.is_empty())
    });
    client.save(&source, &text);
    wait_for_hint(&mut client, &source, COLUMN_READ, CONFLICT_HINT);
    assert!(
        !Command::new("sh")
            .args(["-c", &format!("kill -0 {hanging}")])
            .output()
            .unwrap()
            .status
            .success()
    );

    folder.write(SOURCE, format!("{text}#hang\n"));
    let (mut client, _) = folder.open_with(SOURCE, building(json!({"timeout": 1})));
    assert_has(
        &status(&mut client, "failed")["summary"],
        "it took more than 1 s and was stopped",
    );
}

#[test]
fn building_can_be_on_in_some_folders_alone() {
    let folder = project();
    let in_folder = |name| building(json!({"enabled": false, "folders": [folder.path(name)]}));
    let (mut client, _) = folder.open_with(SOURCE, in_folder("tools"));
    status(&mut client, "off");
    assert!(calls(&folder).is_empty());
    client.notify(
        "workspace/didChangeConfiguration",
        json!({"settings": {"ptx-lsp": in_folder("src")}}),
    );
    status(&mut client, "done");
}

#[test]
fn the_architecture_can_be_chosen() {
    let folder = project();
    let (mut client, _) = folder.open_with(SOURCE, building(json!({})));
    status(&mut client, "done");
    client.notify(
        "workspace/didChangeConfiguration",
        json!({"settings": {"ptx-lsp": building(json!({"arch": "sm_60"}))}}),
    );
    assert_has(
        client.until(|_| calls(&folder).get(1).cloned()),
        "-arch=sm_60",
    );
}

#[test]
fn a_lens_leads_to_the_built_ptx_which_knows_its_launch() {
    let folder = project();
    let (mut client, source) = folder.open_with(SOURCE, building(json!({})));
    let lens = client.until(|client| client.ask("codeLens", &source, json!({})).get(0).cloned());
    assert_eq!(line_of(&lens["range"]["start"]), 12);
    assert_has(
        &lens["command"]["title"],
        "fix first: bank conflicts on line 20",
    );
    let advice = client
        .request("ptx-lsp/advice", json!({"uri": uri(&source)}))
        .unwrap()["advice"]
        .take();
    assert_eq!(
        advice
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["kind"] == "bank-conflicts")
            .unwrap()["line"],
        20
    );
    assert_has(client.hover(&source, COLUMN_READ, 8), "**To fix**");
    client
        .request("workspace/executeCommand", lens["command"].clone())
        .unwrap();
    let shown = client.take("window/showDocument", |_| true);
    let text =
        std::fs::read_to_string(shown["uri"].as_str().unwrap().trim_start_matches("file://"))
            .unwrap();
    let above: Vec<_> = text
        .lines()
        .skip(line_of(&shown["selection"]["start"]) - 2)
        .take(2)
        .collect();
    assert_eq!(
        above,
        [
            "// ptx-lsp: block=32x32 shared=0",
            ".visible .entry _Z9transposePfPKfi("
        ]
    );
}

#[test]
fn an_unsaved_edit_moves_the_hints_and_marks_them() {
    let folder = project();
    let (mut client, source) = folder.open_with(SOURCE, building(json!({})));
    wait_for_hint(&mut client, &source, COLUMN_READ, CONFLICT_HINT);
    client.edit(&source, lines(1, 1), "// two\n// lines\n");
    assert_eq!(
        client.hint(&source, COLUMN_READ + 2),
        format!("{CONFLICT_HINT} (old)")
    );
    client.edit(
        &source,
        lines(COLUMN_READ + 2, COLUMN_READ + 3),
        "out[0] = 0;\n",
    );
    assert_eq!(client.hint(&source, COLUMN_READ + 2), "");
}

#[test]
fn a_missing_compiler_is_told_once() {
    let folder = Folder::new();
    let files = ["a.cu", "b.cu"].map(|name| folder.write(name, "__global__ void k() {}"));
    let mut client = Client::start(&folder.root, building(json!({"nvcc": "no/nvcc"})));
    for file in &files {
        client.open(file);
        client.take("ptx-lsp/status", |it| {
            it["uri"] == uri(file) && it["build"]["state"] == "failed"
        });
    }
    assert_has(
        client.message(),
        "Nothing can be built: there is no compiler at",
    );
    client.notify(
        "workspace/didChangeConfiguration",
        json!({"settings": {"ptx-lsp": {"blockSize": "wrong"}}}),
    );
    assert_has(client.message(), "blockSize");
}

#[test]
fn the_command_line_builds_only_when_asked() {
    let folder = project();
    assert_has(
        folder.run_with_ptxas("kernels src/tour.cu").notes,
        "compile it with --build",
    );
    assert_has(
        folder.run("kernels src/tour.cu --build").notes,
        "which --no-ptxas forbids",
    );
    assert!(calls(&folder).is_empty());

    let ran = folder.run_with_ptxas("kernels src/tour.cu --build --kernel transpose --format json");
    let kernel = &serde_json::from_str::<Value>(&ran.output).unwrap()["kernels"][0];
    assert_eq!(
        (&kernel["line"], &kernel["block_size"]),
        (&json!(12), &json!(1024))
    );

    folder.replace(SOURCE, "// Four", "#error");
    let ran = folder.run_with_ptxas("check src/tour.cu --build");
    assert_eq!(
        ran.all(),
        "error: cannot build src/tour.cu: tour.cu(1): error: made up\nexit 2"
    );
}

const HEADER: &str = "template <int PAD>
__global__ void turn(float *out) {
    __shared__ float tile[32][32 + PAD];
    tile[threadIdx.y][threadIdx.x] = out[threadIdx.y * 32 + threadIdx.x];
    __syncthreads();
    out[threadIdx.y * 32 + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}
// ptx-lsp: block=128 step=8
__global__ void gather(float *out, int step) {
    out[threadIdx.x * step] = 0;
}
";

#[test]
#[ignore = "needs nvcc and ptxas"]
fn a_header_shows_each_instance_that_a_file_gave_it() {
    let folder = Folder::new();
    folder.write("turn.cuh", HEADER);
    let launches =
        "void run(float *p) { dim3 b(32, 32); turn<0><<<1, b>>>(p); turn<1><<<1, b>>>(p); }";
    folder.write("main.cu", format!("#include \"turn.cuh\"\n{launches}\n"));
    let listing = folder
        .run_with_ptxas("annotate turn.cuh --build --arch sm_80")
        .all();
    for part in [
        "<0>: ",
        "<1>: ",
        " registers",
        "~32-way bank conflict in turn<0>",
        "~uncoalesced 8×",
    ] {
        assert_has(&listing, part);
    }

    folder.write(
        "padded.cu",
        format!("{}{launches}", HEADER.replace("32 + PAD", "33")),
    );
    let ran = folder.run_command(
        Command::new(BINARY)
            .args("diff padded.cu main.cu --build --fail-on bank-conflicts".split(' ')),
    );
    assert_eq!(ran.status, 1, "{}", ran.all());
}

#[test]
#[ignore = "needs nvcc and ptxas"]
fn spills_and_ptxas_warnings_are_on_source_lines() {
    let folder = Folder::new();
    let text = "__global__ void __launch_bounds__(1024, 9) wide(float *p) {\n    float a[64];\n\
                #pragma unroll\n    for (int i = 0; i < 64; i++) a[i] = ((volatile float *)p)[i];\n    __syncthreads();\n\
                #pragma unroll\n    for (int i = 0; i < 64; i++) ((volatile float *)p)[i] = a[63 - i];\n}\n";
    folder.write("wide.cu", text);
    assert_has(
        folder.run_with_ptxas("check wide.cu --build").output,
        "wide.cu:1:1: warning: ",
    );
    let listing = folder.run_with_ptxas("annotate wide.cu --build").output;
    assert_has(
        listing
            .lines()
            .find(|line| line.contains("a[i] = "))
            .unwrap(),
        "spills",
    );
}
