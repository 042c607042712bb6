//! nvdisasm's instructions, from their text to their effects.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    ptx_lsp_fuzz::lower_sass(&String::from_utf8_lossy(bytes));
});
