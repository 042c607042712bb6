//! `cargo bench` prints the tables of docs/performance.md. Name parts to run only those: `cargo bench -- giant reports`.

#![allow(clippy::print_stdout, reason = "the tables are its result")]

#[path = "../../tests/binary/client.rs"]
mod client;
mod commands;
mod cpu;
mod estimates;
mod generate;
mod memory;
mod open_files;
mod requests;
mod sources;
mod traces;

use std::hint::black_box;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use client::{BINARY, Client, lines, opening, uri};
use generate::{Run, Shape};
use serde_json::{Value, json};

const STARTS: usize = 5;
/// Set to the stats, it makes this program the floor.
const FLOOR: &str = "PTX_LSP_BENCH_FLOOR";
const REQUESTS: usize = 15;
/// The client leaves them on, as an editor does.
const WITH_ESTIMATES: bool = true;

fn main() {
    if let Some(stats) = std::env::var_os(FLOOR) {
        return floor(Path::new(&stats));
    }
    let named: Vec<_> = std::env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with('-'))
        .collect();
    let is_wanted =
        |part: &str| named.is_empty() || named.iter().any(|name| name.eq_ignore_ascii_case(part));
    println!(
        "| Shape | MB | Floor | First hint | × floor | `check` | ptxlint | Edit | Open `/*` | Open brace | Hover | Hottest | Peak B/B |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|");
    for shape in [
        Shape::Kernels,
        Shape::Giant,
        Shape::Debug,
        Shape::Initialiser,
    ] {
        if is_wanted(&format!("{shape:?}")) {
            [1, 10, 50]
                .into_iter()
                .for_each(|megabytes| editing(shape, megabytes));
        }
    }
    println!("\n| Case | Result |\n|---|---|");
    let parts = [
        ("reports", reports as fn()),
        ("predictions", predictions),
        ("estimates", estimates::run),
        ("workspace", workspace),
        ("memory", memory::run),
        ("traces", traces::run),
        ("sources", sources::run),
        ("tabs", open_files::run),
        ("real", commands::on_real_inputs),
        ("commands", commands::run),
        ("requests", requests::run),
    ];
    for (name, part) in parts {
        if is_wanted(name) {
            part();
        }
    }
}

fn editing(shape: Shape, megabytes: usize) {
    let folder = tempfile::tempdir().unwrap();
    let run = generate::run(folder.path(), shape, megabytes * 1_000_000);
    let Run { ptx, line, .. } = &run;
    let message = opening(&run.ptx, &run.text);
    let floor = (0..STARTS)
        .map(|_| time_floor(&message, &run.stats))
        .fold(f64::INFINITY, f64::min);
    let peer = is_installed("ptxlint").then(|| {
        least(if megabytes > 1 { 1 } else { STARTS }, || {
            quietly(Command::new("ptxlint").arg(ptx))
        })
    });
    let check = least(2, || {
        quietly(Command::new(BINARY).args(["check", "--no-ptxas"]).arg(ptx))
    });
    let first_hint = (0..STARTS)
        .map(|_| start(&run, &message, folder.path()).1)
        .fold(f64::INFINITY, f64::min);

    // The server is still checking the whole file while these are asked.
    let (mut client, _) = start(&run, &message, folder.path());
    let mut typing = |typed: &str| {
        let mut is_typed = false;
        let time = median(2 * REQUESTS, || {
            is_typed = !is_typed;
            client.edit(
                ptx,
                lines(line + 1, line + 1 + usize::from(!is_typed)),
                if is_typed { typed } else { "" },
            );
            let hints = client.hints(ptx, line.saturating_sub(50).max(1), line + 50);
            assert!(
                hints[line].contains("cy"),
                "{} after {typed:?}",
                hints[line]
            );
        });
        format!("{time:.1}")
    };
    let edits = ["neg.f32 %f0, %f0;\n", "/*\n", "{\n"]
        .map(&mut typing)
        .join(" | ");
    let mut after_edit = |ask: &dyn Fn(&mut Client)| {
        median(REQUESTS, || {
            client.edit(ptx, lines(line + 1, line + 1), "\n");
            ask(&mut client);
        })
    };
    let hover = after_edit(&|client| assert!(client.hover(ptx, *line, 15).contains("Latency")));
    let header = run
        .text
        .lines()
        .take(*line)
        .enumerate()
        .filter(|(_, code)| code.contains(".entry"))
        .last()
        .unwrap()
        .0;
    let hover = hover.max(after_edit(&|client| {
        assert!(client.hover(ptx, header + 1, 18).contains("Hottest lines"))
    }));
    let hottest = after_edit(&|client| {
        drop(
            client
                .command("gotoHottest", json!({"uri": uri(ptx)}))
                .unwrap(),
        )
    });
    client.heard.clear();
    client.take("textDocument/publishDiagnostics", |found| {
        found["diagnostics"] == json!([])
    });
    let input = run.text.len() as u64 + run.stats.metadata().unwrap().len();
    let peak = client.memory("VmHWM").map_or("-".into(), |peak| {
        format!("{:.1}", peak as f64 / input as f64)
    });
    let ratio = first_hint / floor;
    let peer = peer.map_or("-".into(), |time| format!("{time:.0}"));
    println!(
        "| {shape:?} | {megabytes} | {floor:.1} | {first_hint:.0} | {ratio:.1} | {check:.0} | {peer} | {edits} | {hover:.1} | {hottest:.1} | {peak} |"
    );
}

