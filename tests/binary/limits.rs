//! Input far past real use, under a cap of 512 MiB on memory.

#![cfg(target_os = "linux")]

use std::process::Command;

use serde_json::json;

use crate::client::{BINARY, Client, lines, position};
use crate::folder::*;
use synthetic::SyntheticReport;

const HEADER: &str = ".version 8.0\n.target sm_80\n.address_size 64\n";

fn capped(arguments: &str) -> Command {
    let mut command = Command::new("sh");
    command
        .args([
            "-c",
            "ulimit -d 524288 && exec \"$0\" \"$@\" --no-ptxas",
            BINARY,
        ])
        .args(arguments.split_whitespace());
    command
}

#[test]
fn extreme_text_is_served() {
    let kernel = |body: &str| format!("{HEADER}.entry k() {{\n{body}\n}}\n");
    let texts = [
        kernel(".reg .b32 %r<4000000000>; mov.u32 %r3999999999, %r1;"),
        kernel(&"{".repeat(1_000_000)),
        kernel(&format!("mov.u32 %r1, {}1;", "(".repeat(100_000))),
        kernel(&format!("mov.u32 %r1, {}1;", "-".repeat(100_000))),
        kernel(
            ".shared .b8 a[18446744073709551615][18446744073709551615]; ld.shared.u8 %r1, [a+9223372036854775807];",
        ),
        format!(
            "{HEADER}.entry _Z1f{}i() {{\nret; }}\n",
            "P".repeat(200_000)
        ),
        format!("{HEADER}/*\n{}", "ret;\n".repeat(10_000)),
    ];
    let folder = Folder::new();
    let mut client = Client::start_with(capped(""), json!({}));
    for text in texts {
        let path = folder.write("k.ptx", &text);
        for command in ["check", "annotate", "kernels"] {
            let ran = folder.run_command(&mut capped(&format!("{command} k.ptx")));
            assert!(
                matches!(ran.status, 0 | 1),
                "{command} on {text:.80}: {}",
                ran.notes
            );
        }
        client.open(&path);
        for (line, column) in [(4, 8), (5, 10), (5, 40)] {
            for method in [
                "hover",
                "definition",
                "references",
                "completion",
                "signatureHelp",
                "documentHighlight",
            ] {
                let context =
                    json!({"includeDeclaration": true, "triggerKind": 1, "isRetrigger": false});
                client.ask(
                    method,
                    &path,
                    json!({"position": position(line, column), "context": context}),
                );
            }
        }
        for method in ["documentSymbol", "foldingRange", "codeLens", "inlayHint"] {
            client.ask(method, &path, json!({"range": lines(1, 9)}));
        }
    }
}

#[test]
fn extreme_counters_saturate_and_an_impossible_line_is_refused() {
    let (folder, _) = Folder::bare("k.ptx");
    let most = u64::MAX;
    let rows =
        [CONFLICT, 56].map(|line| format!("k.ptx {line} : 1 {most} 0 {most} 1 0 0 {most} 0\n"));
    folder.write("stats.txt", format!("{STATS_HEADER}{}", rows.concat()));
    for command in [
        "annotate k.ptx",
        "hot k.ptx --source",
        "annotate k.ptx --format html",
        "diff k.ptx k.ptx",
    ] {
        assert_eq!(
            folder.run_command(&mut capped(command)).status,
            0,
            "{command}"
        );
    }
    for (row, cause) in [
        ("4000000000 : 1 1", "a row for line 4000000000"),
        ("68 : 1 99999999999999999999", "whole numbers"),
    ] {
        folder.write(
            "stats.txt",
            format!("{STATS_HEADER}k.ptx {row} 0 0 0 0 0 0 0\n"),
        );
        assert_has(folder.run_command(&mut capped("hot k.ptx")).notes, cause);
    }
}

#[test]
fn a_file_past_the_limit_is_refused_unread() {
    let folder = Folder::new();
    for name in ["sparse.ptx", "sparse.log"] {
        std::fs::File::create(folder.path(name))
            .unwrap()
            .set_len(2 << 30)
            .unwrap();
        let ran = folder.run_command(&mut capped(&format!("hot {name}")));
        assert_eq!(
            ran.all(),
            format!("error: cannot read {name}: it is larger than the limit of 1 GiB\nexit 2")
        );
    }
}

