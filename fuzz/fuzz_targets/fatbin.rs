//! Fatbins, the objects and archives around them, and the cubins in them.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = profiles::binary::read(bytes, "fuzzed");
});
