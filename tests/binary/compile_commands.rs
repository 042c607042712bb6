//! What is shown for a source file is the code that its project builds, as its files are now.

use std::process::Command;

use serde_json::{Value, json};

use crate::client::Client;
use crate::folder::*;

/// A made-up compiler. It logs its arguments, answers with the tour's PTX, and says that it read
/// `unseen.h`.
const COMPILER: &str = r#"
here=$(dirname "$0")
echo "$@" >> "$here/calls"
for argument; do
    case $argument in
        -dryrun) printf '#$ ptxas -arch=%s -m64\n' sm_75 sm_120 sm_90; exit ;;
        *.cu) source=$argument ;;
        *.d) echo "out.ptx : ../unseen.h" > "$argument" ;;
    esac
    output=$argument
done
sed "s|/src/tour.cu|$source|" "$here/ptx.txt" > "$output""#;

fn list(folder: &Folder, file: &str, command: &str) {
    let entry = json!({"directory": folder.path("build"), "file": format!("../{file}"), "command": command});
    folder.write("build/compile_commands.json", json!([entry]).to_string());
}

fn project(options: &str) -> Folder {
    let folder = Folder::new();
    folder.write("src/tour.cu", tour_file("before/tour.cu"));
    folder.write("tools/ptx.txt", tour_file(PTX));
    folder.script("tools/nvcc", COMPILER);
    list(
        &folder,
        "src/tour.cu",
        &format!("../tools/nvcc {options} -c ../src/tour.cu"),
    );
    folder
}

fn calls(folder: &Folder) -> Vec<String> {
    let text = std::fs::read_to_string(folder.path("tools/calls")).unwrap_or_default();
    text.lines()
        .map(|line| line.replace(folder.root.to_str().unwrap(), "ROOT"))
        .collect()
}

fn first_kernel(folder: &Folder, arguments: &str) -> Value {
    let ran = folder.run_with_ptxas(&format!("kernels {arguments} --format json"));
    assert_eq!(ran.status, 0, "{}", ran.all());
    serde_json::from_str::<Value>(&ran.output).unwrap()["kernels"][0].take()
}

#[test]
fn an_unlisted_side_gets_the_others_options_and_its_own_headers() {
    let folder = project("-DPAD=1 -I../include -Igenerated -include ../first.h");
    for name in ["include/a.h", "first.h", "src/tour.cu"] {
        folder.write(name, tour_file("before/tour.cu"));
        folder.write(&format!("base/{name}"), tour_file("before/tour.cu"));
    }
    folder.run_with_ptxas("diff base/src/tour.cu src/tour.cu --build");
    let calls = calls(&folder);
    assert_has(
        &calls[0],
        "-IROOT/base/include -DPAD=1 -I../include -Igenerated -include ROOT/base/first.h -ptx",
    );
    assert_has(&calls[0], "ROOT/base/src/tour.cu -o");
    assert!(
        calls[1].starts_with("-DPAD=1 -I../include -Igenerated -include ../first.h -ptx"),
        "{calls:?}"
    );
}

#[test]
fn the_architecture_is_the_one_that_the_project_builds() {
    let folder = project("-gencode arch=compute_70,code=sm_86");
    assert_eq!(
        first_kernel(&folder, "src/tour.cu --build")["arch"],
        "sm_86"
    );
    assert_has(&calls(&folder)[0], "-arch=sm_70 -ptx");

    let folder = project("-arch=all-major");
    first_kernel(&folder, "src/tour.cu --build");
    assert_has(&calls(&folder)[1], "-arch=sm_120 -ptx");
}

