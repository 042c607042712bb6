//! The subcommands' text, JSON and exit status.

use std::process::{Command, Stdio};

use expect_test::expect;
use serde_json::json;

use crate::client::BINARY;
use crate::folder::*;

#[test]
fn the_demo_needs_no_files_and_fits_on_one_screen() {
    let ran = Folder::new().run("demo");
    assert_has(&ran.output, " µs on Tesla V100");
    assert_has(&ran.output, "bank-conflicts: predicted, saves about");
    assert_has(&ran.output, "Pad each row of the array tile");
    assert_has(&ran.output, "44% · 32-way bank conflict · 666 cy");
    assert!(ran.output.lines().count() <= 32, "{}", ran.output);
}

#[test]
fn hot_kernels_and_occupancy_as_text() {
    let folder = Folder::tour();
    expect![[r#"
        before/tour.sm_70.ptx:182:1: ld.global.f32 %f2, [%rd4+12];  49% · uncoalesced 8× · 1815 cy · DRAM 1.8 MiB
        before/tour.sm_70.ptx:183:1: ld.global.f32 %f3, [%rd4];  42% · uncoalesced 8× · 1552 cy · DRAM 238 KiB
        before/tour.sm_70.ptx:122:1: rem.u32 %r11, %r3, %r6;  53% · 154 cy
        note: gpgpu_inst_stats.txt: exact match
        exit 0"#]]
    .assert_eq(&folder.run(&format!("hot {PTX} -n 3")).all());
    expect![[r#"
        Kernel     Line  Arch   Regs  Shared  Block  Occupancy  Limited by     Calls  Cycles     DRAM
        drift       160  sm_70     8     0 B    256       100%  -                  1  10,325    2 MiB
        block_sum    78  sm_70    14   1 KiB    256       100%  -                  1   8,130  256 KiB
        transpose    18  sm_70    14   4 KiB   1024       100%  -                  1   7,468  256 KiB
        smooth      191  sm_70    12  40 KiB    256        25%  shared memory      1   6,779  256 KiB
        From gpgpu_inst_stats.txt (GPGPU-Sim stats): lines
        From sim.log (GPGPU-Sim log): block size, cycles, occupancy, registers, shared memory
        From the sum of its lines: DRAM traffic
        From tour.sm_70.ptxas (ptxas log): spills, stack
        Not used: after/sim.log: it is about after/tour.sm_70.ptx
        Not used: after/tour.sm_70.ptxas: it is about after/tour.sm_70.ptx
        note: gpgpu_inst_stats.txt: exact match
        exit 0"#]]
    .assert_eq(&folder.run(&format!("kernels {PTX}")).all());
    expect![[r#"
        Occupancy: 37.5% on sm_80 (24 of 64 warps, 3 blocks per SM), limited by registers
        For more occupancy: Use at most 64 registers, with __launch_bounds__ or __maxnreg__(64). That gives 50% occupancy.
        exit 0"#]]
    .assert_eq(&folder.run("occupancy --arch sm_80 --block-size 256 --registers 72").all());
}

#[test]
fn json_leaves_out_what_is_unknown() {
    let found = Folder::tour().json(&format!("hot {PTX} --kernel transpose --by bank-conflicts"));
    expect![[r#"
        {
          "kernels": [
            {
              "accesses": 4,
              "arch": "sm_70",
              "block_size": 1024,
              "calls": 1,
              "cost": 98522944,
              "cycles": 7468,
              "display_name": "transpose(float*, float const*, int)",
              "dram_bytes": 262144,
              "judged_accesses": 4,
              "line": 18,
              "name": "_Z9transposePfPKfi",
              "notes": [],
              "occupancy": {
                "blocks_per_sm": 2,
                "limiters": [
                  "warps"
                ],
                "max_warps_per_sm": 64,
                "percent": 100.0,
                "warps_per_sm": 64
              },
              "passed_over": [
                {
                  "format": "gpgpu-sim-log",
                  "path": "./after/sim.log",
                  "reason": "it is about after/tour.sm_70.ptx"
                },
                {
                  "format": "ptxas",
                  "path": "./after/tour.sm_70.ptxas",
                  "reason": "it is about after/tour.sm_70.ptx"
                }
              ],
              "registers": 14,
              "shared_bytes": 4096,
              "short_name": "transpose",
              "sources": [
                {
                  "figures": [
                    "registers",
                    "shared memory",
                    "block size",
                    "cycles",
                    "occupancy"
                  ],
                  "source": "sim.log (GPGPU-Sim log)"
                },
                {
                  "figures": [
                    "stack",
                    "spills"
                  ],
                  "source": "tour.sm_70.ptxas (ptxas log)"
                },
                {
                  "figures": [
                    "lines"
                  ],
                  "source": "gpgpu_inst_stats.txt (GPGPU-Sim stats)"
                },
                {
                  "figures": [
                    "DRAM traffic"
                  ],
                  "source": "the sum of its lines"
                }
              ],
              "spill_load_bytes": 0,
              "spill_store_bytes": 0,
              "stack_bytes": 0,
              "summary": "14 registers · 100% occupancy · 7,468 cycles",
              "unattributed_cost": 0
            }
          ],
          "lines": [
            {
              "bank_conflict_factor": 32.0,
              "column": 1,
              "cost": 26928768,
              "executions": 65536,
              "findings": [
                "bank-conflicts"
              ],
              "hint": "27% · 32-way bank conflict · 411 cy",
              "kernel": "_Z9transposePfPKfi",
              "latency_cycles": 410.900390625,
              "line": 68,
              "share": 0.27332484096293347,
              "source": {
                "file": "/src/tour.cu",
                "line": 20
              },
              "text": "ld.shared.f32 %f2, [%r21];"
            }
          ],
          "profiles": [
            {
              "coverage": 1.0,
              "format": "gpgpu-sim",
              "match": "exact",
              "notes": [],
              "path": "./before/gpgpu_inst_stats.txt"
            },
            {
              "format": "gpgpu-sim-log",
              "notes": [],
              "path": "./before/sim.log"
            },
            {
              "format": "ptxas",
              "notes": [],
              "path": "./before/tour.sm_70.ptxas"
            }
          ],
          "schema": 1
        }"#]]
    .assert_eq(&format!("{found:#}"));
}

#[test]
fn a_setting_outranks_a_log_and_the_source_of_each_fact_is_named() {
    expect![[r#"
        smooth(float*, float const*)
          Resources: 12 registers, 40 KiB shared memory, 0 B stack, no spills
          Launch: blocks of 512 threads
          Occupancy: 50% on the simulated GPU (32 of 64 warps, 2 blocks per SM), limited by shared memory
          For more occupancy: Use at most 32,768 bytes of shared memory for each block, with smaller tiles. That gives 75% occupancy.
          Time: 6,779 cycles in 1 call
          Memory: DRAM traffic 256 KiB
          From your setting: block size
          From sim.log (GPGPU-Sim log): registers, shared memory, cycles
          From tour.sm_70.ptxas (ptxas log): stack, spills
          From the calculator: occupancy
          From gpgpu_inst_stats.txt (GPGPU-Sim stats): lines
          From the sum of its lines: DRAM traffic
          Not used: after/sim.log: it is about after/tour.sm_70.ptx
          Not used: after/tour.sm_70.ptxas: it is about after/tour.sm_70.ptx
        note: gpgpu_inst_stats.txt: exact match
        note: Occupancy and predictions assume blocks of 512, but sim.log (GPGPU-Sim log) measured blocks of 256 and an occupancy of 25%.
        exit 0"#]]
    .assert_eq(&Folder::tour().run(&format!("kernels {PTX} --kernel smooth --block-size 512")).all());
}

#[test]
fn check_exits_with_1_on_an_error() {
    let folder = Folder::tour();
    assert_eq!(
        folder.json(&format!("check {PTX}")),
        json!({"schema": 1, "diagnostics": []})
    );
    folder.replace(PTX, "[%r21];", "[%r99];");
    expect![[r#"
        before/tour.sm_70.ptx:68:21: error: undeclared register `%r99`; `%r<23>` on line 25 ends at `%r22` [undeclared]
        exit 1"#]]
    .assert_eq(&folder.run(&format!("check {PTX} {MENDED}")).all());
}

#[test]
fn bad_input_names_the_file_and_exits_with_2() {
    let folder = Folder::tour();
    folder.write("empty.ptx", "");
    folder.write(
        "book.ptx",
        "<book>\n<p>Some words</p>\n<p>More</p>\n</book>\n",
    );
    folder.write("cut.txt", &tour_file(STATS)[..1020]);
    let runs = [
        "hot absent.ptx",
        "hot empty.ptx",
        "check book.ptx",
        "hot before",
        "hot cut.txt",
        "extract before/sim.log",
    ];
    let ran = runs.map(|arguments| folder.run(arguments));
    assert!(
        ran.iter()
            .all(|ran| ran.status == 2 && ran.output.is_empty())
    );
    expect![[r#"
        error: cannot read absent.ptx: No such file or directory (os error 2)
        error: cannot read empty.ptx: it is empty
        error: book.ptx is not PTX
        error: cannot read before: it is a folder
        error: cannot read ./cut.txt: it is cut short in its last row
        error: before/sim.log holds no PTX. Only Nsight Compute reports and binaries do.
    "#]]
    .assert_eq(&ran.map(|ran| ran.notes).concat());
    assert_has(
        folder.run(&format!("hot {PTX} --profile README.md")).notes,
        "README.md is in none of the formats that are read: ",
    );
}

#[test]
fn a_closed_pipe_is_no_error() {
    let mut demo = Command::new(BINARY)
        .arg("demo")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(demo.stdout.take());
    let ran = demo.wait_with_output().unwrap();
    assert!(ran.status.success() && !String::from_utf8_lossy(&ran.stderr).contains("error"));
}

#[test]
fn a_files_text_cannot_command_the_terminal_or_become_markup() {
    let folder = Folder::tour();
    folder.replace(PTX, "[%r21];", "[%r21]; // \x1b[2J<img src=x>");
    let text = folder
        .run_command(
            Command::new(BINARY)
                .args(["annotate", PTX, "--no-ptxas"])
                .env("CLICOLOR_FORCE", "1"),
        )
        .output;
    assert!(text.contains("\x1b[0m") && !text.contains("\x1b[2J"));
    assert_has(
        folder.run(&format!("annotate {PTX} --format html")).output,
        "&lt;img src=x&gt;",
    );
}
