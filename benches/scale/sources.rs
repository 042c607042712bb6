//! Source files with no profile. The cache entries are made up, and the compiler only copies the
//! tour's PTX.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::client::{BINARY, Client};
use crate::{REQUESTS, STARTS, least, median, quietly};

const CACHE_ENTRIES: usize = 10_000;
const MODULE: &str = "import triton\n\n@triton.jit\ndef fill(X):\n    return\n";
const SOURCE: &str = include_str!("../../examples/tour/before/tour.cu");
const PTX: &str = include_str!("../../examples/tour/before/tour.sm_70.ptx");
const COLUMN_READ: usize = 20;

pub fn run() {
    triton_cache();
    if cfg!(unix) {
        save();
    }
}

/// The worst case: every entry has the function's name, so each must be opened.
fn triton_cache() {
    let project = tempfile::tempdir().unwrap();
    let cache = tempfile::tempdir().unwrap();
    let module = project.path().join("k.py");
    std::fs::write(&module, MODULE).unwrap();
    let debug_sections = format!(".section .debug_info {{\n{}}}\n", ".b8 0\n".repeat(1500));
    for index in 0..CACHE_ENTRIES {
        let source = if index == 0 {
            &module
        } else {
            Path::new("/elsewhere/k.py")
        };
        let ptx = format!(
            ".version 8.0\n.target sm_80\n.entry fill() {{\n.loc 1 4 0\nret;\n}}\n.file 1 {source:?}\n"
        );
        let entry = cache.path().join(index.to_string());
        std::fs::create_dir(&entry).unwrap();
        std::fs::write(entry.join("fill.ptx"), ptx + &debug_sections).unwrap();
        std::fs::write(
            entry.join("fill.json"),
            json!({"name": "fill", "num_warps": 4, "shared": 0}).to_string(),
        )
        .unwrap();
    }
    let mut command = Command::new(BINARY);
    command
        .args(["kernels", "k.py", "--no-ptxas"])
        .current_dir(&project)
        .env("TRITON_CACHE_DIR", cache.path());
    let time = least(STARTS, || quietly(&mut command));
    println!(
        "| `kernels` of a Python file, with {CACHE_ENTRIES} entries in Triton's cache | {time:.0} ms |"
    );
}

fn save() {
    let project = tempfile::tempdir().unwrap();
    let [source, ptx, compiler] =
        ["tour.cu", "tour.txt", "nvcc"].map(|name| project.path().join(name));
    std::fs::write(&source, SOURCE).unwrap();
    std::fs::write(
        &ptx,
        PTX.replace("/src/tour.cu", &source.display().to_string()),
    )
    .unwrap();
    std::fs::write(
        &compiler,
        "#!/bin/sh\nfor output; do :; done\nexec cp tour.txt \"$output\"\n",
    )
    .unwrap();
    quietly(Command::new("chmod").arg("+x").arg(&compiler));

    let mut client = Client::start(
        project.path(),
        json!({"build": {"enabled": true, "nvcc": compiler}}),
    );
    client.open(&source);
    let mut text = SOURCE.to_string();
    let time = median(REQUESTS, || {
        text += "// saved\n";
        client.save(&source, &text);
        client.until(|client| {
            let hint = client.hint(&source, COLUMN_READ);
            (hint.contains("bank conflict") && !hint.ends_with("(old)")).then_some(())
        });
    });
    println!("| From a save to its hint, with a compiler that takes no time | {time:.0} ms |");
}
