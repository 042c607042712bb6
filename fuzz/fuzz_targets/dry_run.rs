//! The estimate and the checks for bugs, on a kernel in PTX or SASS.

#![no_main]

use std::cell::Cell;

use model::KnownLaunch;
use model::checks::{Given, check};
use model::code::KernelCode;
use model::code::ptx::{Modules, lower};
use model::dry_run::WORK_PER_MILLISECOND;
use model::gpu::Gpu;
use model::launch::Launch;

/// A run asks now and then whether it is cancelled. One that goes on without asking is a finding.
const MOST_QUESTIONS: u32 = 20;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    if !text.contains(".entry") {
        return run(&ptx_lsp_fuzz::lower_sass(&text));
    }
    let document = ptx::Document::new(&text);
    let modules = Modules::new(&document);
    for function in document.functions().iter().take(2) {
        if let Ok(code) = lower(&modules, function) {
            run(&code);
        }
    }
});

fn run(code: &KernelCode) {
    let questions = Cell::new(0);
    let is_cancelled = || questions.replace(questions.get() + 1) > MOST_QUESTIONS;
    let launch = Launch::new([2, 1, 1], [24, 2, 1]);
    let known = KnownLaunch {
        grid: Some(launch.grid),
        block: Some(launch.block),
        ..KnownLaunch::default()
    };
    let _ = model::estimate(code, &known, &Gpu::named("a100").unwrap(), &is_cancelled);
    questions.set(0);
    check(
        code,
        &Given::from(&launch),
        WORK_PER_MILLISECOND,
        &is_cancelled,
    );
}
