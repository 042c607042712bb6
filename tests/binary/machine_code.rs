//! Machine code: reports without lines, binaries, spills. The cubins are real, and the reports'
//! figures are made up.

use std::path::PathBuf;
use std::process::Command;

use expect_test::expect;
use serde_json::{Value, json};
use tower_lsp_server::ls_types::Uri;

use crate::client::{Client, line_of, lines, uri};
use crate::folder::*;
use synthetic::{SPILLS_CUBIN, SyntheticReport, TOUR_CUBIN, without_lines, without_ptx};

const SPILLS_PTX: &str = include_str!("../../server/synthetic/fixtures/spills.ptx");

fn with_report(cubin: Vec<u8>) -> Folder {
    let folder = Folder::new();
    folder.write(
        "run.ncu-rep",
        SyntheticReport {
            cubin,
            ..SyntheticReport::tour(4)
        }
        .bytes(),
    );
    folder
}

/// Opens the text that the server asks to show, and gives it with the line that it chose.
fn follow(client: &mut Client) -> (PathBuf, usize) {
    let shown = client.take("window/showDocument", |_| true);
    let path = shown["uri"]
        .as_str()
        .unwrap()
        .parse::<Uri>()
        .unwrap()
        .to_file_path()
        .unwrap()
        .into_owned();
    assert_has(client.message(), "Instructions have no text");
    client.open(&path);
    (path, line_of(&shown["selection"]["start"]))
}

fn json_with_tools(folder: &Folder, arguments: &str) -> Value {
    let ran = folder.run_with_ptxas(&format!("{arguments} --format json"));
    serde_json::from_str(&ran.output).unwrap_or_else(|_| panic!("no JSON: {}", ran.notes))
}

fn items<'a>(output: &'a Value, list: &str) -> impl Iterator<Item = &'a Value> {
    output[list].as_array().unwrap().iter()
}

