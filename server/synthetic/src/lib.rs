//! Synthetic Nsight Compute reports for tests and benchmarks. The cubins are real; every figure is
//! made up.
//!
//! It writes field numbers of its own, so that a slip in the reader's is not repeated here.

mod library;

pub use library::library;

/// Its PTX has the line numbers of `examples/tour/before/tour.sm_70.ptx`.
pub const TOUR_CUBIN: &[u8] = include_bytes!("../fixtures/tour.cubin");
pub const CALLS_CUBIN: &[u8] = include_bytes!("../fixtures/calls.cubin");
pub const SPILLS_CUBIN: &[u8] = include_bytes!("../fixtures/spills.cubin");

pub const TRANSPOSE: &str = "_Z9transposePfPKfi";
pub const BLOCK_SUM: &str = "_Z9block_sumPfPKf";
pub const DRIFT: &str = "_Z5driftP8Particlef";
pub const SMOOTH: &str = "_Z6smoothPfPKf";

/// Where the first launch's kernel is loaded.
pub const FIRST_ADDRESS: u64 = 0x7F00_0000_0000;

#[derive(Clone, Default)]
pub struct SyntheticReport {
    /// Empty as with `--import-sass no`.
    pub cubin: Vec<u8>,
    /// Paths and texts, as with `--import-source yes`.
    pub sources: Vec<(String, String)>,
    pub launches: Vec<SyntheticLaunch>,
    /// Puts the metrics' names after the last launch, as ncu does with some.
    pub names_last: bool,
    /// Leaves out the records that say where each kernel was loaded.
    pub without_load_addresses: bool,
}

#[derive(Clone, Default)]
pub struct SyntheticLaunch {
    pub kernel: String,
    pub grid: [u64; 3],
    pub block: [u64; 3],
    pub totals: Vec<(String, f64)>,
    /// The metrics that the breakdown of throughput names, without their common ending.
    pub breakdown: Vec<String>,
    /// Metric, offset in the kernel's code, and value.
    pub counters: Vec<(String, u64, u64)>,
    pub rules: Vec<SyntheticRule>,
}

#[derive(Clone, Default)]
pub struct SyntheticRule {
    pub title: String,
    pub message: String,
    pub speedup_percent: f64,
    /// Offsets in the kernel's code.
    pub markers: Vec<u64>,
}

/// The cubin as if compiled without `-lineinfo`.
pub fn without_lines(cubin: &[u8]) -> Vec<u8> {
    renamed(&without_ptx(cubin), b".debug_line")
}

/// The cubin with source lines, but with neither PTX nor its lines.
pub fn without_ptx(cubin: &[u8]) -> Vec<u8> {
    renamed(cubin, b".nv_debug_")
}

fn renamed(cubin: &[u8], section: &[u8]) -> Vec<u8> {
    let mut bytes = cubin.to_vec();
    (0..cubin.len())
        .filter(|&at| cubin[at..].starts_with(section))
        .for_each(|at| bytes[at + 1] = b'_');
    bytes
}

impl SyntheticReport {
    pub fn new(cubin: &[u8], launches: Vec<SyntheticLaunch>) -> Self {
        Self {
            cubin: cubin.to_vec(),
            launches,
            ..Self::default()
        }
    }

    /// Launches of transpose, block_sum, drift and smooth in turn, each with its fault.
    pub fn tour(launches: usize) -> Self {
        Self::new(
            TOUR_CUBIN,
            [transpose(), block_sum(), drift(), smooth()]
                .into_iter()
                .cycle()
                .take(launches)
                .collect(),
        )
    }

