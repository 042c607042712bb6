//! A header that many open files include. The compiler is made up, and takes no time.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use serde_json::json;

use crate::client::{Client, uri};
use crate::{cpu, quietly};

const IDLE: Duration = Duration::from_secs(10);
const SOURCE: &str = "#include \"stride.h\"\nextern \"C\" __global__ void k(float* a) {\n  a[threadIdx.x * STRIDE] = 0;\n}\n";
/// Like nvcc, it lists hundreds of the system's headers.
const COMPILER: &str = r#"#!/bin/sh
for argument; do
    case $last in -MF) rule=$argument ;; -o) output=$argument ;; esac
    case $argument in *.cu) source=$argument ;; esac
    last=$argument
done
read define name stride < stride.h
echo "out: $source stride.h" /usr/include/*.h > "$rule"
echo ".version 8.0 .target sm_80 .address_size 64
.entry k(.param .u64 a) { .reg .b32 r; .reg .b64 p;
.loc 1 3 3
ld.param.u64 p, [a]; mov.u32 r, %tid.x; mad.wide.u32 p, r, $((4 * stride)), p;
st.global.u32 [p], 0;
ret; }
.file 1 \"$source\"" > "$output"
"#;

pub fn run() {
    if cfg!(unix) {
        [50, 200].into_iter().for_each(save_header);
    }
}

fn save_header(files: usize) {
    let project = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        std::fs::write(project.path().join(name), text).unwrap();
        project.path().join(name)
    };
    let compiler = write("nvcc", COMPILER);
    quietly(Command::new("chmod").arg("+x").arg(&compiler));
    write("stride.h", "#define STRIDE 32\n");
    let sources: Vec<_> = (0..files)
        .map(|it| write(&format!("{it}.cu"), SOURCE))
        .collect();
    let settings = json!({"build": {"enabled": true, "nvcc": compiler}});
    let mut client = Client::start(project.path(), settings);
    for source in &sources {
        client.open(source);
    }
    await_hints(&mut client, &sources, "8×");

    let start = cpu::of_server(&client);
    let header = write("stride.h", "#define STRIDE 4\n");
    client.notify(
        "textDocument/didSave",
        json!({"textDocument": {"uri": uri(&header)}}),
    );
    await_hints(&mut client, &sources, "4×");
    std::thread::sleep(Duration::from_secs(2));
    let settled = cpu::of_server(&client);
    std::thread::sleep(IDLE);
    let idle = 100.0 * (cpu::of_server(&client) - settled) / IDLE.as_millis() as f64;
    println!(
        "| A header saved with {files} files open, CPU, and the share of a core when idle | {:.0} and {idle:.1}% |",
        settled - start
    );
}

fn await_hints(client: &mut Client, sources: &[PathBuf], part: &str) {
    for source in sources {
        client.until(|client| client.hint(source, 3).contains(part).then_some(()));
    }
}
