//! Kernel languages other than CUDA and Triton. The entries are made up, in the form of real ones.

use std::process::Command;

use crate::client::BINARY;
use crate::folder::*;

struct Project {
    code: Folder,
    cache: Folder,
}

impl Project {
    fn new(module: &str) -> Self {
        let code = Folder::new();
        set_age(&code.write("k.py", module), 100);
        Self {
            code,
            cache: Folder::new(),
        }
    }

    /// `SOURCE` and `CACHE` stand for their paths.
    fn cached(&self, name: &str, text: &str) {
        let path = |path: &std::path::Path| path.to_str().unwrap().replace('\\', "/");
        let text = text.replace("SOURCE", &path(&self.code.path("k.py")));
        set_age(
            &self
                .cache
                .write(name, text.replace("CACHE", &path(&self.cache.root))),
            50,
        );
    }

    fn run(&self, subcommand: &str) -> String {
        let mut command = Command::new(BINARY);
        command.args([subcommand, "k.py", "--no-ptxas"]);
        for variable in [
            "CUPY_CACHE_DIR",
            "CUTE_DSL_DUMP_DIR",
            "TILELANG_CACHE_DIR",
            "TORCHINDUCTOR_CACHE_DIR",
            "WARP_CACHE_PATH",
            "XDG_CACHE_HOME",
        ] {
            command.env(variable, &self.cache.root);
        }
        self.code
            .run_command(command.env_remove("HELION_CACHE_DIR"))
            .all()
    }

    #[track_caller]
    fn hint_on(&self, code: &str) -> String {
        let listing = self.run("annotate");
        let hint = listing
            .lines()
            .find_map(|line| Some(line.split_once(code)?.1));
        hint.unwrap_or_else(|| panic!("{listing}")).into()
    }
}

fn module(entry: &str, body: &str, file: &str) -> String {
    format!(
        ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry {entry} {{\n\
         .reg .b32 %r<9>;\n.reg .b64 %rd<9>;\n{}\nret;\n}}\n.file 1 \"{file}\"\n",
        body.replace("; ", ";\n")
    )
}

#[test]
fn a_file_without_code_is_told_how_to_make_it() {
    for (import, line) in [
        (
            "import cutlass.cute as cute",
            "CUTE_DSL_KEEP=ptx python k.py",
        ),
        ("import helion", "from Helion, run `python k.py`"),
        (
            "import tilelang.language as T",
            "TILELANG_EMIT_LINE_DIRECTIVES=2 python k.py",
        ),
        ("import warp as wp", "wp.config.lineinfo = True"),
    ] {
        assert_has(Project::new(import).run("advise"), line);
    }
}

const WARP: &str = "import warp as wp\n\n# ptx-lsp: block=256\n@wp.kernel\n\
    def k(x: wp.array(dtype=float), y: wp.array(dtype=Mine)):\n    a = x[wp.tid()]\n    \
    x[wp.tid() * 32] = a\n    y[wp.tid()].b = a\n\nprint(1)\n";

fn with_warp_entry() -> Project {
    let project = Project::new(WARP);
    let entry = "k_1a_cuda_kernel_forward(.param .align 8 .b8 param_0[24], \
                 .param .align 8 .b8 param_1[56], .param .align 8 .b8 param_2[56])";
    let body = ".loc 1 5 0\nld.param.u64 %rd1, [param_1]; ld.param.v2.u32 {%r1, %r2}, [param_1+32]; \
        ld.param.u64 %rd2, [param_2]; ld.param.u32 %r3, [param_2+32]; mov.u32 %r4, %tid.x; \
        .loc 1 6 0\nmad.wide.s32 %rd3, %r4, %r1, %rd1; ld.global.b32 %r5, [%rd3]; \
        .loc 1 7 0\nshl.b32 %r6, %r4, 5; mad.wide.s32 %rd4, %r6, %r1, %rd1; \
        st.global.b32 [%rd4], %r5; \
        .loc 1 8 0\nmad.wide.s32 %rd5, %r4, %r3, %rd2; st.global.b32 [%rd5], %r5;";
    project.cached("1.0/wp_k_1/wp_k_1.sm80.ptx", &module(entry, body, "SOURCE"));
    let cuda = "  // x[wp.tid() * 32] = a    <L 7>\n#line 7 \"SOURCE\"\n";
    project.cached("1.0/wp_k_1/wp_k_1.cu", cuda);
    project
}

#[test]
fn warps_arrays_are_taken_as_contiguous() {
    let project = with_warp_entry();
    assert!(!project.hint_on("a = x[wp.tid()]").contains("uncoalesced"));
    assert_has(project.hint_on("* 32] = a"), "~uncoalesced 8×");
    assert!(!project.hint_on(".b = a").contains("uncoalesced"));
    assert_has(project.run("advise"), "Not judged: 1 of 3");
    assert_has(project.run("advise"), "Predicted from Warp's cache");
}

#[test]
fn an_entry_follows_its_kernel_through_other_edits_but_not_through_its_own() {
    let project = with_warp_entry();
    project.run("advise");
    project.code.write("k.py", format!("import os\n{WARP}"));
    assert_has(project.hint_on("* 32] = a"), "uncoalesced 8× (may be old)");
    project.code.replace("k.py", "* 32", "* 1");
    assert_has(project.run("advise"), "only as it was before an edit");

    // The text that it was compiled from was never seen, so only its quotes can tell.
    for (edit, fits) in [("print(1)", true), ("# ptx-lsp: block=256\n", false)] {
        let project = with_warp_entry();
        project.code.replace("k.py", edit, "");
        assert_eq!(project.run("advise").contains("k.py:7"), fits);
    }
}