    pub fn bytes(&self) -> Vec<u8> {
        let mut out = [b"NVR\0".to_vec(), Fields::default().number(1, 7).framed()].concat();
        let files = self
            .sources
            .iter()
            .fold(Fields::default(), |files, (path, text)| {
                files.bytes(1, Fields::default().bytes(1, path).bytes(2, text))
            });
        let source = || Fields::default().number(1, REFERENCE).number(6, 8 << 16);
        if !self.cubin.is_empty() {
            block(
                &mut out,
                Fields::default().number(1, 1),
                source().bytes(4, &self.cubin).bytes(8, files).framed(),
            );
        }

        let mut kernels = Vec::new();
        let mut names = Vec::new();
        let mut names_written = 0;
        for launch in &self.launches {
            let known_kernels = kernels.len();
            let address = FIRST_ADDRESS + (index_of(&mut kernels, &launch.kernel) << 20);
            let payload = launch.fields(address, &mut names).framed();
            let new_names = if self.names_last {
                &[][..]
            } else {
                &names[names_written..]
            };
            names_written += new_names.len();
            block(
                &mut out,
                Fields::default()
                    .number(2, 1)
                    .bytes(4, name_table(new_names)),
                payload,
            );
            // As under lazy loading, each kernel adds a record without a cubin to the same
            // reference.
            if kernels.len() > known_kernels && !self.without_load_addresses {
                let function = Fields::default()
                    .bytes(1, &launch.kernel)
                    .number(2, address);
                let record = source().bytes(9, Fields::default().bytes(1, function));
                block(&mut out, Fields::default().number(1, 1), record.framed());
            }
        }
        block(
            &mut out,
            Fields::default().bytes(4, name_table(&names[names_written..])),
            Vec::new(),
        );
        out
    }
}

impl SyntheticLaunch {
    /// With the facts of a launch that fills an sm_80 GPU, and nothing per instruction.
    pub fn new(kernel: &str, block: [u64; 3], duration_ns: u32) -> Self {
        let warps = block.iter().product::<u64>().div_ceil(32) as f64;
        let launch = Self {
            kernel: kernel.into(),
            grid: [256, 1, 1],
            block,
            ..Self::default()
        };
        let totals = [
            ("gpu__time_duration.sum", f64::from(duration_ns)),
            ("gpc__cycles_elapsed.max", f64::from(duration_ns) * 1.5),
            ("dram__bytes_read.sum", 262_144.0),
            ("dram__bytes_write.sum", 131_072.0),
            ("l1tex__t_sector_hit_rate.pct", 12.5),
            ("lts__t_sector_hit_rate.pct", 50.0),
            ("device__attribute_max_warps_per_multiprocessor", 64.0),
            ("launch__registers_per_thread", 16.0),
            ("launch__shared_mem_per_block_static", 0.0),
            ("launch__shared_mem_per_block_dynamic", 0.0),
            ("launch__occupancy_limit_blocks", 32.0),
            ("launch__occupancy_limit_registers", 128.0 / warps),
            ("launch__occupancy_limit_shared_mem", 32.0),
            ("launch__occupancy_limit_warps", 64.0 / warps),
            ("sm__warps_active.avg.pct_of_peak_sustained_active", 40.0),
        ];
        totals
            .into_iter()
            .fold(launch, |launch, (name, value)| launch.total(name, value))
    }

    pub fn total(mut self, name: &str, value: f64) -> Self {
        self.totals.retain(|(known, _)| known != name);
        self.totals.push((name.into(), value));
        self
    }

    /// A part of the GPU, as in `dram__cycles_active`, and its percent of peak.
    pub fn busy(mut self, metric: &str, percent: f64) -> Self {
        self.breakdown.push(metric.into());
        self.total(&format!("{metric}{OF_PEAK}"), percent)
    }

    pub fn counter(mut self, name: &str, offset: u64, value: u64) -> Self {
        self.counters.push((name.into(), offset, value));
        self
    }

    /// An instruction that 2,048 warps run with this many lanes, and that stalls for one reason.
    pub fn instruction(self, offset: u64, lanes: u64, reason: &str, samples: u64) -> Self {
        let stall = format!("smsp__pcsamp_warps_issue_stalled_{reason}");
        self.counter("inst_executed", offset, WARPS)
            .counter("thread_inst_executed", offset, WARPS * lanes)
            .counter("smsp__pcsamp_sample_count", offset, samples)
            .counter(&stall, offset, samples)
            .counter(&format!("{stall}_not_issued"), offset, samples / 2)
    }