#[test]
fn a_change_to_an_options_file_or_to_any_file_that_was_read_compiles_again() {
    let folder = project("--options-file flags.rsp");
    folder.write("build/flags.rsp", "-DFIRST");
    set_age(&folder.write("unseen.h", ""), 100);
    let (mut client, _) = folder.open_with(
        "src/tour.cu",
        json!({"build": {"enabled": true}, "ptxas": {"enabled": false}}),
    );
    client.take("ptx-lsp/status", |status| {
        status["build"]["state"] == "done"
    });
    folder.write("unseen.h", "#define PAD 1");
    client.until(|_| calls(&folder).get(1).cloned());
    folder.write("build/flags.rsp", "-DSECOND");
    client.until(|_| {
        calls(&folder)
            .iter()
            .any(|call| call.contains("-DSECOND"))
            .then_some(())
    });
}

/// With the tour's PTX as its own build made it, after the source and `include/pad.h` were saved.
fn built(include: &str, ptx: &str) -> Folder {
    let folder = Folder::new();
    set_age(
        &folder.write("src/tour.cu", tour_file("before/tour.cu") + include),
        100,
    );
    set_age(&folder.write("include/pad.h", "#define PAD 0"), 100);
    set_age(&folder.write(ptx, tour_file(PTX)), 50);
    folder
}

#[test]
fn ptx_is_old_after_a_header_changes_however_that_is_included() {
    let cases = [
        ("#include \"pad.h\"\n", "build/tour.ptx", None),
        ("#include <pad.h>\n", "src/tour.ptx", None),
        (
            "#define HEADER \"pad.h\"\n#include HEADER\n",
            "build/tour.ptx",
            None,
        ),
        (
            "#include <pad.h>\n",
            "build/tour.ptx",
            Some("-isystem ../other,../include"),
        ),
        ("", "build/tour.ptx", Some("-include ../include/pad.h")),
    ];
    for (include, ptx, options) in cases {
        let folder = built(include, ptx);
        if let Some(options) = options {
            list(
                &folder,
                "src/tour.cu",
                &format!("nvcc {options} -c ../src/tour.cu"),
            );
        }
        assert_has(
            folder.run("annotate src/tour.cu").notes,
            "Predicted from tour.ptx",
        );
        folder.write("include/pad.h", "#define PAD 1");
        assert_has(
            folder.run("annotate src/tour.cu").notes,
            "tour.ptx is older than pad.h",
        );
    }
}

#[test]
fn an_editor_drops_the_hints_of_ptx_whose_header_is_saved() {
    let folder = built("#include \"pad.h\"\n", "build/tour.ptx");
    let (mut client, source) = folder.open("src/tour.cu");
    let has_hint = |client: &mut Client| client.hint(&source, 20).contains("bank conflict");
    client.until(|client| has_hint(client).then_some(()));
    folder.write("include/pad.h", "#define PAD 1");
    client.until(|client| (!has_hint(client)).then_some(()));
}

#[test]
#[ignore = "needs nvcc and ptxas"]
fn the_real_nvcc_names_its_headers_and_leaves_the_project_as_it_was() {
    let folder = Folder::new();
    let launch = "__global__ void k(float *p) { p[threadIdx.x] = 1; }\nvoid run(float *p) { k<<<1, BLOCK>>>(p); }\n";
    folder.write(
        "k.cu",
        format!("#define TEXT(x) #x\n#include TEXT(block.h)\n{launch}"),
    );
    folder.write(
        "include/block.h",
        "#ifndef BLOCK\n#define BLOCK 96\n#endif\n",
    );
    let options = "-isystem ../include -DX,BLOCK=32 -UBLOCK -arch=compute_80 -code=sm_86 -Xcompiler -MD,-MF,k.d -Ofc min";
    list(&folder, "k.cu", &format!("nvcc {options} -c ../k.cu"));
    let kernel = first_kernel(&folder, "k.cu --build");
    assert_eq!(
        (&kernel["block_size"], &kernel["arch"]),
        (&json!(96), &json!("sm_86"))
    );
    assert!(kernel["registers"].is_u64());
    assert_eq!(
        folder.run_command(Command::new("ls").arg("build")).output,
        "compile_commands.json\n"
    );
}

