//! `diff --fail-on` and `check` pass only what they have checked.

use std::process::{Command, Stdio};

use crate::client::BINARY;
use crate::folder::*;

/// A made-up ptxas that knows its version and its target, and else does this.
fn with_ptxas(commands: &str) -> Folder {
    let (folder, _) = Folder::bare("k.ptx");
    let answers = r#"case $1 in --version) echo 'release 13.2'; exit ;; --help) echo "'sm_70'"; exit ;; esac"#;
    folder.script("bin/ptxas", &format!("{answers}\n{commands}"));
    folder
}

fn command(folder: &Folder, arguments: &str) -> Command {
    let mut command = Command::new(BINARY);
    command.args(arguments.split(' ')).env(
        "PATH",
        format!("{}:/usr/bin:/bin", folder.path("bin").display()),
    );
    command
}

fn run(folder: &Folder, arguments: &str) -> Ran {
    folder.run_command(&mut command(folder, arguments))
}

#[test]
fn a_closed_pipe_keeps_a_failing_status() {
    let folder = Folder::tour();
    folder.write("bad.ptx", tour_file(PTX).replace("[%r21]", "[%absent]"));
    for arguments in [
        &format!("diff {MENDED} {PTX} --fail-on time"),
        "check bad.ptx",
    ] {
        for format in ["text", "json", "github"] {
            let (reader, writer) = std::io::pipe().unwrap();
            drop(reader);
            let mut command = command(
                &folder,
                &format!("{arguments} --no-ptxas --format {format}"),
            );
            let status = command
                .current_dir(&folder.root)
                .stdout(writer)
                .stderr(Stdio::null())
                .status()
                .unwrap();
            assert_eq!(status.code(), Some(1), "{arguments} as {format}");
        }
    }
}

#[test]
fn check_does_not_pass_when_ptxas_did_not_finish() {
    for failure in [
        "kill -9 $$",
        "echo 'ptxas fatal   : Memory allocation failure'; exit 1",
    ] {
        let ran = run(&with_ptxas(failure), "check k.ptx");
        assert!(
            ran.status == 2 && ran.notes.contains("cannot check k.ptx"),
            "{}",
            ran.all()
        );
    }
    let folder = with_ptxas("exit 0");
    assert_eq!(run(&folder, "check k.ptx").status, 0);
    let ran =
        folder.run_command(command(&folder, "check k.ptx").env("TMPDIR", folder.path("missing")));
    assert!(
        ran.status == 2 && ran.notes.contains("ptxas could not run"),
        "{}",
        ran.all()
    );
}

#[test]
fn check_tells_an_error_without_a_line_and_says_when_ptxas_is_no_judge() {
    let ran = run(
        &with_ptxas("echo 'ptxas error   : File uses too much global constant data'; exit 1"),
        "check k.ptx",
    );
    assert!(
        ran.status == 1 && ran.output.contains("too much global constant data"),
        "{}",
        ran.all()
    );

    let folder = with_ptxas("exit 0");
    folder.replace("k.ptx", ".target sm_70", ".target sm_120");
    let ran = run(&folder, "check k.ptx");
    assert!(
        ran.status == 0 && ran.notes.contains("ptxas has not checked k.ptx"),
        "{}",
        ran.all()
    );
}

#[test]
fn a_kernel_that_does_not_assemble_is_not_unchanged_and_fails_every_gate() {
    let error = "ptxas error   : Entry function '_Z9transposePfPKfi' uses too much shared data";
    let folder = with_ptxas(&format!(
        "if grep -q huge in.ptx; then echo \"{error}\"; exit 255; fi"
    ));
    folder.write("new.ptx", tour_file(PTX) + "\n.shared .b8 huge[999999];\n");
    for gate in ["bank-conflicts", "registers", "local-memory"] {
        let ran = run(
            &folder,
            &format!("diff k.ptx new.ptx --block-size 32x32 --fail-on {gate}"),
        );
        assert_has(
            &ran.output,
            "transpose(float*, float const*, int): does not assemble",
        );
        assert_has(&ran.notes, "regression in transpose: it does not assemble");
        assert_eq!(
            (ran.status, ran.output.matches("does not assemble").count()),
            (1, 1)
        );
    }
    assert_eq!(
        run(
            &folder,
            "diff new.ptx k.ptx --block-size 32x32 --fail-on bank-conflicts"
        )
        .status,
        0
    );
}

#[test]
#[ignore = "needs nvcc"]
fn static_kernels_of_one_name_are_each_gated_in_any_order() {
    let folder = Folder::new();
    let source = "static __global__ void kernel(float *o, int n) {
        float a[SIZE];
        for (int i = 0; i < SIZE; i++) a[i] = o[threadIdx.x + i * 256];
        o[threadIdx.x] = a[n % SIZE];
    }
    void launch(float *o) { kernel<<<1, 256>>>(o, 3); }";
    folder.write("k.cu", source);
    for code in ["sm_80", "[sm_80,compute_80]"] {
        let [small, medium, large] = [1, 16, 64].map(|size| {
            let options = format!(
                "-fatbin -DSIZE={size} -gencode=arch=compute_80,code={code} k.cu -o k.fatbin"
            );
            assert_eq!(
                folder
                    .run_command(Command::new("nvcc").args(options.split(' ')))
                    .status,
                0
            );
            std::fs::read(folder.path("k.fatbin")).unwrap()
        });
        let status = |old: [&[u8]; 2], new: [&[u8]; 2]| {
            folder.write("old.fatbin", old.concat());
            folder.write("new.fatbin", new.concat());
            folder
                .run("diff old.fatbin new.fatbin --fail-on registers --strict")
                .status
        };
        assert_eq!(status([&small, &small], [&small, &large]), 1);
        assert_eq!(status([&large, &small], [&large, &medium]), 1);
        assert_eq!(status([&small, &large], [&medium, &small]), 0);
    }
}

#[test]
#[ignore = "needs nvcc"]
fn linked_code_has_the_stack_of_its_callees() {
    let folder = Folder::new();
    let kernels = "__device__ float f(float *, int);
    extern \"C\" __global__ void calls(float *o, int n) { *o = f(o, n); }
    __device__ __noinline__ int r(int *p, int n) { return n < 2 ? p[n] : r(p, n - 1) * r(p + 1, n - 2) + 1; }
    extern \"C\" __global__ void recurs(int *o, int n) { *o = r(o, n); }";
    let callee = "__device__ __noinline__ float f(float *o, int n) {
        float a[64]; for (int i = 0; i < 64; i++) a[i] = o[i * n]; return a[n % 64]; }";
    folder.write("k.cu", kernels);
    folder.write("f.cu", callee);
    folder.write("whole.cu", format!("{callee}\n{kernels}"));
    for options in [
        "-dc k.cu f.cu",
        "-dlink -cubin k.o f.o -o linked.cubin",
        "-cubin whole.cu",
    ] {
        assert_eq!(
            folder
                .run_command(
                    Command::new("nvcc")
                        .arg("-arch=sm_80")
                        .args(options.split(' '))
                )
                .status,
            0
        );
    }
    let kernel = |file: &str, name: &str| {
        folder.json(&format!("kernels {file} --kernel {name}"))["kernels"][0].take()
    };
    for file in ["linked.cubin", "whole.cubin"] {
        assert!(
            kernel(file, "calls")["stack_bytes"].as_u64() >= Some(256),
            "{file}"
        );
        assert_eq!(kernel(file, "recurs")["unknown_stack"], true, "{file}");
    }
    assert!(kernel("k.o", "calls")["stack_bytes"].is_null());
}