    /// Bank passes per warp, where one would do.
    pub fn shared(self, offset: u64, passes: u64) -> Self {
        self.counter("memory_l1_wavefronts_shared", offset, WARPS * passes)
            .counter("memory_l1_wavefronts_shared_ideal", offset, WARPS)
    }

    /// Sectors per warp, where four would do.
    pub fn global(self, offset: u64, sectors: u64) -> Self {
        self.counter(
            "memory_l2_theoretical_sectors_global",
            offset,
            WARPS * sectors,
        )
        .counter(
            "memory_l2_theoretical_sectors_global_ideal",
            offset,
            WARPS * 4,
        )
    }

    pub fn rule(
        mut self,
        title: &str,
        message: &str,
        speedup_percent: f64,
        markers: &[u64],
    ) -> Self {
        let title = title.into();
        let message = message.into();
        let markers = markers.into();
        self.rules.push(SyntheticRule {
            title,
            message,
            speedup_percent,
            markers,
        });
        self
    }

    fn fields(&self, address: u64, names: &mut Vec<String>) -> Fields {
        let new = Fields::default;
        let shape = |[x, y, z]: [u64; 3]| new().number(1, x).number(2, y).number(3, z);
        let instance = |key, value| {
            new()
                .bytes(1, new().number(5, key))
                .bytes(2, new().number(5, value))
        };
        let mut metric = |name: &str| new().number(1, index_of(names, name));

        let mut out = new()
            .bytes(5, &self.kernel)
            .bytes(10, shape(self.grid))
            .bytes(11, shape(self.block));
        out = out.bytes(
            13,
            metric("device__attribute_display_name").bytes(2, new().bytes(1, "Synthetic GPU")),
        );
        out = out.bytes(
            13,
            metric("launch__function_pcs").bytes(3, instance(0, address)),
        );
        for (name, value) in &self.totals {
            out = out.bytes(13, metric(name).bytes(2, new().double(3, *value)));
        }
        if !self.breakdown.is_empty() {
            let list = self
                .breakdown
                .iter()
                .map(|metric| format!("{metric}{OF_PEAK}"))
                .collect::<Vec<_>>()
                .join(",");
            out = out.bytes(
                13,
                metric(&format!("breakdown:sm__throughput{OF_PEAK}"))
                    .bytes(2, new().bytes(1, list)),
            );
        }
        let mut counters: Vec<_> = self.counters.iter().collect();
        counters.sort();
        for series in counters.chunk_by(|a, b| a.0 == b.0) {
            let instances = series
                .iter()
                .map(|(_, offset, value)| instance(address + offset, *value));
            out = out.bytes(
                13,
                instances.fold(metric(&series[0].0), |metric, instance| {
                    metric.bytes(3, instance)
                }),
            );
        }
        for rule in &self.rules {
            let item = new().bytes(1, new().bytes(1, &rule.message).number(2, 4));
            let item = item.bytes(10, new().number(1, 2).double(2, rule.speedup_percent));
            let fields = new().bytes(2, &rule.title).bytes(3, new().bytes(1, item));
            let markers = rule
                .markers
                .iter()
                .map(|offset| new().number(1, 0).number(3, address + offset));
            out = out.bytes(
                19,
                markers.fold(fields, |fields, marker| fields.bytes(5, marker)),
            );
        }
        out.bytes(15, new().number(1, REFERENCE))
    }
}

const REFERENCE: u64 = 0x12_0000_0001;
const OF_PEAK: &str = ".avg.pct_of_peak_sustained_elapsed";
const WARPS: u64 = 2048;

