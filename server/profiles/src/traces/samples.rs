//! A small trace in each format, for tests. All are made up.

use std::path::Path;

/// `blur` runs three times in two blocks and on two GPUs, and once beside the copy.
pub const KINETO: &str = r#"{
  "schemaVersion": 1,
  "deviceProperties": [
    {"id": 0, "name": "Made-up GPU", "computeMajor": 8, "computeMinor": 0, "warpSize": 32, "numSms": 100},
    {"id": 1, "name": "Made-up GPU", "computeMajor": 8, "computeMinor": 0, "warpSize": 32, "numSms": 100}
  ],
  "traceEvents": [
    {"ph": "X", "cat": "cpu_op", "name": "aten::linear", "tid": 5, "ts": 1700000000000000, "dur": 50, "args": {}},
    {"ph": "X", "cat": "cpu_op", "name": "aten::mm", "tid": 5, "ts": 1700000000000010, "dur": 20},
    {"ph": "X", "cat": "cpu_op", "name": "aten::empty", "tid": 5, "ts": 1700000000000011, "dur": 1},
    {"ph": "X", "cat": "cpu_op", "name": "aten::copy_", "tid": 6, "ts": 1700000000000012, "dur": 9},
    {"ph": "X", "cat": "cpu_op", "name": "triton_poi_fused_0", "tid": 5, "ts": 1700000000000060, "dur": 9,
     "args": {"grid": "grid(100,)", "kernel_file": "/cache/ab/made_up.py"}},
    {"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "tid": 5, "ts": 1700000000000015, "dur": 2,
     "args": {"correlation": 7}},
    {"ph": "X", "cat": "kernel", "name": "ampere_sgemm_made_up", "tid": "stream 7", "ts": 1700000000000100, "dur": 40,
     "args": {"device": 0, "correlation": 7, "registers per thread": 128, "shared memory": 16384,
              "blocks per SM": "inf", "grid": [8, 8, 1], "block": [256, 1, 1]}},
    {"ph": "X", "cat": "gpu_memcpy", "name": "Memcpy HtoD", "ts": 1700000000000150, "dur": 20, "args": {"device": 0}},
    {"ph": "X", "cat": "kernel", "name": "blur(float*)", "ts": 1700000000000160, "dur": 20.0004,
     "args": {"device": 0, "registers per thread": 32, "shared memory": 0, "grid": [400, 1, 1], "block": [32, 8, 1]}},
    {"ph": "X", "cat": "kernel", "name": "blur(float*)", "ts": 1700000000000160, "dur": 10,
     "args": {"device": 1, "registers per thread": 32, "shared memory": 0, "grid": [200, 1, 1], "block": [32, 8, 1]}},
    {"ph": "X", "cat": "kernel", "name": "blur(float*)", "ts": 1700000000000180, "dur": 8.241,
     "args": {"device": 0, "registers per thread": 32, "shared memory": 0, "grid": [400, 1, 1], "block": [64, 1, 1]}},
    {"ph": "X", "cat": "kernel", "name": "triton_poi_fused_0", "ts": 1700000000000200, "dur": 1.759,
     "args": {"device": 0, "registers per thread": 16, "shared memory": 0, "grid": [1, 1, 1], "block": [128, 1, 1]}},
    {"ph": "X", "cat": "gpu_user_annotation", "name": "step", "ts": 1700000000000100, "dur": 102},
    {"ph": "f", "cat": "ac2g", "name": "ac2g", "id": 7, "tid": "", "ts": 1700000000000100},
    {"ph": "M", "name": "process_name", "args": {"name": "python"}}
  ],
  "displayTimeUnit": "ms"
}
"#;

