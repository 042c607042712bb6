//! How long an estimate takes, and whether a hint waits for one. No CUDA tool runs.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::client::{BINARY, Client, lines, opening};
use crate::{REQUESTS, STARTS, generate, least, median, quietly};

/// A product of two square matrices, with one result for each thread.
const PRODUCT: &str = ".version 8.0\n.target sm_86\n.address_size 64
.entry product(.param .u64 a, .param .u64 b, .param .u64 c, .param .u32 n) {
.reg .pred p; .reg .b32 x, y, t, k, size, i; .reg .b64 at, pa, pb, pc; .reg .f32 u, v, sum;
ld.param.u64 pa, [a]; ld.param.u64 pb, [b]; ld.param.u64 pc, [c]; ld.param.u32 size, [n];
mov.u32 x, %ctaid.x; mov.u32 t, %tid.x; mad.lo.u32 x, x, 32, t;
mov.u32 y, %ctaid.y; mov.u32 t, %tid.y; mad.lo.u32 y, y, 32, t;
mov.u32 k, 0; mov.f32 sum, 0f00000000;
top:
mad.lo.u32 i, y, size, k; mad.wide.u32 at, i, 4, pa; ld.global.f32 u, [at];
mad.lo.u32 i, k, size, x; mad.wide.u32 at, i, 4, pb; ld.global.f32 v, [at];
fma.rn.f32 sum, u, v, sum; add.u32 k, k, 1; setp.lt.u32 p, k, size; @p bra top;
mad.lo.u32 i, y, size, x; mad.wide.u32 at, i, 4, pc; st.global.f32 [at], sum;
ret;
}
";

pub fn run() {
    let folder = tempfile::tempdir().unwrap();
    let ptx = folder.path().join("k.ptx");
    for size in [1024, 32_768] {
        std::fs::write(&ptx, PRODUCT).unwrap();
        let side = size / 32;
        let launch = format!("--block-size 32x32 --grid-size {side}x{side} --argument n={size}");
        let time = kernels(&ptx, &launch);
        println!(
            "| `kernels` with the estimate of a matrix product of side {size} | {time:.0} ms |"
        );
    }
    let text = generate::kernel(5_000);
    std::fs::write(&ptx, &text).unwrap();
    let time = kernels(&ptx, "--block-size 256 --grid-size 65536");
    println!("| The same for a kernel of 5,000 instructions | {time:.0} ms |");

    let [without, with] = [false, true].map(|estimates| {
        let settings = json!({"blockSize": 256, "hints": {"estimates": estimates}});
        let mut client = Client::start(folder.path(), settings);
        client.send(&opening(&ptx, &text));
        let line = 1 + text
            .lines()
            .position(|it| it.starts_with("ld.global"))
            .unwrap();
        median(REQUESTS, || {
            client.edit(&ptx, lines(line + 1, line + 1), "neg.f32 %f0, %f0;\n");
            client.hints(&ptx, line, line + 50);
        })
    });
    println!(
        "| An edit and its hints there, with estimates and without | {with:.1} ms, {without:.1} ms |"
    );
}

/// From the program's start to its end.
fn kernels(ptx: &Path, launch: &str) -> f64 {
    let mut command = Command::new(BINARY);
    command.args([
        "kernels",
        "--no-ptxas",
        "--no-discovery",
        "--format",
        "json",
    ]);
    command.arg(ptx).args(launch.split(' '));
    let printed = String::from_utf8(command.output().unwrap().stdout).unwrap();
    assert!(printed.contains("\"estimate\""), "{printed}");
    least(STARTS, || quietly(&mut command))
}