#[test]
fn cutes_column_access_is_found_and_its_grid_is_read() {
    let project = Project::new(
        "import cutlass.cute as cute\n@cute.kernel\ndef k(a):\n    a[x, block] = 0\n\
         k(a).launch(grid=(2 * 64, 1, 1))\n",
    );
    let body = ".loc 1 2 0\nld.param.u64 %rd1, [a]; mov.u32 %r1, %tid.x; mov.u32 %r2, %ctaid.x; \
        .loc 1 4 4\nshl.b32 %r3, %r1, 7; or.b32 %r4, %r3, %r2; mad.wide.u32 %rd2, %r4, 4, %rd1; \
        st.global.b32 [%rd2], 0;";
    let entry = "kernel_cutlass_k_0(.param .align 8 .b8 a[8])\n.reqntid 256";
    project.cached("k.sm_80.ptx", &module(entry, body, "SOURCE"));
    let advice = project.run("advise");
    assert_has(&advice, "µs on A100");
    assert_has(&advice, "asks for 8× the sectors");
    assert!(
        !advice.contains("tl.") && !advice.contains("num_warps"),
        "{advice}"
    );
    project.code.replace("k.py", "2 * 64", "n");
    set_age(&project.code.path("k.py"), 100);
    assert_has(project.hint_on("] = 0"), "~uncoalesced 8×");
}

#[test]
fn helions_code_is_carried_to_the_lines_that_its_triton_quotes() {
    let project = Project::new("import helion\n\n@helion.kernel\ndef k(x):\n    x[tile, 0] = 0\n");
    let triton = "@triton.jit\ndef _helion_k(x):\n    # src[k.py:5]: x[tile, 0] = 0\n    i = 0\n    \
        pass\n    tl.store(x + i * 8, 0)\ndef k(x):\n    B = 128\n    \
        _launcher(_helion_k, (triton.cdiv(1000000, B),), x)\n";
    project.cached("ab/cab.py", triton);
    let body = ".loc 1 2 0\nld.param.u64 %rd1, [x]; mov.u32 %r1, %tid.x; \
        .loc 1 6 4\nmad.wide.u32 %rd2, %r1, 32, %rd1; st.global.b32 [%rd2], 0;";
    let ptx = module(
        "_helion_k(.param .u64 x)\n.reqntid 128",
        body,
        "CACHE/ab/cab.py",
    );
    project.cached("helion/triton/0/A/_helion_k.ptx", &ptx);
    project.cached("helion/triton/0/A/_helion_k.json", r#"{"shared": 0}"#);
    assert_has(project.hint_on("0] = 0"), "~uncoalesced 8×");
    assert_has(project.run("kernels"), "for 7813 blocks of 128 threads");

    // Another file of that name, with a kernel of that name.
    project.code.replace("k.py", "tile, 0", "0, tile");
    set_age(&project.code.path("k.py"), 100);
    assert_has(project.run("advise"), "No code of this file was found");
}

#[test]
#[ignore = "needs nvcc"]
fn a_cubin_is_tied_to_its_python() {
    const KERNEL: &str = "extern \"C\" __global__ void __launch_bounds__(64, 1) k(float* x) {\n    \
                          x[threadIdx.x * 8] = 0;\n}\n";
    let compile = |project: &Project, source: &str, holder: &str| {
        let mut nvcc = Command::new("nvcc");
        nvcc.args(["-cubin", "-lineinfo", source, "-o", "out"]);
        assert_eq!(project.cache.run_command(&mut nvcc).status, 0);
        let cubin = std::fs::read(project.cache.path("out")).unwrap();
        project
            .cache
            .write(holder, [&[b'0'; 41][..], &cubin].concat());
    };
    let cupy = Project::new(&format!("import cupy\n\ncupy.RawKernel(r'''{KERNEL}''')\n"));
    cupy.cached("a.cubin.cu", KERNEL);
    compile(&cupy, "a.cubin.cu", "a.cubin");
    assert_has(cupy.hint_on("* 8] = 0;"), "~uncoalesced 8×");
    cupy.code
        .replace("k.py", "import cupy", "import os\nimport cupy");
    assert_has(cupy.hint_on("* 8] = 0;"), "~uncoalesced 8× (may be old)");

    let tilelang = Project::new("import tilelang\n@T.prim_func\ndef main(x):\n    x[i, 0] = 0\n");
    let source = "1/linux/kernels/a/device_kernel.cu";
    tilelang.cached(source, &format!("#line 3 \"SOURCE\"\n{KERNEL}"));
    compile(&tilelang, source, "1/linux/kernels/a/executable.so");
    assert_has(tilelang.hint_on("0] = 0"), "~uncoalesced 8×");
}

#[test]
fn advice_names_the_lines_of_any_language_and_quotes_only_those_of_a_known_one() {
    let body = ".loc 1 2 0\nld.param.u64 %rd1, [x]; mov.u32 %r1, %tid.x; \
        .loc 2 90 0, function_name f, inlined_at 1 2 0\nmad.wide.u32 %rd2, %r1, 32, %rd1; \
        st.global.b32 [%rd2], 0;";
    for (name, library, is_quoted) in [
        ("k.mojo", "/opt/mojo/stdlib/pointer.mojo", true),
        ("k.jl", "./pointer.jl", true),
        ("k.rs", "/rustc/1/library/core/src/ptr/mod.rs", true),
        ("k.new", "/usr/lib/new/pointer.new", false),
    ] {
        let folder = Folder::new();
        folder.write(name, "first\nthe store\n");
        let ptx = module("k(.param .u64 x)\n.reqntid 128", body, name);
        folder.write("k.ptx", format!("{ptx}.file 2 \"{library}\"\n"));
        let advice = folder.run("advise k.ptx").output;
        assert_has(&advice, &format!("--> {name}:2"));
        assert_eq!(advice.contains("the store"), is_quoted);
    }
}
