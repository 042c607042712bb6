//! A small file in each text format, for tests. All but the tour's are made up.

use std::fmt::Write;

use super::traces::samples as traces;

pub const PTXAS: &str = "\
ptxas info    : Compiling entry function '_Z4blurPf' for 'sm_80'
ptxas info    : Function properties for _Z4blurPf
    16 bytes stack frame, 8 bytes spill stores, 12 bytes spill loads
ptxas info    : Used 40 registers, used 1 barriers, 96 bytes cumulative stack size, 2048 bytes smem
";

pub const NVLINK: &str = "\
nvlink info    : Function properties for '_Z4blurPf': (target: sm_80)
nvlink info    : used 44 registers, used 1 barriers, 96 stack, 2048 bytes smem, 360 bytes cmem[0] (target: sm_80)
nvlink info    : Function properties for '_Z4blurPf': (target: sm_90)
nvlink info    : used 48 registers, used 1 barriers, 96 stack, 3072 bytes smem, 536 bytes cmem[0] (target: sm_90)
";

pub const CUOBJDUMP: &str = "\
arch = sm_75
 Function _Z6helperf:
  REG:0 STACK:0 SHARED:0 LOCAL:0 TEXTURE:0 SURFACE:0 SAMPLER:0
 Function _Z4blurPf:
  REG:40 STACK:16 SHARED:2048 LOCAL:0 CONSTANT[2]:8 CONSTANT[0]:360 TEXTURE:0 SURFACE:0 SAMPLER:0
";

pub const NCU_SOURCE_CSV: &str = r##""File Path","/made/up/k.cu"
"Function Name","fold(double *)"
"Line No","Source","Address","Source","# Samples","Instructions Executed","L1 Wavefronts Shared","L1 Wavefronts Shared Ideal","stall_short_sb","stall_short_sb (Not Issued)"
"3","__global__ void fold(double *p) {","-","-","10","8","0","0","0","0"
"","","0x7f00","      MOV R1, c[0x0][0x28]","10","8","0","0","0","0"
"5","  p[0] = column(tile, ""x"");","-","-","90","16","64","16","70","60"
"","","0x7f10","      LDS.64 R2, [R4]","80","8","64","16","70","60"
"","","0x7f20","      EXIT","10","8","-","-","0","0"
"File Path","/made/up/column.h"
"Function Name","fold(double *)"
"Line No","Source","Address","Source","# Samples","Instructions Executed","L1 Wavefronts Shared","L1 Wavefronts Shared Ideal","stall_short_sb","stall_short_sb (Not Issued)"
"9","<Unable to open source file>","-","-","80","8","64","16","70","60"
"","","...","...","-","-","-","-","-","-"
"","","0x7f10","      LDS.64 R2, [R4]","80","8","64","16","70","60"
"##;

pub const OPTIX: &str = "\
12:00:01 INFO [ 4][COMPILER]: Function properties for __raygen__eye_0x1f00aa
    register count                  :    72
    direct stack size (bytes)       :    32
    direct spills (bytes)           :    16
    continuation stack size (bytes) :    64
    continuation spills (bytes)     :    40

12:00:01 INFO [ 4][COMPILER]: Function properties for __miss__dark__ptID_2__0x1f00aa
    register count                  :    30
    direct stack size (bytes)       :     0
    direct spills (bytes)           :     0
";

pub const TRITON: &str = r#"{"target": {"backend": "cuda", "arch": 90}, "num_warps": 8, "shared": 512, "name": "scan"}
"#;

pub const NVPROF_SUMMARY: &str = "\
==7== Profiling result:
            Type  Time(%)      Time     Calls       Avg       Min       Max  Name
 GPU activities:   60.00%  6.0000ms       100  60.000us  50.000us  70.000us  blur(float*, int)
                   30.00%  3.0000ms         2  1.5000ms  1.0000ms  2.0000ms  [CUDA memcpy HtoD]
                   10.00%  1.0000ms         1  1.0000ms  1.0000ms  1.0000ms  void fold<int=4>(float const *)
      API calls:   90.00%  90.000ms         3  30.000ms  1.0000us  89.000ms  cudaMalloc
                   10.00%  10.000ms       101  99.000us  5.0000us  1.0000ms  cudaLaunchKernel