#[test]
fn a_length_in_a_report_is_not_trusted_and_a_zstd_bomb_is_refused() {
    let folder = Folder::new();
    let report = SyntheticReport::tour(1).bytes();
    folder.write(
        "long.ncu-rep",
        [&report[..4], &[0xF0, 0xFF, 0xFF, 0xFF], &report[8..]].concat(),
    );
    // Frames follow one another, so one megabyte of zeros can be repeated cheaply.
    let zeros = zstd::encode_all(&vec![0; 1 << 20][..], 1)
        .unwrap()
        .repeat(1000);
    let bomb = |start: &[u8]| [&zstd::encode_all(start, 1).unwrap()[..], &zeros].concat();
    folder.write("zeros.ncu-repz", bomb(&report));
    // This record's bytes are all there, and would not fit in memory.
    folder.write(
        "bomb.ncu-repz",
        bomb(&[&report[..], &(900u32 << 20).to_le_bytes()].concat()),
    );
    let too_large = "larger than the limit of 512 MiB";
    for (name, cause) in [
        ("long.ncu-rep", too_large),
        ("zeros.ncu-repz", "is empty"),
        ("bomb.ncu-repz", too_large),
    ] {
        let ran = folder.run_command(&mut capped(&format!("hot {name}")));
        assert!(
            ran.status == 2 && ran.notes.contains(name) && ran.notes.contains(cause),
            "{}",
            ran.all()
        );
    }
}

#[test]
fn a_compiler_may_print_more_than_fits_in_memory() {
    let folder = Folder::new();
    folder.write("k.cu", "__global__ void k() {}");
    folder.script(
        "nvcc",
        "echo 'k.cu(1): error: made up'; head -c 600M /dev/zero; exit 1",
    );
    let entry = json!({"directory": folder.root, "file": "k.cu", "command": "./nvcc -c k.cu"});
    folder.write("compile_commands.json", json!([entry]).to_string());
    let script = "ulimit -d 524288 && exec \"$0\" kernels k.cu --build";
    let ran = folder.run_command(Command::new("sh").args(["-c", script, BINARY]));
    assert_has(ran.notes, "error: made up");
}

#[test]
fn an_extract_that_fails_leaves_nothing_and_can_be_tried_again() {
    let folder = Folder::new();
    folder.write("run.ncu-rep", SyntheticReport::tour(1).bytes());
    // A limit on the size of files stands in for a full disk.
    let script = "trap '' XFSZ; ulimit -f 1; exec \"$0\" extract run.ncu-rep --output out";
    let failed = folder.run_command(Command::new("sh").args(["-c", script, BINARY]));
    assert_has(failed.notes, "cannot write");
    assert_eq!(folder.path("out").read_dir().unwrap().count(), 0);
    assert_eq!(
        folder
            .run_with_ptxas("extract run.ncu-rep --output out")
            .status,
        0
    );
}

#[test]
fn a_named_pipe_is_never_opened() {
    let (folder, _) = Folder::bare("tour.ptx");
    folder.write("tour.cu", tour_file("before/tour.cu"));
    folder.write(
        "k.py",
        "import triton\n@triton.jit\ndef scale(x):\n    pass\n",
    );
    folder.write("cache/a/scale.json", "{}");
    folder.write("build/.keep", "");
    let pipes = "cache/a/scale.ptx cache/b gpgpu_inst_stats.txt tour.ptxas tour.json tour.cubin \
        run.ncu-rep run.sqlite build.log other.ptx other.cu build/compile_commands.json \
        build/build.ninja";
    let made = folder.run_command(Command::new("mkfifo").args(pipes.split(' ')));
    assert_eq!(made.status, 0);
    for file in [
        "tour.ptx",
        "tour.cu",
        "k.py",
        "tour.ptx --profile build.log",
        "run.sqlite",
    ] {
        // A hang ends with the status 124.
        let mut command = Command::new("timeout");
        command
            .args(["120", BINARY, "kernels", "--no-ptxas"])
            .args(file.split(' '));
        let ran = folder.run_command(command.env("TRITON_CACHE_DIR", folder.path("cache")));
        assert!(ran.status <= 2, "{file}: {}", ran.all());
    }
}