/// The operation and the call on the host span the same time as the kernels.
pub const JAX: &str = r#"{"displayTimeUnit": "ns", "metadata": {"highres-ticks": true}, "traceEvents": [
  {"ph": "M", "pid": 1, "name": "process_name", "args": {"name": "/device:GPU:0"}},
  {"ph": "X", "pid": 9, "tid": 1, "ts": 1, "dur": 4, "name": "add_7", "args": {"correlation_id": "1"}},
  {"ph": "X", "pid": 1, "tid": 5, "ts": 10, "dur": 30, "name": "add_7", "args": {"hlo_op": "add.7",
   "kernel_details": "regs:24 static_shared:512 dynamic_shared:0 grid:40,2,1 block:64,2,1 occ_pct:75"}},
  {"ph": "X", "pid": 1, "tid": 8, "ts": 10, "dur": 30, "name": "add.7", "args": {"hlo_op": "add.7"}},
  {"ph": "X", "pid": 1, "tid": 5, "ts": 40, "dur": 10, "name": "Memset", "args": {"memset_details": "num_bytes:8"}},
  {"ph": "X", "pid": 2, "tid": 5, "ts": 10, "dur": 60, "name": "blur", "args": {"hlo_op": "custom-call.1",
   "kernel_details": "regs:32\nshm:0\ngrid:1,1,1\nblock:32,1,1"}},
  {}]}
"#;

pub const PROTON: &str = r#"[
  {"children": [
    {"children": [
      {"children": [], "frame": {"name": "scan", "type": "function"},
       "metrics": {"count": 2, "device_id": "0", "device_type": "CUDA", "time (ns)": 5000}}
     ], "frame": {"name": "forward", "type": "function"}, "metrics": {"count": 2, "time (ns)": 5000, "flops": 9}},
    {"children": [], "frame": {"name": "scan", "type": "function"},
     "metrics": {"count": 1, "device_id": "0", "device_type": "CUDA", "time (ns)": 1000}},
    {"children": [], "frame": {"name": "an idle scope", "type": "function"}, "metrics": {}},
    {"children": [], "frame": {"name": "_Z4blurPf", "type": "function"},
     "metrics": {"Count": 1, "DeviceId": "0", "DeviceType": "CUDA", "Time (ns)": 2000}}
   ], "frame": {"name": "ROOT", "type": "function"}, "metrics": {"count": 0, "time (ns)": 0}},
  {"CUDA": {"0": {"arch": "90", "num_sms": 100}}}
]
"#;

pub const NSYS: &str = "
CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT);
INSERT INTO StringIds VALUES (1, '_Z4blurPf'), (2, 'blur(float *)'), (3, 'blur'), (4, '_Z4blurPd'), (5, 'blur(double *)');
CREATE TABLE TARGET_INFO_GPU (id, name, smCount, computeMajor, computeMinor);
INSERT INTO TARGET_INFO_GPU VALUES (0, 'Made-up GPU', 100, 8, 6), (1, 'Made-up GPU', 100, 8, 6);
CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY (start, end, deviceId);
INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY VALUES (-1000, 1000, 0);
CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, deviceId, greenContextId, demangledName, shortName, mangledName,
    registersPerThread, gridX, gridY, gridZ, blockX, blockY, blockZ, staticSharedMemory, dynamicSharedMemory,
    sharedMemoryExecuted);
INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES
    (2000, 5000, 0, NULL, 2, 3, 1, 40, 64, 2, 1, 32, 8, 1, 2048, 512, 65536),
    (6000, 7000, 0, NULL, 2, 3, 1, 40, 64, 2, 1, 32, 8, 1, 2048, 512, 65536),
    (7000, 11000, 0, NULL, 5, 3, 4, 48, 10, 1, 1, 128, 1, 1, 0, 0, 65536);
";

pub const PYTORCH_TABLE: &str = "\
------------------------  ----------  ---------  -----------  ---------  ------------  ---------  -----------  ----------  -------------  ----------
                    Name  Self CPU %   Self CPU  CPU total %  CPU total  CPU time avg  Self CUDA  Self CUDA %  CUDA total  CUDA time avg  # of Calls
