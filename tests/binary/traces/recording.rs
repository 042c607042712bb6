//! `profile`, with a stand-in for ncu that runs the program and writes a made-up report.
#![cfg(unix)]

use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal};

use crate::client::BINARY;
use crate::folder::{Folder, Ran, assert_has};
use synthetic::SyntheticReport;

/// As the real one, it outlives Ctrl-C to write its report.
const STAND_IN: &str = r#"
printf '%s\n' "$@" > arguments
while [ "$1" != -o ]; do shift; done
report=$2.ncu-rep; shift 2
trap : INT
"$@"; status=$?
cp made-up.o "$report"
[ $status = 0 ] || echo "==ERROR== The application returned an error code ($status)."
exit $status"#;

fn with_ncu(script: &str) -> Folder {
    let folder = Folder::new();
    folder.script("bin/ncu", script);
    folder.write("made-up.o", SyntheticReport::tour(4).bytes());
    folder
}

fn command(folder: &Folder, arguments: &[&str]) -> Command {
    let mut command = Command::new(BINARY);
    command
        .arg("profile")
        .args(arguments)
        .current_dir(&folder.root)
        .stdin(Stdio::null());
    command.env(
        "PATH",
        format!("{}:/usr/bin:/bin", folder.path("bin").display()),
    );
    command
}

fn profile(folder: &Folder, arguments: &[&str]) -> Ran {
    folder.run_command(&mut command(folder, arguments))
}

#[test]
fn it_runs_the_program_as_given_and_ends_with_the_advice() {
    let folder = with_ncu(STAND_IN);
    let ran = profile(
        &folder,
        &[
            "--kernel",
            "trans.pose",
            "--",
            "printf",
            "[%s]\n",
            "$HOME; `id`",
            "-o",
            "",
        ],
    );
    assert!(
        ran.status == 0 && ran.output.starts_with("[$HOME; `id`]\n[-o]\n[]\n"),
        "{}",
        ran.all()
    );
    assert_has(
        &ran.notes,
        "running './bin/ncu' --set full --import-source yes",
    );
    let arguments = std::fs::read_to_string(folder.path("arguments")).unwrap();
    assert_has(
        arguments,
        "--launch-count\n5\n--kernel-name\nregex:trans\\.pose\n-o\ntrans_pose\nprintf\n",
    );
}

#[test]
fn no_report_is_replaced_and_the_last_two_can_be_compared() {
    let folder = with_ncu(STAND_IN);
    folder.write("run.ncu-rep", "mine");
    profile(&folder, &["-o", "run.ncu-rep", "true"]);
    assert_has(
        profile(&folder, &["-o", "run", "true"]).notes,
        "ptx-lsp diff run-2.ncu-rep run-3.ncu-rep",
    );
    assert_eq!(
        std::fs::read_to_string(folder.path("run.ncu-rep")).unwrap(),
        "mine"
    );
    assert_eq!(folder.run("diff run-2.ncu-rep run-3.ncu-rep").status, 0);
}

#[test]
fn a_dry_run_prints_a_command_that_a_shell_takes_and_runs_nothing() {
    let folder = with_ncu(STAND_IN);
    let ran = profile(
        &folder,
        &[
            "--dry-run",
            "--kernel",
            "_Z1kv",
            "--exact",
            "--",
            "echo",
            "it's $x",
        ],
    );
    assert!(ran.status == 0 && !folder.path("arguments").exists());
    let in_shell =
        folder.run_command(Command::new("sh").args(["-c", &format!("bin/{}", ran.output)]));
    assert_eq!(in_shell.output, "it's $x\n");
    assert_has(
        std::fs::read_to_string(folder.path("arguments")).unwrap(),
        "mangled\n--kernel-name\nregex:^_Z1kv$\n",
    );
    assert_eq!(profile(&folder, &["--no-ptxas", "true"]).status, 2);
}

#[test]
fn each_usual_failure_has_its_cure() {
    let cases = [
        (
            "echo '==ERROR== Nsight Compute failed to connect to the CUDA driver.' >&2; exit 1",
            "true",
            "nvidia-smi",
        ),
        (
            "echo '==ERROR== ERR_NVGPUCTRPERM - made up'; exit 1",
            "true",
            "NVreg_RestrictProfilingToAdminUsers=0",
        ),
        (
            "echo '==WARNING== No kernels were profiled.'",
            "true",
            "no kernel matched",
        ),
        (STAND_IN, "false", "the program failed with exit status 1"),
        (STAND_IN, "./missing", "./missing does not exist"),
    ];
    for (script, program, cure) in cases {
        let ran = profile(&with_ncu(script), &[program]);
        assert!(ran.status == 2 && ran.notes.contains(cure), "{}", ran.all());
    }
    assert_has(
        profile(&Folder::new(), &["--ncu", "bin", "true"]).notes,
        "there is no ncu at bin",
    );
}

/// The signal goes to the whole group, as from a terminal, or to ptx-lsp alone.
fn signalled(folder: &Folder, send: impl FnOnce(Pid)) -> (Option<i32>, String) {
    let program = "trap 'trap \"\" INT; echo saved; exit 0' INT TERM; echo started; while :; do sleep 0.05; done";
    let mut command = command(
        folder,
        &[
            "-o",
            "run",
            "--",
            "sh",
            "-c",
            &program.replace("echo saved", "echo saved >saved"),
        ],
    );
    let mut child = command
        .process_group(0)
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap());
    let mut text = String::new();
    output.read_line(&mut text).unwrap();
    send(Pid::from_child(&child));
    output.read_to_string(&mut text).unwrap();
    (child.wait().unwrap().code(), text)
}

#[test]
fn after_an_interrupt_the_program_ends_as_it_likes_and_the_advice_follows() {
    for send in [
        rustix::process::kill_process_group,
        rustix::process::kill_process,
    ] {
        let folder = with_ncu(STAND_IN);
        let (status, _) = signalled(&folder, |process| send(process, Signal::INT).unwrap());
        assert!(status == Some(130) && folder.path("saved").exists());
    }
}

#[test]
fn the_program_does_not_outlive_a_terminated_run() {
    let folder = with_ncu(STAND_IN);
    signalled(&folder, |process| {
        rustix::process::kill_process(process, Signal::TERM).unwrap()
    });
    let has_ended = |_| {
        std::thread::sleep(std::time::Duration::from_millis(20));
        folder.path("saved").exists()
    };
    assert!((0..1500).any(has_ended));
}

#[test]
#[ignore = "needs ncu"]
fn the_real_ncu_takes_every_form_of_the_command() {
    let folder = Folder::new();
    for kernel in ["a+b", "_Z1kv", "void ns::tile<64u, float>(int*)"] {
        let options = [
            "profile",
            "--kernel",
            kernel,
            "--exact",
            "--launch-skip",
            "1",
            "-o",
            "50%",
            "--",
            "true",
        ];
        let ran = folder.run_command(Command::new(BINARY).args(options));
        // Which of the two depends on whether the machine has a driver.
        assert!(
            ["no CUDA driver", "no kernel matched"]
                .iter()
                .any(|it| ran.notes.contains(it)),
            "{}",
            ran.all()
        );
    }
}
