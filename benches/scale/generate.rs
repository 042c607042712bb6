//! Large PTX made from the tour, with made-up stats for every instruction.

use std::fmt::Write;
use std::path::{Path, PathBuf};

const TOUR: &str = include_str!("../../examples/tour/before/tour.sm_70.ptx");
const HEADER: &str = ".version 8.0\n.target sm_70\n.address_size 64\n";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Shape {
    Kernels,
    Giant,
    Debug,
    Initialiser,
}

pub struct Run {
    pub ptx: PathBuf,
    pub stats: PathBuf,
    pub text: String,
    /// Of a measured load near the middle, from 1.
    pub line: usize,
}

pub fn run(folder: &Path, shape: Shape, bytes: usize) -> Run {
    let text = text(shape, bytes);
    let ptx = folder.join("large.sm_70.ptx");
    let stats = folder.join("gpgpu_inst_stats.txt");
    let mut rows = "kernel line : count latency dram_traffic smem_bk_conflicts smem_warp gmem_access_generated \
        gmem_warp exposed_latency warp_divergence\n"
        .to_string();
    let mut loads = Vec::new();
    for (line, code) in (1..)
        .zip(text.lines())
        .filter(|(_, code)| code.ends_with(';') && !code.trim().starts_with('.'))
    {
        let counters = match code {
            _ if code.contains(".global.f32") => "262144 0 0 8192 2048",
            _ if code.contains(".shared.f32") => "0 4096 2048 0 0",
            _ => "0 0 0 0 0",
        };
        loads.extend(code.starts_with("ld.global").then_some(line));
        writeln!(
            rows,
            "large.sm_70.ptx {line} : 65536 {} {counters} 0 0",
            300_000 + line * 7919 % 999_983
        )
        .unwrap();
    }
    // The line that is edited beside is the hottest, so that its kernel must be matched anew.
    let line = loads[loads.len() / 2];
    let rows = rows.replacen(
        &format!(" {line} : 65536 "),
        &format!(" {line} : 65536 99"),
        1,
    );
    std::fs::write(&ptx, &text)
        .and_then(|()| std::fs::write(&stats, rows))
        .unwrap();
    Run {
        ptx,
        stats,
        text,
        line,
    }
}

/// One kernel of about so many instructions, with a loop, shared tiles and strided loads.
pub fn kernel(instructions: usize) -> String {
    let count = instructions / 8;
    let mut text = format!(
        "{HEADER}.visible .entry giant(.param .u64 array, .param .u32 rounds)\n{{\n.reg .pred %p<2>;\n\
         .reg .f32 %f<{0}>;\n.reg .b32 %r<{0}>;\n.reg .b64 %rd<{0}>;\n.shared .align 4 .b8 tile[16384];\n\
         ld.param.u64 %rd0, [array];\nld.param.u32 %r2, [rounds];\nmov.u32 %r0, %tid.x;\nmov.u32 %r1, tile;\nagain:\n",
        2 * count + 8
    );
    for (a, b) in (2..count + 2).map(|index| (2 * index, 2 * index + 1)) {
        let stride = 4 << (a % 3);
        write!(
            text,
            "mul.wide.u32 %rd{a}, %r0, {stride};\nadd.s64 %rd{b}, %rd0, %rd{a};\nld.global.f32 %f{a}, [%rd{b}+{}];\n\
             mad.lo.s32 %r{a}, %r0, {stride}, %r1;\nst.shared.f32 [%r{a}], %f{a};\nxor.b32 %r{b}, %r{a}, 4;\n\
             ld.shared.f32 %f{b}, [%r{b}];\nfma.rn.f32 %f0, %f{a}, %f{b}, %f0;\n",
            a * 64
        )
        .unwrap();
    }
    text + "sub.s32 %r2, %r2, 1;\nsetp.ne.s32 %p1, %r2, 0;\n@%p1 bra again;\nst.global.f32 [%rd0], %f0;\nret;\n}\n"
}

fn text(shape: Shape, bytes: usize) -> String {
    let body = &TOUR[TOUR.find(".visible .entry").unwrap()..TOUR.find(".file").unwrap()];
    let copies = |bytes: usize| {
        (0..(bytes / body.len()).max(1)).map(|copy| body.replace("_Z", &format!("k{copy}_Z")))
    };
    let file = ".file 1 \"tour.cu\"\n";
    match shape {
        Shape::Kernels => format!("{HEADER}{}{file}", copies(bytes).collect::<String>()),
        Shape::Giant => kernel(bytes / 39),
        Shape::Debug => {
            let mut labels = 0..;
            let mut label = |line: &str| match line.starts_with(".loc") {
                true => format!("{line}\n$L__tmp{}:\n", labels.next().unwrap()),
                false => format!("{line}\n"),
            };
            let code: String = copies(bytes / 3)
                .collect::<String>()
                .lines()
                .map(&mut label)
                .collect();
            let entries =
                (0..(bytes - code.len()) / 8).map(|index| format!(".b8 {}\n", 100 + index % 128));
            let header = HEADER.replace("sm_70", "sm_70, debug");
            format!(
                "{header}{code}{file}.section .debug_info\n{{\n{}}}\n",
                entries.collect::<String>()
            )
        }
        Shape::Initialiser => {
            let values: Vec<_> = (0..bytes / 5)
                .map(|index| (100 + index % 156).to_string())
                .collect();
            format!(
                "{HEADER}.global .align 4 .b8 table[{}] = {{{}}};\n{body}{file}",
                values.len(),
                values.join(", ")
            )
        }
    }
}
