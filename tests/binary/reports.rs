//! Nsight Compute reports. They are synthetic: real cubins of the tour with made-up figures.

use expect_test::expect;
use serde_json::json;
use tower_lsp_server::ls_types::Uri;

use crate::client::{Client, line_of, lines, uri};
use crate::folder::*;
use synthetic::SyntheticReport;

fn with_report(launches: usize) -> Folder {
    let (folder, _) = Folder::bare("k.ptx");
    folder.write("synthetic.ncu-rep", SyntheticReport::tour(launches).bytes());
    folder
}

#[test]
fn a_report_alone_gives_lines_kernels_and_its_ptx() {
    let folder = with_report(4);
    expect![[r#"
        tour.ptx:184:1: fma.rn.f32 %f4, %f2, %f1, %f3;  80% · waits for lines 182 and 183
        tour.ptx:68:1: ld.shared.f32 %f2, [%r21];  50% · 32-way bank conflict · shared or SFU queue full · stalls others 16%
        tour.ptx:220:1: st.shared.f32 [%r7], %f1;  75% · waits for line 216 (global load)
        tour.ptx:144:1: @%p4 bra $L__BB1_7;  42% · diverges 256 times · waits at a barrier
        tour.ptx:56:1: st.shared.f32 [%r15], %f1;  30% · waits for line 50 (global load)
        tour.ptx:109:1: st.shared.f32 [%r4], %f1;  33% · waits for line 105 (global load)
        note: the lines are those of the report's own PTX, which `ptx-lsp extract` writes out
        exit 0"#]].assert_eq(&folder.run("hot synthetic.ncu-rep -n 6").all());
    expect![[r#"
        Kernel     Line  Arch   Regs  Shared  Block  Occupancy  Limited by     Achieved  Calls   Time  Cycles     DRAM
        drift       160  sm_80    16     0 B    256       100%  -                   40%      1  12 µs  18,000  2.1 MiB
        transpose    18  sm_80    16   4 KiB   1024       100%  -                   40%      1   8 µs  12,000  384 KiB
        block_sum    78  sm_80    16   1 KiB    256       100%  -                   40%      1   6 µs   9,000  384 KiB
        smooth      191  sm_80    16  40 KiB    256        50%  shared memory       40%      1   4 µs   6,000  384 KiB
        All from synthetic.ncu-rep (Nsight Compute report)
        note: These figures are for sm_80; the PTX targets sm_70.
        exit 0"#]]
    .assert_eq(&folder.run("kernels synthetic.ncu-rep").all());
    let extracted = folder.run("extract synthetic.ncu-rep -o out").output;
    assert_eq!(
        folder.json(&format!("hot {}", extracted.trim()))["profiles"][0]["match"],
        "exact"
    );
}

#[test]
fn a_waiting_line_links_to_its_load() {
    let folder = with_report(4);
    let (mut client, ptx) = folder.open("k.ptx");
    let hints = client.ask("inlayHint", &ptx, json!({"range": lines(1, 100)}));
    let parts = hints
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|hint| hint["label"].as_array())
        .flatten();
    let link = parts
        .into_iter()
        .find(|part| part["value"] == "waits for line 68 (shared load)")
        .unwrap();
    assert_eq!(
        (
            line_of(&link["location"]["range"]["start"]),
            &link["command"]["arguments"][0]["line"]
        ),
        (68, &json!(68))
    );
    assert_has(client.hint(&ptx, CONFLICT), "stalls others");
}

#[test]
fn a_dump_with_other_names_is_aligned_and_marked() {
    let folder = with_report(4);
    let renumbered = regex::Regex::new(r"(%[a-z]+)([0-9]+)")
        .unwrap()
        .replace_all(&tour_file(PTX), "${1}1$2")
        .into_owned();
    folder.write(
        "k.ptx",
        renumbered
            .replace("_Z9transposePfPKfi", "jit_1234")
            .replace("$L__BB", "L"),
    );
    let found = folder.json("hot k.ptx --by bank-conflicts");
    let profile = &found["profiles"][0];
    let line = &found["lines"][0];
    assert_eq!(
        json!([
            profile["match"],
            line["line"],
            line["kernel"],
            line["approximate"]
        ]),
        json!(["aligned", CONFLICT, "jit_1234", true])
    );
}

#[test]
fn another_instance_of_a_template_is_not_taken_for_a_renamed_kernel() {
    let folder = with_report(1);
    let mut report = SyntheticReport::tour(1);
    // Of the same length, so that the cubin stays sound.
    let name = "_Z9transposePfPKfi";
    let measured = "_Z5tilesILi16EEvPf";
    let other = "_Z5tilesILi32EEvPf";
    report.cubin = regex::bytes::Regex::new(name)
        .unwrap()
        .replace_all(&report.cubin, measured.as_bytes())
        .into_owned();
    report.launches[0].kernel = measured.into();
    folder.write("synthetic.ncu-rep", report.bytes());
    for (name_in_file, quality) in [(measured, "exact"), (other, "refused")] {
        folder.write("k.ptx", tour_file(PTX).replace(name, name_in_file));
        assert_eq!(folder.json("hot k.ptx")["profiles"][0]["match"], quality);
    }
}

#[test]
fn launches_are_summed_until_one_is_chosen() {
    let folder = with_report(8);
    let cost = |options: &str| {
        folder.json(&format!("kernels k.ptx --kernel transpose{options}"))["kernels"][0]["cost"]
            .as_u64()
    };
    assert_eq!(cost(""), cost(" --launch 4").map(|cost| 2 * cost));
    assert_has(
        folder.run("hot k.ptx --launch 8").notes,
        "there is no launch 8",
    );

    let (mut client, ptx) = folder.open("k.ptx");
    client
        .command("selectLaunch", json!({"uri": uri(&ptx), "launch": 6}))
        .unwrap();
    assert_eq!(
        client
            .hints(&ptx, 1, 238)
            .iter()
            .filter(|(_, hint)| hint.contains('%'))
            .map(|(line, _)| line / 20)
            .min(),
        Some(HOTTEST / 20)
    );
    let launches = client
        .request("ptx-lsp/launches", json!({"uri": uri(&ptx)}))
        .unwrap()["launches"]
        .take();
    assert_eq!(
        (launches.as_array().unwrap().len(), &launches[6]["selected"]),
        (8, &json!(true))
    );
    assert!(
        client
            .command("selectLaunch", json!({"uri": uri(&ptx), "launch": 8}))
            .is_err()
    );
}

#[test]
fn an_editor_opens_a_reports_ptx_and_its_tab_outlives_the_server() {
    let folder = with_report(4);
    let mut client = Client::start(&folder.root, json!({"discovery": false}));
    client
        .command(
            "openReport",
            json!({"path": "synthetic.ncu-rep", "kernel": "drift"}),
        )
        .unwrap();
    let shown = client.take("window/showDocument", |_| true);
    let path = shown["uri"]
        .as_str()
        .unwrap()
        .parse::<Uri>()
        .unwrap()
        .to_file_path()
        .unwrap()
        .into_owned();
    client.open(&path);
    assert_has(
        client.hint(&path, line_of(&shown["selection"]["start"])),
        "waits for line",
    );
    drop(client);
    let mut client = Client::start(&folder.root, json!({"discovery": false}));
    client.open(&path);
    assert_has(
        client.hint(&path, line_of(&shown["selection"]["start"])),
        "waits for line",
    );
    let status = client.take("ptx-lsp/status", |status| status["state"] != "loading");
    assert_has(status["read_only"].as_str().unwrap(), "synthetic.ncu-rep");
}

#[test]
fn a_source_page_reaches_only_the_text_that_it_quotes() {
    let folder = Folder::new();
    let code = "__global__ void flip(float *out) {\n  out[x] = t[x][y];\n}\n";
    set_age(&folder.write("k.cu", code), 100);
    // Made up.
    let page = "File Path,/elsewhere/k.cu\nFunction Name,flip(float *)\n\
        Line No,Source,Address,Source,# Samples,Instructions Executed,L1 Wavefronts Shared,\
        L1 Wavefronts Shared Ideal\n\
        1,__global__ void flip(float *out) {,-,-,100,64,0,0\n,,0x100,NOP,100,64,0,0\n\
        2,out[x] = t[x][y];,-,-,900,64,2048,64\n,,0x110,\"LDS R2, [R4]\",900,64,2048,64\n";
    folder.write("page.csv", page);
    let hottest = &folder.json("hot page.csv --source")["lines"][0];
    assert_eq!(
        (&hottest["line"], &hottest["share"]),
        (&2.into(), &0.9.into())
    );
    assert_has(folder.run("hot page.csv").output, "LDS R2, [R4]");
    assert_has(folder.run("advise page.csv").output, "--> k.cu:2");
    assert_has(folder.run("annotate k.cu").output, "32-way bank conflict");

    set_age(&folder.write("k.cu", code.replace("[x][y]", "[y][x]")), 100);
    assert_has(
        folder.run("annotate k.cu").notes,
        "has changed since the run",
    );
}