#[test]
fn a_build_ninja_alone_gives_the_command() {
    for place in ["build/temp.linux", "extensions/tour"] {
        let folder = project("");
        std::fs::remove_file(folder.path("build/compile_commands.json")).unwrap();
        let text = "nvcc = ../../tools/nvcc\nflags = -DFROM_NINJA\nrule cuda_compile\n  \
            command = $nvcc --dependency-output $out.d $flags -c $in -o $out\n\
            build tour.o: cuda_compile ../../src/tour.cu\n";
        folder.write(&format!("{place}/build.ninja"), text);
        let mut command = Command::new(crate::client::BINARY);
        command.args(["kernels", "src/tour.cu", "--build"]);
        let ran =
            folder.run_command(command.env("TORCH_EXTENSIONS_DIR", folder.path("extensions")));
        assert_eq!(ran.status, 0, "{}", ran.all());
        assert!(calls(&folder)[0].starts_with("-DFROM_NINJA -ptx"));
    }
}

#[test]
fn kokkoss_wrapper_is_asked_for_its_nvcc_and_compiles_nothing() {
    let folder = project("");
    let wrapper = "[ $1 = --show ] && echo ../tools/nvcc -ccbin site++ -arch=sm_86 -x cu $3 -c";
    folder.replace("tools/ptx.txt", "sm_70", "sm_86");
    folder.script("tools/nvcc_wrapper", wrapper);
    list(
        &folder,
        "src/tour.cu",
        "../tools/nvcc_wrapper -DK -Wall -c ../src/tour.cu",
    );
    assert_eq!(
        first_kernel(&folder, "src/tour.cu --build")["arch"],
        "sm_86"
    );
    let expected = "-ccbin site++ -forward-unknown-to-host-compiler -DK -arch=sm_86 -ptx";
    assert!(
        calls(&folder)[0].starts_with(expected),
        "{:?}",
        calls(&folder)
    );
}

const COLUMN_READ: &str = "// ptx-lsp: block=32x32
__attribute__((global)) void flip(float *out) {
    __attribute__((shared)) float tile[32][32];
    int x = __nvvm_read_ptx_sreg_tid_x(), y = __nvvm_read_ptx_sreg_tid_y();
    tile[y][x] = out[y * 32 + x];
    __syncthreads();
    out[y * 32 + x] = tile[x][y];
}
";

#[test]
#[ignore = "needs clang++ and ptxas"]
fn the_real_clang_gives_optimised_code_under_any_name_and_with_warnings_as_errors() {
    let folder = Folder::new();
    folder.write("k.cu", COLUMN_READ);
    folder.script("c++", "exec clang++ \"$@\"");
    let options = "-nocudainc -nocudalib --cuda-feature=+ptx80 --offload-arch=sm_86 -c ../k.cu";
    for start in ["clang++ -g", "../c++ -O2", "clang++ -O2 -Werror -Wl,-z,now"] {
        list(&folder, "k.cu", &format!("{start} {options}"));
        let ran = folder.run_with_ptxas("advise k.cu --build");
        assert!(
            ran.output.contains("bank-conflicts"),
            "{start}: {}",
            ran.all()
        );
        assert!(
            !ran.output.contains("local-memory"),
            "{start}: {}",
            ran.all()
        );
    }
}

#[test]
#[ignore = "needs nvcc and ptxas"]
fn the_real_nvcc_takes_the_command_that_kokkoss_launcher_leaves() {
    let folder = Folder::new();
    let code = "template <class F> __global__ void each(F f) { f(threadIdx.x); }
        void run(float *p) { each<<<1, 96>>>([=] __device__(int i) { p[i] = 1; }); }";
    folder.write("k.cpp", code);
    let options = "-std=gnu++17 -O2 -Os -g3 -Werror -Wall -pedantic -fPIC -pthread -mtune=generic";
    list(
        &folder,
        "k.cpp",
        &format!("c++ {options} -extended-lambda -arch=sm_86 -c ../k.cpp"),
    );
    assert_eq!(first_kernel(&folder, "k.cpp --build")["arch"], "sm_86");
}