";

pub const NVPROF_SUMMARY_CSV: &str = r#""Type","Time(%)","Time","Calls","Avg","Min","Max","Name"
,%,ms,,us,us,ms,
"GPU activities",60.000000,6.000000,100,60.000000,50.000000,0.070000,"blur(float*, int)"
"API calls",100.000000,90.000000,3,30000.000000,1.000000,89.000000,"cudaMalloc"
"GPU activities",10.000000,1.000000,1,1000.000000,1000.000000,1.000000,"void fold<int=4>(float const *)"
"#;

pub const NVPROF_TRACE: &str = "\
   Start  Duration  Grid Size  Block Size  Regs*    SSMem*  DSMem*      Size  Throughput    Device  Context  Stream  Name
100.00ms  4.0000us          -           -      -         -       -  4.0000KB  1.0000GB/s  Made 900        1       7  [CUDA memcpy HtoD]
101.00ms  10.000us    (8 1 1)   (16 16 1)     40  2.0000KB    128B         -           -  Made 900        1       7  blur(float*, int) [11]
102.00ms  6.0000us    (8 1 1)   (16 16 1)     40  2.0000KB    128B         -           -  Made 900        1       7  blur(float*, int) [12]
";

pub const NVPROF_METRICS: &str = r#"Invocations         Metric Name  Metric Description       Min       Max       Avg
Device "Made 900 (0)"
    Kernel: blur(float*, int)
          4  achieved_occupancy  Achieved Occupancy  0.250000  0.750000  0.500000
"#;

pub const NSYS_SUMMARY: &str = "\
 Time (%)  Total Time (ns)  Num Calls  Avg (ns)  Min (ns)  Max (ns)  Name
 --------  ---------------  ---------  --------  --------  --------  ----------
    100.0           90,000          3  30,000.0     1,000    88,000  cudaMalloc

 Time (%)  Total Time (ns)  Instances  Avg (ns)  Min (ns)  Max (ns)     GridXYZ         BlockXYZ     Name
 --------  ---------------  ---------  --------  --------  --------  --------------  --------------  ------------------
     80.0        2,400,000      1,200   2,000.0     1,500     9,000   100  100    1    16   16    1  blur(float *, int)
     20.0          600,000          1  600,000.0  600,000   600,000     1    1    1   128    1    1  blur(float *, int)

 Time (%)  Total Time (ns)  Count  Avg (ns)  Min (ns)  Max (ns)  Operation
 --------  ---------------  -----  --------  --------  --------  ---------
    100.0            4,000      1   4,000.0     4,000     4,000  memcpy
";

pub const NSYS_TRACE_CSV: &str = r#"Start (ns),Duration (ns),CorrId,GrdX,GrdY,GrdZ,BlkX,BlkY,BlkZ,Reg/Trd,StcSMem (MB),DymSMem (MB),Device,Ctx,Strm,Name
1000,4000,1,,,,,,,,,,Made 900 (0),1,7,[CUDA memset]
9000,6000,2,8,1,1,16,16,1,40,0.002,0.033,Made 900 (0),1,7,"blur(float *, int)"
"#;

pub const NCU_TEXT: &str = "\
[7] app@host
  blur(float *, int) (8, 1, 1)x(16, 16, 1), Context 1, Stream 7, Device 0, CC 8.0
    Section: Made up
    ------------------------------- --------------- ------------
    Elapsed Cycles                            cycle       12,345
    Duration                                     us        10.50
    Registers Per Thread            register/thread           40
    Static Shared Memory Per Block      Kbyte/block         2.05
    Block Limit Registers                     block            6
    Block Limit Warps                         block            8
    Theoretical Active Warps per SM            warp           48
    Theoretical Occupancy                         %           75
    Achieved Occupancy                            %        61.25
";

