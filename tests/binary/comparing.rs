//! `diff`, its gate, and a baseline in the editor.

use expect_test::expect;
use serde_json::json;

use crate::client::{lines, uri};
use crate::folder::*;
use synthetic::SyntheticReport;

#[test]
fn the_verdict_leads_and_the_changed_lines_follow() {
    expect![[r#"
        block_sum(float*, float const*): faster
          cycles 8,130 → 6,829 (−16%)
          registers 14 → 10
          same: spills 0 B, occupancy 100%, DRAM 256 KiB
        transpose(float*, float const*, int): faster
          cycles 7,468 → 6,509 (−13%)
          gone: 32-way bank conflict (PTX line 68) at tour.cu:20
          same: registers 14, spills 0 B, occupancy 100%, DRAM 256 KiB
        drift(float*, float const*, float): faster
          cycles 10,325 → 6,444 (−38%)
          registers 8 → 10
          DRAM 2 MiB → 512 KiB (−75%)
          gone: uncoalesced 8× (PTX line 182 and 2 more) at tour.cu:39
          same: spills 0 B, occupancy 100%
        smooth(float*, float const*): faster
          cycles 6,779 → 6,256 (−7.7%)
          occupancy 25% → 100%
          same: registers 12, spills 0 B, DRAM 256 KiB

        Source            PTX line  Changed most
        tour.cu:39 → 35  182 → 179  ld.global.f32 %f2, [%rd6];  41% · uncoalesced access gone · 651 cy (was 1815) · DRAM 256 KiB
        tour.cu:20 → 16    68 → 66  ld.shared.f32 %f2, [%r19];  3% · bank conflict gone · 33 cy (was 411)
        tour.cu:39 → 35  183 → 181  ld.global.f32 %f3, [%rd7];  49% · uncoalesced access gone · 786 cy (was 1552) · DRAM 256 KiB
        tour.cu:39 → 35  185 → 183  st.global.f32 [%rd7], %f4;  <1% · uncoalesced access gone · 4 cy (was 71)
    "#]]
    .assert_eq(&Folder::tour().run(&format!("diff {PTX} {MENDED} -n 4")).output);
}

#[test]
fn each_gate_names_its_regression() {
    let folder = Folder::tour();
    let gate = |options: &str| folder.run(&format!("diff {MENDED} {PTX} --fail-on {options}"));
    let ran = gate("time,registers,spills,occupancy,bank-conflicts,coalescing --tolerance 20");
    expect![[r#"
        note: gpgpu_inst_stats.txt: exact match
        note: gpgpu_inst_stats.txt: exact match
        error: regression in drift: cycles 6,444 → 10,325 (+60%) at tour.cu:37
        error: regression in block_sum: registers 10 → 14 at tour.cu:24
        note: --fail-on spills passed for 4 kernels
        error: regression in smooth: occupancy 100% → 25% at tour.cu:43
        error: regression in transpose: 32-way bank conflict (PTX line 68) at tour.cu:20
        error: regression in drift: uncoalesced 8× (PTX line 182 and 2 more) at tour.cu:39
    "#]]
    .assert_eq(&ran.notes);
    assert_eq!(
        [
            ran.status,
            gate("time --tolerance 70").status,
            gate("time --kernel smooth").status
        ],
        [1, 0, 1]
    );
}

#[test]
fn predictions_gate_with_no_profile_and_no_data_never_passes() {
    let folder = Folder::tour();
    let gate = |options: &str| {
        folder.run(&format!(
            "diff {MENDED} {PTX} --no-discovery --fail-on {options}"
        ))
    };
    assert_has(
        gate("bank-conflicts --block-size 32x32").all(),
        "regression in transpose: ~32-way bank conflict (PTX line 68)",
    );
    assert_eq!(
        ["coalescing", "time", "registers", "spills", "occupancy"].map(|name| gate(name).status),
        [1, 2, 2, 2, 2]
    );
}

#[test]
fn one_run_is_not_held_against_itself() {
    let folder = Folder::tour();
    folder.write(
        "before/new.ptx",
        tour_file(PTX).replace("[%rd4+12]", "[%rd4+16]"),
    );
    let ran = folder.run(&format!("diff {PTX} before/new.ptx --fail-on time"));
    assert_has(
        &ran.notes,
        "both sides have the figures of before/gpgpu_inst_stats.txt",
    );
    assert_eq!(ran.status, 2);
}

#[test]
fn a_renamed_kernel_is_paired_on_request() {
    let folder = Folder::tour();
    folder.replace(MENDED, "_Z9transposePfPKfi", "padded");
    let diff = |pair: &str| {
        folder
            .run(&format!(
                "diff {PTX} {MENDED} --no-discovery --block-size 32x32{pair}"
            ))
            .output
    };
    assert_has(diff(""), "padded: only after");
    assert_has(
        diff(" --pair transpose=padded"),
        "padded: better\n  gone: ~32-way bank conflict (PTX line 68)",
    );
}

#[test]
fn two_profilers_are_not_subtracted_and_unpaired_kernels_are_listed() {
    let folder = Folder::tour();
    folder.write(
        "reports/synthetic.ncu-rep",
        SyntheticReport::tour(1).bytes(),
    );
    let ran = folder.run(&format!(
        "diff reports/synthetic.ncu-rep {MENDED} -n 1 --fail-on time"
    ));
    expect![[r#"
        transpose(float*, float const*, int): better
          registers 16 → 14
          gone: 32-way bank conflict (PTX line 68) at tour.cu:20
          same: occupancy 100%
          Time and DRAM traffic are not compared: their sources differ (Nsight Compute report, GPGPU-Sim log).
          The architectures differ: sm_80 before, sm_70 after.
          Costs of two profilers do not compare, so only the findings of lines do.
        block_sum(float*, float const*): only after
        drift(float*, float const*, float): only after
        smooth(float*, float const*): only after

        Source           PTX line  Changed most
        tour.cu:20 → 16   68 → 66  ld.shared.f32 %f2, [%r19];  3% · bank conflict gone · 33 cy
        note: gpgpu_inst_stats.txt: exact match
        error: --fail-on time has no data to check. Both sides need a run by the same profiler on the same kind of GPU, or known launches whose estimates differ by more than the model's error
        exit 2"#]]
    .assert_eq(&ran.all());
}

#[test]
fn a_baseline_shows_in_hints_lenses_and_hovers() {
    let folder = Folder::tour();
    let (mut client, ptx) = folder.open(MENDED);
    let plain = client.hint(&ptx, 66);
    client
        .command("setBaseline", json!({"uri": uri(&ptx), "path": PTX}))
        .unwrap();
    client.edit(&ptx, lines(1, 1), "\n");
    expect!["3% · bank conflict gone · 33 cy (was 411)"].assert_eq(&client.hint(&ptx, 67));
    expect![
        "faster: cycles −7.7%, occupancy was 25% · 12 registers · 100% occupancy · 6,256 cycles · hottest line: 215 (67%)"
    ]
    .assert_eq(client.ask("codeLens", &ptx, json!({}))[3]["command"]["title"].as_str().unwrap());
    assert_has(
        client.hover(&ptx, 67, 15),
        "In the baseline, line 68: 27% · 32-way bank conflict · 411 cy",
    );
    assert_has(client.hover(&ptx, 190, 20), "occupancy 25% → 100%");
    client
        .command("setBaseline", json!({"uri": uri(&ptx)}))
        .unwrap();
    assert_eq!(client.hint(&ptx, 67), plain);
}

/// A made-up kernel that reads `array[INDEX]`, where `%t` is the thread's index and `%n` a
/// parameter.
fn reading_kernel(name: &str, index: &str) -> String {
    format!(
        ".visible .entry {name}(.param .u64 array, .param .u32 n)\n{{\n.reg .b32 %t, %n, %i;\n.reg .b64 %p, %a;\n\
         .loc 1 2 0\nld.param.u64 %p, [array];\nld.param.u32 %n, [n];\nmov.u32 %t, %tid.x;\n{index}\n\
         .loc 1 3 0\nmad.wide.s32 %a, %i, 4, %p;\nld.global.u32 %i, [%a];\nret;\n}}\n"
    )
}

fn versions(before: &str, after: &str) -> Folder {
    let folder = Folder::new();
    for (name, kernels) in [("old.ptx", before), ("new.ptx", after)] {
        folder.write(
            name,
            format!(
                ".version 8.0\n.target sm_80\n.address_size 64\n{kernels}.file 1 \"src/k.cu\"\n"
            ),
        );
    }
    folder
}

const NEIGHBOURS: &str = "mov.u32 %i, %t;";
const STRIDED: &str = "mul.lo.s32 %i, %t, %n;";
const GATHERED: &str = "mad.wide.s32 %a, %t, 4, %p; ld.global.u32 %i, [%a];";

#[test]
fn a_run_time_stride_fails_the_gate_at_its_source_line() {
    let folder = versions(
        &reading_kernel("_Z1kILi1EEvPii", NEIGHBOURS),
        &reading_kernel("_Z1kILi2EEvPii", STRIDED),
    );
    let gate = |options: &str| folder.run(&format!("diff {options} --fail-on coalescing"));
    expect![[r#"
        ::error file=src/k.cu,line=3,title=ptx-lsp%3A coalescing::Regression in k<2>: ~uncoalesced up to 8×
        error: regression in k<2>: ~uncoalesced up to 8× (PTX line 15) at k.cu:3
        exit 1"#]]
    .assert_eq(&gate("old.ptx new.ptx --format github").all());
    assert_eq!(gate("new.ptx old.ptx --strict").status, 0);
    assert_eq!(gate("old.ptx new.ptx --argument n=1").status, 0);
    assert_has(
        gate("old.ptx new.ptx --argument 1=2").notes,
        "~uncoalesced 2× (PTX line 15) at k.cu:3",
    );
}

#[test]
fn a_strict_gate_fails_on_an_unknown_line_or_a_new_kernel_but_not_on_one_that_is_gone() {
    let known = reading_kernel("k", NEIGHBOURS);
    let other = reading_kernel("other", NEIGHBOURS);
    let statuses = |before: &str, after: &str| {
        let folder = versions(before, after);
        ["", " --strict"].map(|flag| {
            folder
                .run(&format!("diff old.ptx new.ptx --fail-on coalescing{flag}"))
                .status
        })
    };
    assert_eq!(statuses(&known, &reading_kernel("k", GATHERED)), [0, 1]);
    assert_eq!(statuses(&known, &format!("{known}{other}")), [0, 1]);
    assert_eq!(statuses(&format!("{known}{other}"), &known), [0, 0]);
}

#[test]
fn further_unrolling_of_an_old_finding_is_no_regression() {
    let before = reading_kernel("k", STRIDED);
    let status = |more: &str| {
        let folder = versions(
            &before,
            &before.replace(
                "ret;",
                &format!("{more} ld.global.u32 %i, [%a+4096];\nret;"),
            ),
        );
        folder
            .run("diff old.ptx new.ptx --fail-on coalescing")
            .status
    };
    assert_eq!([status(""), status(".loc 1 4 0\n")], [0, 1]);
}

#[test]
fn local_memory_is_gated_without_ptxas_and_warnings_by_its_log() {
    let before = reading_kernel("k", NEIGHBOURS);
    let array = ".local .align 4 .b8 depot[64];\n.loc 1 7 0\nld.local.u32 %i, [depot];\nret;";
    let folder = versions(&before, &before.replace("ret;", array));
    let ran = folder.run("diff old.ptx new.ptx --fail-on local-memory");
    assert_eq!(
        (ran.status, &*ran.notes),
        (
            1,
            "error: regression in k: local memory 0 B → 64 B at k.cu:7\n"
        )
    );
    assert_eq!(
        folder
            .run("diff new.ptx old.ptx --fail-on local-memory")
            .status,
        0
    );
    assert_eq!(
        folder
            .run("diff old.ptx new.ptx --fail-on compiler-warnings")
            .status,
        2
    );

    // Made up, in the form of ptxas's own.
    let log = "ptxas info    : Compiling entry function 'k' for 'sm_80'\nptxas info    : Function properties for k\n    \
               0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads\nptxas info    : Used 8 registers\n";
    let warning = "ptxas info    : (C7510) Potential Performance Loss: wgmma.mma_async instructions are serialized due to \
                   a call in the function 'k'\n";
    folder.write("quiet.log", log);
    folder.write("warned.log", format!("{warning}{log}"));
    let gate = |before: &str, after: &str| {
        folder.run(&format!(
            "diff old.ptx new.ptx --profile {before}.log --profile {after}.log --fail-on compiler-warnings"
        ))
    };
    assert_has(
        gate("quiet", "warned").notes,
        "regression in k: Potential Performance Loss: wgmma",
    );
    assert_eq!(
        [
            gate("quiet", "warned").status,
            gate("warned", "quiet").status
        ],
        [1, 0]
    );
}

#[test]
fn check_annotates_a_pull_request() {
    let folder = versions(
        "",
        &format!(
            "// ptx-lsp: K=4\n{}",
            reading_kernel("k", "mov.u32 %i, %absent;")
        ),
    );
    expect![[r#"
        ::warning file=new.ptx,line=4,title=launch-comment::there is no parameter K. The kernel has 2 parameters; give a name, or an index from 0
        ::error file=new.ptx,line=13,title=undeclared::undeclared register `%25absent`
        exit 1"#]].assert_eq(&folder.run("check new.ptx --format github").all());
}

#[test]
fn a_fault_that_only_shrank_is_not_gone_and_its_line_is_not_worse() {
    let before = reading_kernel("k", "mul.lo.s32 %i, %t, 8;");
    let after = reading_kernel("k", "shl.b32 %i, %t, 1;");
    // The second is so changed that only its finding pairs the load.
    for after in [
        after.clone(),
        after.replace("ld.global.u32 %i, [%a];", "st.global.u32 [%a], %t;"),
    ] {
        let folder = versions(&before, &after);
        let listing = folder.run("diff old.ptx new.ptx").output;
        assert_has(
            &listing,
            "k: better\n  smaller: ~uncoalesced 2× (PTX line 15) at k.cu:3, was ~uncoalesced 8×",
        );
        assert!(!listing.contains("gone"), "{listing}");
        let page = folder.run("diff old.ptx new.ptx --format html").output;
        assert!(page.contains("<tr class=\"improved") && !page.contains("<tr class=\"regressed"));
    }
}

#[test]
fn a_fault_that_can_no_longer_be_judged_is_not_gone() {
    let before = reading_kernel("k", "mul.lo.s32 %i, %t, 8;");
    let listing = versions(&before, &reading_kernel("k", GATHERED))
        .run("diff old.ptx new.ptx")
        .output;
    assert!(
        listing.starts_with("k: no verdict") && !listing.contains("gone:"),
        "{listing}"
    );
}

#[test]
fn registers_and_occupancy_alone_give_no_verdict() {
    let folder = Folder::new();
    for (name, registers) in [("old.log", 32), ("new.log", 128)] {
        let made_up =
            "ptxas info    : Compiling entry function 'k' for 'sm_80'\nptxas info    : Used";
        folder.write(name, format!("{made_up} {registers} registers\n"));
    }
    let verdict = |sides: &str| {
        folder.json(&format!("diff {sides} --block-size 256"))["kernels"][0]["verdict"].take()
    };
    assert_eq!(
        ["old.log new.log", "new.log old.log"].map(verdict),
        ["no verdict"; 2]
    );
    assert_eq!(verdict("old.log old.log"), "unchanged");
    assert_eq!(
        folder
            .run("diff old.log new.log --fail-on registers")
            .status,
        1
    );
}

#[test]
fn kernels_of_one_name_in_two_modules_are_each_gated() {
    let header = ".version 8.0\n.target sm_80\n.address_size 64\n";
    let status = |before: [&str; 2], after: [&str; 2]| {
        let [before, after] =
            [before, after].map(|indexes| indexes.map(|it| reading_kernel("k", it)).join(header));
        versions(&before, &after)
            .run("diff old.ptx new.ptx --fail-on coalescing")
            .status
    };
    assert_eq!(status([STRIDED, NEIGHBOURS], [STRIDED, STRIDED]), 1);
    assert_eq!(status([STRIDED, NEIGHBOURS], [NEIGHBOURS, STRIDED]), 0);
}
