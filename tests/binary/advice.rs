//! `advise` and `ptx-lsp/advice`, on the tour's real run and on a report with made-up figures.

use expect_test::expect;
use serde_json::{Value, json};

use crate::client::uri;
use crate::folder::*;
use synthetic::{CALLS_CUBIN, SyntheticLaunch, SyntheticReport, without_lines};

fn summary(answer: &Value) -> String {
    let item = |it: &Value| {
        format!(
            "{} {} {}:{}\n",
            it["kind"], it["basis"], it["line"], it["source"]["line"]
        )
    };
    answer["advice"]
        .as_array()
        .unwrap()
        .iter()
        .map(item)
        .collect()
}

#[test]
fn each_fault_of_the_tour_is_one_item_and_goes_with_its_cure() {
    let folder = Folder::tour();
    expect![[r#"
        "coalescing" "measured" 182:39
        "bank-conflicts" "measured" 68:20
        "divergence" "measured" 124:30
        "occupancy" "measured" 191:43
    "#]]
    .assert_eq(&summary(&folder.json(&format!("advise {PTX}"))));
    // With no fault left, the next step is a rewrite.
    assert_eq!(
        summary(&folder.json(&format!("advise {MENDED}"))),
        "\"reduction\" \"predicted\" 125:26\n"
    );
}

#[test]
fn the_editor_and_the_command_line_agree() {
    let folder = Folder::tour();
    let (mut client, ptx) = folder.open(PTX);
    let answer = client
        .request("ptx-lsp/advice", json!({"uri": uri(&ptx)}))
        .unwrap();
    assert_eq!(
        summary(&answer),
        summary(&folder.json(&format!("advise {PTX}")))
    );
    assert_has(client.hover(&ptx, CONFLICT, 1), "Pad each row");
}

#[test]
fn a_simulated_saving_is_the_models_until_the_time_of_a_launch_is_known() {
    let folder = Folder::tour();
    let saving =
        || folder.json(&format!("advise {PTX} --kernel drift"))["advice"][0]["saving"].as_f64();
    assert!(saving() > Some(0.2), "{:?}", saving());
    // A made-up latency, which no cure can shorten.
    folder.replace(
        "before/sim.log",
        "-gpgpu_shader_cta",
        "-gpgpu_kernel_launch_latency 9000\n-gpgpu_shader_cta",
    );
    assert!(
        saving().is_some_and(|saving| saving > 0.0 && saving < 1.0 - 9000.0 / 10_325.0),
        "{:?}",
        saving()
    );
}

#[test]
fn a_prediction_has_a_saving_from_the_model() {
    let (folder, _) = Folder::bare("k.ptx");
    let first =
        folder.json("advise k.ptx --kernel transpose --block-size 32x32")["advice"][0].take();
    assert_eq!(
        (&first["kind"], &first["basis"]),
        (&json!("bank-conflicts"), &json!("predicted"))
    );
    let saving = first["saving"].as_f64().unwrap();
    assert!((0.1..0.9).contains(&saving), "{saving}");
}

#[test]
fn a_report_without_counts_names_all_that_it_lacks_and_one_command() {
    let folder = Folder::new();
    let launch = SyntheticLaunch::new("ratio", [32, 1, 1], 1000);
    folder.write(
        "bare.ncu-rep",
        SyntheticReport::new(&without_lines(CALLS_CUBIN), vec![launch]).bytes(),
    );
    let output = folder.run("advise bare.ncu-rep").output.replace('\n', " ");
    assert!(
        output.contains("-lineinfo") && output.matches("ncu --set full").count() == 1,
        "{output}"
    );
}

#[test]
fn an_item_without_a_line_names_its_instruction() {
    let folder = Folder::new();
    let launch = SyntheticLaunch::new("ratio", [32, 1, 1], 1000)
        .instruction(0x40, 32, "selected", 900)
        .global(0x40, 32);
    folder.write(
        "bare.ncu-rep",
        SyntheticReport::new(&without_lines(CALLS_CUBIN), vec![launch]).bytes(),
    );
    assert_has(folder.run("advise bare.ncu-rep").output, "--> ratio+0x0040");
}

#[test]
fn every_format_keeps_to_the_limit() {
    let folder = Folder::new();
    folder.write("synthetic.ncu-rep", SyntheticReport::tour(4).bytes());
    let all = folder.json("advise synthetic.ncu-rep")["advice"].take();
    let [first, second] =
        [0, 1].map(|index| all[index]["cure"].as_str().unwrap()[..24].to_string());
    for format in ["text", "json", "github"] {
        let output = folder
            .run(&format!("advise synthetic.ncu-rep -n 1 --format {format}"))
            .output;
        assert!(
            output.contains(&first) && !output.contains(&second),
            "{format}: {output}"
        );
    }
    let page = folder
        .run("advise synthetic.ncu-rep -n 1 --format html")
        .output;
    let (unfolded, folded) = page.split_once("<details").unwrap();
    assert!(unfolded.contains(&first) && !unfolded.contains(&second) && folded.contains(&second));
}

/// NVIDIA's textbook transpose in small: a column of a tile, in a block of unknown shape.
const TILE: &str = ".version 8.0\n.target sm_86\n.address_size 64\n.entry turn(.param .u32 n) BOUND {\n\
    .shared .align 4 .b8 t[4096]; mov.u32 b, t; mov.u32 x, %tid.x; mov.u32 y, %tid.y;\n\
    mad.lo.u32 r, x, 128, b; mad.lo.u32 a, y, 4, r; ld.shared.f32 v, [a];\n\
    ld.shared.f32 w, [b];\n}\n";

fn on_one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn what_was_not_judged_is_counted_with_the_one_thing_that_would_help() {
    let folder = Folder::new();
    folder.write("k.ptx", TILE.replace("BOUND", ""));
    let said = on_one_line(&folder.run("advise k.ptx").output);
    assert_has(
        &said,
        "32-way bank conflict. That is for an assumed block of 32×32",
    );
    let counts = |options: &str| {
        let kernel = folder.json(format!("kernels k.ptx {options}").trim())["kernels"][0].take();
        [
            kernel["accesses"].clone(),
            kernel["judged_accesses"].clone(),
        ]
    };
    assert_eq!([counts(""), counts("--block-size 32x8")], [[2, 2], [2, 2]]);

    folder.write(
        "k.ptx",
        TILE.replace("BOUND", ".reqntid 32").replace(
            "mad.lo.u32 r, x, 128",
            "ld.param.u32 s, [n]; mad.lo.u32 r, x, s",
        ),
    );
    assert_has(
        on_one_line(&folder.run("advise k.ptx").output),
        "depend on the kernel's arguments",
    );
}

#[test]
fn a_mended_kernel_does_not_lack_data() {
    let said = Folder::tour().run(&format!("advise {MENDED}")).output;
    assert_has(&said, "reduction in block_sum: predicted");
    assert!(
        !said.contains("too little data") && !said.contains("costs 2%"),
        "{said}"
    );
}

#[test]
fn a_launch_that_cannot_happen_is_the_first_item_and_has_no_occupancy() {
    let folder = Folder::new();
    let first = |options: &str| {
        let mut answer = folder.json(format!("advise k.ptx {options}").trim());
        assert!(
            answer["kernels"][0]["occupancy"]["percent"]
                .as_f64()
                .is_none_or(|percent| percent == 0.0)
        );
        let item = answer["advice"][0].take();
        assert_eq!(item["kind"], "launch");
        item["message"].clone()
    };
    folder.write("k.ptx", TILE.replace("BOUND", ""));
    assert_has(
        first("--block-size 32x8 --dynamic-shared 196608"),
        "192 KiB of shared memory, and sm_86 gives at most 99 KiB",
    );
    folder.write(
        "k.ptx",
        TILE.replace("BOUND", ".maxntid 128")
            .replace(".entry", "// ptx-lsp: block=32x8\n.entry"),
    );
    assert_has(first(""), "256 threads, and its launch bound allows 128");
}

#[test]
fn a_fault_that_several_builds_of_a_kernel_have_is_one_item() {
    let folder = Folder::new();
    let build = |(name, arch): (&str, &str)| {
        format!(
            "ptxas info    : Compiling entry function '{name}' for '{arch}'\n\
             ptxas info    : Function properties for {name}\n    \
             64 bytes stack frame, 64 bytes spill stores, 64 bytes spill loads\nptxas info    : Used 64 registers\n"
        )
    };
    let builds = [
        ("_Z1kILi1EEvv", "sm_80"),
        ("_Z1kILi2EEvv", "sm_80"),
        ("_Z1kILi1EEvv", "sm_86"),
        ("other", "sm_80"),
    ];
    folder.write("build.log", builds.map(build).concat());
    let advice = folder.json("advise build.log")["advice"].take();
    assert_eq!(advice.as_array().unwrap().len(), 2);
    assert_has(advice, "3 builds of this kernel have this fault");
}

#[test]
fn a_heading_has_the_time_of_one_launch() {
    let folder = Folder::new();
    let launch = |time| SyntheticLaunch::new("ratio", [32, 1, 1], time);
    folder.write(
        "two.ncu-rep",
        SyntheticReport::new(CALLS_CUBIN, vec![launch(1000), launch(3000)]).bytes(),
    );
    assert_has(
        folder.run("advise two.ncu-rep --format html").output,
        "2 µs, the mean of 2 launches",
    );
}

#[test]
#[ignore = "needs ptxas"]
fn a_kernel_that_does_not_assemble_is_not_called_faultless() {
    let folder = Folder::new();
    folder.write("k.ptx", TILE.replace("BOUND", ""));
    assert_has(
        folder.run_with_ptxas("advise k.ptx").output,
        "It cannot be launched: it does not assemble",
    );
}

#[test]
#[ignore = "needs nvcc"]
fn a_clean_load_does_not_speak_for_a_store_on_its_line_and_a_source_launch_can_be_refused() {
    let folder = Folder::new();
    let source = "__global__ void k(float *o, const float *in, const int *to) {\n\
        o[to[threadIdx.x]] = in[threadIdx.x];\n}\nvoid go(float *o, int *to) { k<<<1, THREADS>>>(o, o, to); }";
    folder.write("k.cu", source.replace("THREADS", "256"));
    let lines = folder
        .run_with_ptxas("annotate k.cu --build --format json")
        .output;
    assert!(
        lines.contains("registers") && !lines.contains("coalescing_factor"),
        "{lines}"
    );
    folder.write("k.cu", source.replace("THREADS", "2048"));
    assert_has(
        folder.run_with_ptxas("advise k.cu --build").output,
        "its block has 2,048 threads",
    );
}

#[test]
fn an_editor_is_told_of_a_setting_where_the_command_line_is_told_of_a_flag() {
    let folder = Folder::new();
    folder.write("k.ptx", TILE.replace("BOUND", ""));
    assert_has(folder.run("advise k.ptx").output, "--block-size");
    let (mut client, ptx) = folder.open("k.ptx");
    let answer = client
        .request("ptx-lsp/advice", json!({"uri": uri(&ptx)}))
        .unwrap();
    let said = format!("{answer} {}", client.hover(&ptx, 6, 70));
    assert_has(&said, "the blockSize setting");
    assert!(!said.contains("--block-size"), "{said}");
}