fn transpose() -> SyntheticLaunch {
    let message = "Shared accesses take more passes than they need. Of all passes 94% are excess.";
    SyntheticLaunch::new(TRANSPOSE, [32, 32, 1], 8000)
        .total("launch__shared_mem_per_block_static", 4096.0)
        .instruction(0x00, 32, "imc_miss", 10)
        .instruction(0x30, 32, "selected", 10)
        .instruction(0xB0, 32, "selected", 20)
        .global(0xB0, 4)
        .instruction(0x120, 32, "long_scoreboard", 300)
        .shared(0x120, 1)
        .instruction(0x140, 32, "mio_throttle", 500)
        .shared(0x140, 32)
        .instruction(0x150, 32, "short_scoreboard", 160)
        .global(0x150, 4)
        .rule("Uncoalesced Shared Accesses", message, 60.0, &[0x140])
}

fn block_sum() -> SyntheticLaunch {
    SyntheticLaunch::new(BLOCK_SUM, [256, 1, 1], 6000)
        .total("launch__shared_mem_per_block_static", 1024.0)
        .instruction(0x70, 32, "selected", 20)
        .global(0x70, 4)
        .instruction(0xB0, 32, "long_scoreboard", 200)
        .shared(0xB0, 1)
        .instruction(0x270, 8, "short_scoreboard", 130)
        .instruction(0x2C0, 32, "barrier", 250)
        .counter("smsp__branch_targets_threads_divergent", 0x2C0, 256)
}

fn drift() -> SyntheticLaunch {
    SyntheticLaunch::new(DRIFT, [256, 1, 1], 12_000)
        .total("dram__bytes_read.sum", 2_097_152.0)
        .instruction(0x70, 32, "lg_throttle", 100)
        .global(0x70, 32)
        .instruction(0x80, 32, "lg_throttle", 80)
        .global(0x80, 32)
        .instruction(0x90, 32, "long_scoreboard", 1200)
        .instruction(0xA0, 32, "selected", 20)
        .global(0xA0, 32)
        .instruction(0xB0, 32, "drain", 100)
}

fn smooth() -> SyntheticLaunch {
    SyntheticLaunch::new(SMOOTH, [256, 1, 1], 4000)
        .total("launch__shared_mem_per_block_static", 40_960.0)
        .total("launch__occupancy_limit_shared_mem", 4.0)
        .instruction(0x70, 32, "selected", 20)
        .global(0x70, 4)
        .instruction(0xB0, 32, "long_scoreboard", 300)
        .shared(0xB0, 1)
        .instruction(0xD0, 32, "barrier", 80)
        .shared(0xD0, 1)
}

fn index_of(known: &mut Vec<String>, name: &str) -> u64 {
    let index = known
        .iter()
        .position(|known| known == name)
        .unwrap_or_else(|| {
            known.push(name.into());
            known.len() - 1
        });
    index as u64
}

fn name_table(names: &[String]) -> Fields {
    names
        .iter()
        .fold(Fields::default(), |table, name| table.bytes(1, name))
}

fn block(out: &mut Vec<u8>, header: Fields, payload: Vec<u8>) {
    out.extend(header.number(5, payload.len() as u64).framed());
    out.extend(payload);
}

/// An encoded protobuf message.
#[derive(Default)]
struct Fields(Vec<u8>);

impl Fields {
    fn number(self, tag: u64, value: u64) -> Self {
        self.varint(tag << 3).varint(value)
    }

    fn double(self, tag: u64, value: f64) -> Self {
        self.varint(tag << 3 | 1).raw(&value.to_le_bytes())
    }

    fn bytes(self, tag: u64, value: impl AsRef<[u8]>) -> Self {
        self.varint(tag << 3 | 2)
            .varint(value.as_ref().len() as u64)
            .raw(value.as_ref())
    }

    fn framed(self) -> Vec<u8> {
        [&(self.0.len() as u32).to_le_bytes()[..], &self.0].concat()
    }

    fn varint(mut self, value: u64) -> Self {
        prost::encoding::encode_varint(value, &mut self.0);
        self
    }

    fn raw(mut self, bytes: &[u8]) -> Self {
        self.0.extend(bytes);
        self
    }
}

impl AsRef<[u8]> for Fields {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}