pub const NCU_DETAILS_CSV: &str = r#""ID","Process ID","Kernel Name","Block Size","CC","Metric Name","Metric Unit","Metric Value","Rule Description"
"0","7","blur(float *, int)","(16, 16, 1)","8.0","Duration","usecond","10,50",
"0","7","blur(float *, int)","(16, 16, 1)","8.0","","","","This kernel has a duration, a start and a max."
"0","7","blur(float *, int)","(16, 16, 1)","8.0","Elapsed Cycles","cycle","12.345",
"1","7","blur(float *, int)","(16, 16, 1)","8.0","Duration","nsecond","9.500",
"#;

pub const NCU_RAW_CSV: &str = r#""ID","Process ID","Kernel Name","CC","dram__bytes_read.sum","dram__bytes_write.sum","gpu__time_duration.sum"
"","","","","Mbyte","Kbyte","ms"
"0","7","blur(float *, int)","12.0","1.500000","2.048000","0.010500"
"#;

/// Each with the `id` of its format.
pub const ALL: &[(&str, &str)] = &[
    (
        "gpgpu-sim",
        include_str!("../../../examples/tour/before/gpgpu_inst_stats.txt"),
    ),
    (
        "gpgpu-sim-log",
        include_str!("../../../examples/tour/before/sim.log"),
    ),
    (
        "gpgpu-sim-config",
        "-gpgpu_n_clusters 2\n-gpgpu_shader_registers 65536\n-gpgpu_shader_core_pipeline 2048:32\n",
    ),
    ("ptxas", PTXAS),
    ("nvlink", NVLINK),
    ("cuobjdump", CUOBJDUMP),
    ("optix", OPTIX),
    ("triton", TRITON),
    ("nvprof", NVPROF_SUMMARY),
    ("nvprof", NVPROF_SUMMARY_CSV),
    ("nvprof", NVPROF_TRACE),
    ("nvprof", NVPROF_METRICS),
    ("nsys", NSYS_SUMMARY),
    ("nsys", NSYS_TRACE_CSV),
    ("ncu", NCU_TEXT),
    ("ncu", NCU_DETAILS_CSV),
    ("ncu", NCU_RAW_CSV),
    ("ncu-source", NCU_SOURCE_CSV),
    ("pytorch-table", traces::PYTORCH_TABLE),
    ("julia-table", traces::JULIA_TRACE),
    ("julia-table", traces::JULIA_SUMMARY),
];

/// All that is read from `text`, with a line per kernel and per note.
pub fn describe(text: &str) -> String {
    super::read(text.as_bytes()).map_or_else(|error| format!("error: {error}\n"), describe_profiles)
}

/// The fields of all four parts, without the parts' names.
fn flat_debug(facts: &super::Facts) -> String {
    let parts = [
        format!("{:?}", facts.resources),
        format!("{:?}", facts.launch),
        format!("{:?}", facts.timing),
        format!("{:?}", facts.counters),
    ];
    let fields = |part: String| part[part.find('{').unwrap() + 2..part.len() - 2].to_string();
    parts.map(fields).join(", ")
}

pub fn describe_profiles(profiles: Vec<super::Profile>) -> String {
    let unknown = regex::Regex::new(r"\w+: (None|false|\[\]),? ?").unwrap();
    let known = regex::Regex::new(r"Some\(([^()]*)\)").unwrap();
    let mut out = String::new();
    for profile in profiles {
        for kernel in &profile.kernels {
            let facts = flat_debug(&kernel.facts);
            let facts = unknown.replace_all(&facts, "");
            let facts = known.replace_all(facts.trim_end_matches([' ', ',', '}']), "$1");
            let arch = kernel
                .arch
                .as_ref()
                .map_or(String::new(), |arch| format!(" for {arch}"));
            writeln!(
                out,
                "{}: {}{arch}\n  {facts}",
                profile.format.id, kernel.name
            )
            .unwrap();
            kernel
                .notes
                .iter()
                .for_each(|note| writeln!(out, "  note: {note}").unwrap());
        }
        profile
            .notes
            .iter()
            .for_each(|note| writeln!(out, "note: {note}").unwrap());
    }
    out
}
