//! The CPU time of the subcommands, with the tools that they start.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::client::BINARY;
use crate::generate::{self, Shape};
use crate::{cpu, is_installed, quietly, traces};

/// `FILE` stands for the input.
const COMMANDS: [&str; 8] = [
    "advise FILE",
    "advise FILE --format html",
    "annotate FILE",
    "hot FILE",
    "kernels FILE",
    "check FILE",
    "diff FILE FILE",
    "accuracy FILE",
];

/// Each on the tour and on 10 MB of PTX, both with stats. ptxas would take most of the time.
pub fn run() {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let tour = tour(folders[0].path());
    let large = generate::run(folders[1].path(), Shape::Kernels, 10_000_000).ptx;
    for command in COMMANDS {
        let [small, large] =
            [&tour, &large].map(|file| time(&format!("{command} --no-ptxas"), file));
        println!("| `{command}` on the tour and on 10 MB, CPU | {small:.0} and {large:.0} |");
    }

    let alone = time("advise FILE --no-ptxas", &tour);
    traces::unrelated(&tour.with_file_name("step.json"));
    let beside = time("advise FILE --no-ptxas", &tour);
    println!(
        "| `advise`, alone and beside 1 GB of unrelated trace, CPU | {alone:.0} and {beside:.0} |"
    );
}

/// Each of these runs only if its variable names an input.
pub fn on_real_inputs() {
    if let Some(library) = named("BENCH_LIBRARY") {
        let gate = time("diff FILE FILE --fail-on registers,spills", &library);
        let peer = 2.0 * of_peer("cuobjdump", "-res-usage", &library);
        println!(
            "| The gate on a library, and cuobjdump on both sides, CPU | {gate:.0} and {peer:.0} |"
        );
        println!(
            "| `advise` on it, CPU | {:.0} |",
            time("advise FILE", &library)
        );
    }
    if let Some(module) = named("BENCH_TRITON") {
        println!(
            "| `advise` on a Triton file, CPU | {:.0} |",
            time("advise FILE", &module)
        );
    }
    if let Some(cubin) = named("BENCH_CUBIN") {
        let own = time("advise FILE", &cubin);
        let peer = of_peer("cuxray", "advise", &cubin);
        println!("| `advise` on a cubin, and `cuxray advise`, CPU | {own:.0} and {peer:.0} |");
    }
    if let Some(ptx) = named("BENCH_PTX") {
        crate::requests::advice_after_edit(&ptx);
    }
}

/// Gives its PTX.
pub fn tour(folder: &Path) -> PathBuf {
    quietly(Command::new(BINARY).arg("demo").arg(folder));
    folder.join("before/tour.sm_70.ptx")
}

fn named(variable: &str) -> Option<PathBuf> {
    Some(std::path::absolute(std::env::var_os(variable)?).unwrap())
}

/// In an empty workspace, so that only the file's own folder is searched.
fn time(arguments: &str, file: &Path) -> f64 {
    let workspace = tempfile::tempdir().unwrap();
    let argument = |word| {
        if word == "FILE" {
            file
        } else {
            Path::new(word)
        }
    };
    let arguments = arguments.split(' ').map(argument);
    cpu::of_command(Command::new(BINARY).args(arguments).current_dir(&workspace))
}

fn of_peer(program: &str, argument: &str, file: &Path) -> f64 {
    if !is_installed(program) {
        return f64::NAN;
    }
    // cuxray keeps what it has disassembled, and a kernel that is being tuned is new each time.
    let cache = tempfile::tempdir().unwrap();
    let mut command = Command::new(program);
    command.env("CUXRAY_NO_FETCH", "1");
    command.env("XDG_CACHE_HOME", cache.path());
    cpu::of_command(command.arg(argument).arg(file))
}