------------------------  ----------  ---------  -----------  ---------  ------------  ---------  -----------  ----------  -------------  ----------
           ProfilerStep*       0.00%    0.000us        0.00%    0.000us       0.000us    1.900ms       95.00%     1.900ms      950.000us           2
                 forward       0.00%    0.000us        0.00%    0.000us       0.000us    1.600ms       80.00%     1.600ms      800.000us           2
                 forward      10.00%  300.000us       90.00%    2.700ms       1.350ms    0.000us        0.00%     1.500ms      750.000us           2
               aten::bmm      30.00%  900.000us       40.00%    1.200ms     300.000us    1.250ms       62.50%     1.250ms      312.500us           4
void ns::tile<64, ns:...       0.00%    0.000us        0.00%    0.000us       0.000us    1.250ms       62.50%     1.250ms      312.500us           4
      triton_red_fused_1       5.00%  150.000us        8.00%  240.000us      40.000us  250.000us       12.50%   250.000us       41.667us           6
      triton_red_fused_1       0.00%    0.000us        0.00%    0.000us       0.000us  250.000us       12.50%   250.000us       41.667us           6
Memcpy DtoH (Device -...       0.00%    0.000us        0.00%    0.000us       0.000us  500.000us       25.00%   500.000us      500.000us           1
------------------------  ----------  ---------  -----------  ---------  ------------  ---------  -----------  ----------  -------------  ----------
Self CPU time total: 3.000ms
Self CUDA time total: 2.000ms
";

pub const JULIA_TRACE: &str = "\
Host-side activity: calling CUDA APIs took 20.0 µs (0.2% of the trace)
┌────┬────────┬─────────┬────────────────┐
│ ID │  Start │    Time │ Name           │
├────┼────────┼─────────┼────────────────┤
│  2 │ 5.0 µs │ 20.0 µs │ cuLaunchKernel │
└────┴────────┴─────────┴────────────────┘

Device-side activity: GPU was busy for 4.0 ms (40.0% of the trace)
┌────┬─────────┬──────────┬─────────┬────────┬──────┬─────────────────────────────────────┬────────────────────────┐
│ ID │   Start │     Time │ Threads │ Blocks │ Regs │                          Shared Mem │ Name                   │
├────┼─────────┼──────────┼─────────┼────────┼──────┼─────────────────────────────────────┼────────────────────────┤
│  1 │ 10.0 µs │   1.0 ms │       - │      - │    - │                                   - │ [set device memory]    │
│  2 │  2.0 ms │  2.25 ms │   16×16 │   64×8 │   36 │ 2.000 KiB static, 128 bytes dynamic │ blur(CuDeviceArray<F>) │
│  4 │  6.0 ms │ 750.0 µs │   16×16 │   64×8 │   36 │ 2.000 KiB static, 128 bytes dynamic │ blur(CuDeviceArray<F>) │
└────┴─────────┴──────────┴─────────┴────────┴──────┴─────────────────────────────────────┴────────────────────────┘
";

pub const JULIA_SUMMARY: &str = "\
Device-side activity: GPU was busy for 5.0 ms (50.0% of the trace)
┌──────────┬────────────┬───────┬────────────────────────────────────┬──────────────
│ Time (%) │ Total time │ Calls │ Time distribution                  │ Name        ⋯
├──────────┼────────────┼───────┼────────────────────────────────────┼──────────────
│   40.00% │     4.0 ms │    10 │ 400.0 µs ± 20.5  (380.25 ‥ 1450.0) │ _Z4scanPfS_ ⋯
│   10.00% │     1.0 ms │     1 │                                    │ fill_with_z ⋯
└──────────┴────────────┴───────┴────────────────────────────────────┴──────────────
";

pub fn write_database(path: &Path, statements: &str) {
    rusqlite::Connection::open(path)
        .unwrap()
        .execute_batch(statements)
        .unwrap();
}