#[test]
fn a_report_without_lines_gives_instructions_with_no_tool() {
    let folder = with_report(without_lines(TOUR_CUBIN));
    expect![[r#"
        drift+0x0090: other  80% · waits for 0x0070 and 0x0080
        transpose+0x0140: LDS  50% · 32-way bank conflict · shared or SFU queue full · stalls others 16%
        smooth+0x00b0: STS  75% · waits for 0x0070 (global load)
        note: no line is measured. The report has no line information for this kernel. Compile with `nvcc -lineinfo`, then run `ncu --set full --import-source yes --target-processes all --launch-count 20 -o REPORT PROGRAM`.
        note: Instructions have no text, since CUDA tools are turned off.
        exit 0"#]].assert_eq(&folder.run("hot run.ncu-rep -n 3").all());
    let hot = folder.json("hot run.ncu-rep");
    let first = &hot["instructions"][0];
    assert_eq!(
        json!([first["offset"], first["cost"], first["waits_for_offsets"]]),
        json!([0x90, 1200, [0x70, 0x80]])
    );
    assert_eq!(hot["lines"], json!([]));
    let advice = folder.json("advise run.ncu-rep --kernel transpose")["advice"][0].take();
    assert_eq!(
        json!([advice["kind"], advice["offset"]]),
        json!(["bank-conflicts", 0x140])
    );
    let all = folder.json("annotate run.ncu-rep --sass --kernel transpose");
    assert_eq!(
        items(&all, "instructions")
            .filter_map(|it| it["cost"].as_u64())
            .sum::<u64>(),
        1000
    );
}

#[test]
fn an_editor_shows_instructions_as_it_shows_lines_and_never_with_another_builds_figures() {
    let folder = with_report(without_lines(TOUR_CUBIN));
    let mut client = Client::start(&folder.root, json!({}));
    client
        .command(
            "openReport",
            json!({"path": "run.ncu-rep", "kernel": "transpose"}),
        )
        .unwrap();
    let (listing, line) = follow(&mut client);
    assert_has(
        std::fs::read_to_string(&listing)
            .unwrap()
            .lines()
            .nth(line - 1)
            .unwrap(),
        "0x0140 */  LDS",
    );
    assert_has(client.hint(&listing, line), "50% · 32-way bank conflict");
    assert_has(client.hover(&listing, line, 20), "Samples: 500");
    let advice = client.request("ptx-lsp/advice", json!({"uri": uri(&listing)}));
    assert_eq!(advice.unwrap()["advice"][0]["line"], line);
    let lens = client.ask("codeLens", &listing, json!({}))[0].take();
    assert_has(
        &lens["command"]["title"],
        &format!("hottest line: {line} (50%)"),
    );
    assert_has(client.hover(&listing, 3, 10), "Hottest lines");
    client.edit(&listing, lines(1, 1), "\n");
    assert_has(client.hint(&listing, line + 1), "50%");
    let mut heard = client.heard.iter();
    assert!(!heard.any(|it| it["method"] == "textDocument/publishDiagnostics"));

    // A later server has only the files.
    drop(client);
    let mut client = Client::start(&folder.root, json!({}));
    client.open(&listing);
    assert_has(client.hint(&listing, line), "50% · 32-way bank conflict");

    const LDS: [u8; 2] = [0x84, 0x79];
    let mut rebuilt = without_lines(TOUR_CUBIN);
    // Each shared load gets another register, which a listing without text does not show.
    (0..TOUR_CUBIN.len())
        .filter(|&at| TOUR_CUBIN[at..].starts_with(&LDS))
        .for_each(|at| rebuilt[at + 2] ^= 1);
    folder.write(
        "run.ncu-rep",
        SyntheticReport {
            cubin: rebuilt,
            ..SyntheticReport::tour(8)
        }
        .bytes(),
    );
    client.until(|client| client.hints(&listing, 1, 100).is_empty().then_some(()));
}

#[test]
fn the_machine_code_of_a_ptx_line_is_one_command_away() {
    let folder = with_report(TOUR_CUBIN.into());
    folder.write("k.ptx", format!("\n\n{}", tour_file(PTX)));
    let all = folder.json("annotate k.ptx --sass --kernel transpose");
    assert_eq!(
        items(&all, "instructions")
            .find(|it| it["opcode"] == "LDS")
            .unwrap()["line"],
        CONFLICT + 2
    );
    let (mut client, ptx) = folder.open("k.ptx");
    client
        .command("showMachineCode", json!({"uri": uri(&ptx), "line": 52}))
        .unwrap();
    let (listing, line) = follow(&mut client);
    assert_has(client.hint(&listing, line), "stalls others 30%");

    folder.write("tour.cu", tour_file("before/tour.cu"));
    let place = json!({"uri": uri(&listing), "line": line});
    let source = client.until(|it| it.request("ptx-lsp/counterpart", place.clone()).ok());
    assert_eq!(source["uri"], json!(uri(&folder.path("tour.cu"))));
}

#[test]
fn source_lines_need_no_ptx() {
    let folder = Folder::tour();
    let sources = vec![(
        folder.json(&format!("hot {PTX}"))["lines"][0]["source"]["file"]
            .as_str()
            .unwrap()
            .into(),
        tour_file("before/tour.cu"),
    )];
    let with = |cubin| {
        SyntheticReport {
            cubin,
            sources: sources.clone(),
            ..SyntheticReport::tour(4)
        }
        .bytes()
    };
    folder.write("whole.ncu-rep", with(TOUR_CUBIN.into()));
    folder.write("bare.ncu-rep", with(without_ptx(TOUR_CUBIN)));
    let hottest = |arguments| {
        let hot = folder.json(&format!("hot {arguments} -n 3"));
        items(&hot, "lines")
            .map(|it| json!([it["line"], it["cost"]]))
            .collect::<Vec<_>>()
    };
    let expected = hottest("whole.ncu-rep --source");
    assert_eq!(expected.len(), 3);
    assert_eq!(hottest("bare.ncu-rep --source"), expected);
    assert_eq!(hottest("before/tour.cu --profile bare.ncu-rep"), expected);

    let settings = json!({"profiles": ["bare.ncu-rep"], "discovery": false});
    let (mut client, source) = folder.open_with("before/tour.cu", settings);
    assert_has(client.hint(&source, 20), "32-way bank conflict");
    let lenses = client.ask("codeLens", &source, json!({}));
    assert_has(&lenses, "hottest line: 20");
    let place = json!({"uri": uri(&source), "line": 20});
    client.command("gotoPtx", place).unwrap();
    let (listing, line) = follow(&mut client);
    let text = std::fs::read_to_string(listing).unwrap();
    assert_has(text.lines().nth(line - 2).unwrap(), "tour.cu:20");
}

#[test]
fn a_binary_with_the_same_code_lends_its_lines() {
    let folder = with_report(without_lines(TOUR_CUBIN));
    folder.write("same.cubin", TOUR_CUBIN);
    let hot = folder.json("hot run.ncu-rep --profile same.cubin --by bank-conflicts");
    assert_eq!(
        (&hot["lines"][0]["line"], &hot["lines"][0]["cost"]),
        (&json!(CONFLICT), &json!(500))
    );
}

#[test]
fn a_binary_gives_resources_spills_and_ptx_and_is_gated() {
    let folder = Folder::new();
    folder.write("k.cubin", SPILLS_CUBIN);
    expect![[r#"
        crowded
          Resources: 24 registers, 400 B shared memory, 40 B stack, spills (36 B stored, 36 B loaded)
          Launch: blocks of 128 threads at most (.maxntid is an upper bound)
          Occupancy: 100% on sm_90a (64 of 64 warps, 16 blocks per SM), limited by warps per SM
          Estimated, not measured: ~latency-bound on H100 80GB HBM3, with an assumed launch
          Estimated from: a dry run of the PTX, for 131072 blocks of 128 threads, at 1980 MHz
          Assumed: blocks of 128 threads and a grid of 131072 blocks
          From k.cubin (CUDA binary): registers, shared memory, stack, spills, barriers
          From .maxntid: block size
          From the calculator: occupancy
        note: The estimate has no time, since part of the launch is assumed. Give it in a comment above the kernel, as in "ptx-lsp: block=32x8 grid=128x128 n=4096", or with --block-size, --grid-size and --argument.
        exit 0"#]]
    .assert_eq(&folder.run("kernels k.cubin").all());
    let code = folder.json("annotate k.cubin --sass");
    assert!(
        items(&code, "instructions")
            .filter(|it| it["spill"] == true)
            .count()
            >= 2
    );
    assert_eq!(folder.run("extract k.cubin").output.trim(), "./k.ptx");
    assert_has(
        folder.run("kernels k.cubin --arch sm_80").notes,
        "no code for sm_80, only for sm_90a",
    );

    let mut unspilled = SPILLS_CUBIN.to_vec();
    let list = unspilled
        .windows(2)
        .position(|record| record == [0x04, 0x55])
        .unwrap();
    unspilled[list + 1] = 0x7F;
    folder.write("before.cubin", unspilled);
    assert_eq!(
        folder
            .run("diff before.cubin k.cubin --fail-on spills")
            .status,
        1
    );
    assert_eq!(
        folder
            .run("diff k.cubin k.cubin --fail-on spills,registers --sass")
            .status,
        0
    );

    folder.write("cut.cubin", &SPILLS_CUBIN[..900]);
    let ran = folder.run("kernels cut.cubin");
    assert!(
        ran.status == 2 && ran.notes.contains("cut.cubin: it is damaged"),
        "{}",
        ran.all()
    );
}

#[test]
#[ignore = "needs ptxas 13.2, which made the report's cubin"]
fn a_local_build_lends_its_lines_only_to_the_same_code() {
    let folder = with_report(without_lines(TOUR_CUBIN));
    folder.write("k.ptx", tour_file(PTX));
    assert_eq!(
        json_with_tools(&folder, "hot k.ptx --by bank-conflicts")["lines"][0]["line"],
        CONFLICT
    );
    let (mut client, ptx) = folder.open_with("k.ptx", json!({"ptxas": {"enabled": true}}));
    client.until(|client| client.hint(&ptx, CONFLICT).contains("50%").then_some(()));

    folder.write("k.ptx", tour_file(MENDED));
    let ran = folder.run_with_ptxas("hot k.ptx --kernel transpose");
    assert_has(&ran.notes, "differs from the report's");
    let is_measured = |line: &str| line.starts_with("k.ptx:") && !line.contains("  ~");
    assert!(!ran.output.lines().any(is_measured), "{}", ran.output);
}

#[test]
#[ignore = "needs ptxas and nvdisasm"]
fn spills_are_marked_and_the_hover_leads_to_the_peak() {
    let folder = Folder::new();
    folder.write("k.ptx", SPILLS_PTX);
    let listing = json_with_tools(&folder, "annotate k.ptx");
    let total = |field: &str| {
        items(&listing, "lines")
            .filter_map(|line| line[field].as_u64())
            .sum::<u64>()
    };
    assert_eq!(
        json!(total("spill_store_bytes")),
        listing["kernels"][0]["spill_store_bytes"]
    );
    assert_eq!(
        json!(total("spill_load_bytes")),
        listing["kernels"][0]["spill_load_bytes"]
    );

    let (mut client, ptx) = folder.open_with("k.ptx", json!({"ptxas": {"enabled": true}}));
    let peak = client
        .until(|client| {
            client
                .hints(&ptx, 1, 40)
                .into_iter()
                .find(|it| it.1.contains("the peak"))
        })
        .0;
    assert_has(client.hover(&ptx, 6, 18), &format!("k.ptx#L{peak})"));
    assert_has(client.hover(&ptx, peak, 2), "the most in this function");
}

#[test]
#[ignore = "needs ptxas"]
fn the_listing_of_a_local_build_knows_its_registers_and_spills() {
    let folder = Folder::new();
    folder.write("k.ptx", SPILLS_PTX);
    let (mut client, ptx) = folder.open_with("k.ptx", json!({"ptxas": {"enabled": true}}));
    let place = json!({"uri": uri(&ptx)});
    client.command("showMachineCode", place).unwrap();
    let shown = client.take("window/showDocument", |_| true);
    let shown: Uri = shown["uri"].as_str().unwrap().parse().unwrap();
    let listing = shown.to_file_path().unwrap().into_owned();
    client.open(&listing);
    let advice = client.request("ptx-lsp/advice", json!({"uri": uri(&listing)}));
    let advice = advice.unwrap();
    assert_eq!(advice["advice"][0]["kind"], "spills");
    assert_eq!(advice["kernels"][0]["registers"], 24);
    let status = client.take("ptx-lsp/status", |it| it["uri"] == json!(uri(&listing)));
    assert_eq!(status["state"], "facts");
    assert_eq!(status["problems"], json!([]));
}

#[test]
#[ignore = "needs nvcc"]
fn the_ptx_behind_a_lens_opens_with_no_problem() {
    let folder = Folder::new();
    folder.write(
        "k.cu",
        "__global__ void k(float *a) {\n  a[threadIdx.x] = 1;\n}\n",
    );
    let (mut client, source) = folder.open_with("k.cu", json!({"build": {"enabled": true}}));
    let lens = client.until(|it| it.ask("codeLens", &source, json!({})).get(0).cloned());
    let click = lens["command"].clone();
    client.request("workspace/executeCommand", click).unwrap();
    let shown = client.take("window/showDocument", |_| true);
    let ptx: Uri = shown["uri"].as_str().unwrap().parse().unwrap();
    client.open(&ptx.to_file_path().unwrap());
    let is_final = |it: &Value| it["uri"] == shown["uri"] && it["state"] != "loading";
    assert_eq!(
        client.take("ptx-lsp/status", is_final)["problems"],
        json!([])
    );
}

#[test]
#[ignore = "needs ptxas and nvdisasm"]
fn a_diff_shows_the_instructions_that_changed() {
    let diff = json_with_tools(
        &Folder::tour(),
        &format!("diff {PTX} {MENDED} --sass --kernel transpose"),
    );
    let added: Vec<_> = items(&diff, "instructions")
        .filter(|it| it["change"] == "added")
        .collect();
    assert!(
        added
            .iter()
            .any(|it| it["text"].as_str().unwrap().contains("0x21")),
        "{added:?}"
    );
    assert!(added.iter().all(|it| it["opcode"] != "LDG"), "{added:?}");
}

#[test]
#[ignore = "needs nvcc"]
fn what_nvcc_makes_has_the_figures_that_it_printed() {
    let folder = Folder::tour();
    let kinds = [
        "-c -o k.o",
        "-c --compress-mode=speed -Xfatbin -compress-all -o lz4.o",
        "-lib -o k.a",
        "-dc -o dc.o",
    ];
    let figures = |file: &str| {
        let fields = [
            "name",
            "arch",
            "registers",
            "shared_bytes",
            "spill_store_bytes",
        ];
        let listed = folder.json(&format!("kernels {file}"));
        let mut all: Vec<_> = items(&listed, "kernels")
            .map(|it| json!(fields.map(|field| &it[field])).to_string())
            .collect();
        all.sort();
        all
    };
    for kind in kinds {
        let targets = "-gencode arch=compute_80,code=[compute_80,sm_80] -gencode arch=compute_90a,code=sm_90a";
        let arguments = format!("before/tour.cu -Xptxas -v {targets} {kind}");
        folder.write(
            "build.log",
            folder
                .run_command(Command::new("nvcc").args(arguments.split(' ')))
                .all(),
        );
        assert_eq!(figures("build.log").len(), 8);
        assert_eq!(
            figures(kind.rsplit(' ').next().unwrap()),
            figures("build.log"),
            "{kind}"
        );
    }
    assert_eq!(
        folder.run("extract lz4.o -o out").output.trim(),
        "out/lz4.sm_80.ptx"
    );
    let found = folder.json("annotate k.a --kernel transpose --block-size 32x32");
    assert!(items(&found, "lines").any(|line| line["predicted"]["bank_conflict_factor"] == 32.0));
}
