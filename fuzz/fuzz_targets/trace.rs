//! Traces as JSON, packed or not, and as the tables that profilers print.

#![no_main]

use profiles::traces::{Container, Progress, read_json};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = match Container::of(bytes) {
        Some(Container::Json { is_packed } | Container::OtherJson { is_packed }) => {
            read_json(bytes, bytes.len() as u64, is_packed, &Progress::default()).map(drop)
        }
        _ => profiles::read(bytes).map(drop),
    };
});