/// From before the process starts to its first measured hint.
fn start(run: &Run, message: &[u8], root: &Path) -> (Client, f64) {
    let started = Instant::now();
    let mut client = Client::start(root, json!({"hints": {"minShare": 0}}));
    client.send(message);
    client.until(|client| {
        client
            .hints(&run.ptx, run.line, run.line + 100)
            .get(&run.line)?
            .contains("cy")
            .then_some(())
    });
    (client, milliseconds(started))
}

/// The least that any server does: it takes the message from a pipe, decodes it, builds a rope and
/// reads the profile.
fn floor(stats: &Path) {
    let mut message = Vec::with_capacity(1 << 27);
    std::io::stdin().read_to_end(&mut message).unwrap();
    let body = &message[message.iter().position(|&byte| byte == b'{').unwrap()..];
    let decoded: Value = serde_json::from_slice(body).unwrap();
    let rope = ropey::Rope::from_str(decoded["params"]["textDocument"]["text"].as_str().unwrap());
    let bytes = std::fs::read(stats).unwrap();
    println!("{}", black_box(&rope).len_bytes() + black_box(&bytes).len());
}

/// In a new process, as the server is timed: fresh memory costs more than the copying does.
fn time_floor(message: &[u8], stats: &Path) -> f64 {
    let mut command = Command::new(std::env::current_exe().unwrap());
    let started = Instant::now();
    let mut floor = command
        .env(FLOOR, stats)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    floor.stdin.take().unwrap().write_all(message).unwrap();
    floor.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let time = milliseconds(started);
    floor.wait().unwrap();
    time
}

fn reports() {
    let hot = |report: &Path| {
        least(STARTS, || {
            quietly(Command::new(BINARY).arg("hot").arg(report))
        })
    };
    let sample = std::env::var_os("NCU_SAMPLES")
        .map(|folder| PathBuf::from(folder).join("instructionMix/sobelDouble.ncu-rep"));
    if let Some(sample) = sample.filter(|_| is_installed("ncu")) {
        let source_page = ["--page", "source", "--print-source", "sass", "--csv"];
        let own = hot(&sample);
        let ncu = least(STARTS, || {
            quietly(Command::new("ncu").arg("-i").arg(&sample).args(source_page))
        });
        println!(
            "| `hot` on NVIDIA's sobelDouble report, and ncu's source page | {own:.1} and {ncu:.0}: {:.0} times faster |",
            ncu / own
        );
    }
    let folder = tempfile::tempdir().unwrap();
    let times = [100, 1_000, 10_000].map(|launches| {
        let report = folder.path().join("synthetic.ncu-rep");
        std::fs::write(&report, synthetic::SyntheticReport::tour(launches).bytes()).unwrap();
        format!("{:.0}", hot(&report))
    });
    println!(
        "| `hot` on a synthetic report of 100, 1,000 and 10,000 launches | {} |",
        times.join(", ")
    );
}

/// A hover waits for the analysis, and each edit changes the kernel.
fn predictions() {
    let folder = tempfile::tempdir().unwrap();
    let ptx = folder.path().join("k.ptx");
    let text = generate::kernel(5_000);
    let line = text
        .lines()
        .position(|line| line.starts_with("ld.global"))
        .unwrap()
        + 1;
    for (case, settings) in [
        ("blocks of 256", json!({"blockSize": 256})),
        ("no block size", json!({})),
    ] {
        let mut client = Client::start(folder.path(), settings);
        client.send(&opening(&ptx, &text));
        let time = median(REQUESTS, || {
            client.edit(&ptx, lines(line + 1, line + 1), "neg.f32 %f0, %f0;\n");
            assert!(
                client
                    .hover(&ptx, line, 1)
                    .contains("Predicted, not measured")
            );
        });
        println!(
            "| An edit and a prediction in a kernel of 5,000 instructions, {case} | {time:.0} |"
        );
    }
}

fn workspace() {
    let root = tempfile::tempdir().unwrap();
    let near = root.path().join("run");
    std::fs::create_dir(&near).unwrap();
    let run = generate::run(&near, Shape::Kernels, 1_000_000);
    let message = opening(&run.ptx, &run.text);
    let first_hint = || {
        (0..STARTS)
            .map(|_| start(&run, &message, root.path()).1)
            .fold(f64::INFINITY, f64::min)
    };
    let alone = first_hint();
    for folder in (0..2_000).map(|index| root.path().join(format!("{}/{index}", index % 40))) {
        std::fs::create_dir_all(&folder).unwrap();
        (0..100).for_each(|index| std::fs::write(folder.join(format!("{index}.txt")), "").unwrap());
    }
    println!(
        "| First hint at 1 MB, alone and in a workspace of 200,000 files | {alone:.0} and {:.0} |",
        first_hint()
    );
}

fn is_installed(program: &str) -> bool {
    Command::new(program).arg("--version").output().is_ok()
}

fn quietly(command: &mut Command) {
    let status = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status()
        .unwrap();
    assert!(status.success(), "{command:?} ended with {status}");
}

fn sorted_times(count: usize, mut work: impl FnMut()) -> Vec<f64> {
    let time = |_| {
        let started = Instant::now();
        work();
        milliseconds(started)
    };
    let mut times: Vec<_> = (0..count).map(time).collect();
    times.sort_unstable_by(f64::total_cmp);
    times
}

fn least(count: usize, work: impl FnMut()) -> f64 {
    sorted_times(count, work)[0]
}

fn median(count: usize, work: impl FnMut()) -> f64 {
    sorted_times(count, work)[count / 2]
}

fn milliseconds(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1000.0
}
