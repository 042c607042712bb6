//! Finding the PTX that the project's own build left. It is made up.

use std::process::Command;

use crate::client::BINARY;
use crate::folder::*;

const KERNEL: &str = "__global__ void fill(int *x) {\n    x[8 * threadIdx.x] = 0;\n}\n";

/// `padding` is how many lines stand before and after the `.file` directive.
fn ptx(file: &str, padding: usize) -> String {
    let comments = "// a function that is left out\n".repeat(padding);
    let debug_data = ".b8 0\n".repeat(6 * padding);
    format!(
        ".version 8.0\n.target sm_80\n.address_size 64\n\
         .visible .entry _Z4fillPi(.param .u64 p) .reqntid 128 {{\n.reg .b32 %r<2>;\n\
         .reg .b64 %rd<4>;\n.loc 1 2 5\nld.param.u64 %rd1, [p];\nmov.u32 %r1, %tid.x;\n\
         mul.wide.u32 %rd2, %r1, 32;\nadd.s64 %rd3, %rd1, %rd2;\nst.global.b32 [%rd3], %r1;\n\
         ret;\n}}\n{comments}.file 1 \"{file}\"\n.section .debug_str {{\n{debug_data}}}\n"
    )
}

fn advise(folder: &Folder) -> Ran {
    folder.run_command(Command::new(BINARY).args(["advise", "main.cu", "--no-ptxas"]))
}

#[test]
fn it_is_found_when_it_is_large_and_has_another_name() {
    let folder = Folder::new();
    set_age(&folder.write("main.cu", KERNEL), 100);
    folder.write("out.ptx", ptx("main.cu", 2000));
    assert_has(advise(&folder).all(), "main.cu:2");
}

#[test]
fn it_is_found_when_all_kernels_are_in_headers_unless_another_file_may_have_made_it() {
    let folder = Folder::new();
    set_age(&folder.write("fill.h", KERNEL), 100);
    set_age(&folder.write("main.cu", "#include \"fill.h\"\n"), 100);
    folder.write("out.ptx", ptx("fill.h", 0));
    assert_has(advise(&folder).all(), "fill.h:2");

    set_age(&folder.write("other.cu", "#include \"fill.h\"\n"), 100);
    assert_has(advise(&folder).all(), "no profile has lines");
    folder.write("main.ptx", ptx("fill.h", 0));
    assert_has(advise(&folder).all(), "fill.h:2");
}
