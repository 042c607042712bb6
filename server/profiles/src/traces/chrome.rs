//! Traces in Chrome's format: those that PyTorch's profiler exports through Kineto, and XLA's.

use std::io::Read;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use base::Arch;
use regex::bytes::Regex;
use rustc_hash::FxHashSet;
use serde::Deserialize;

use super::event::{Arguments, Event};
use super::json::{self, Stream};
use super::operators::Operators;
use super::tally::{Device, GpuId, Launches, Setup, Tally};
use super::xla;
use crate::{Format, Profile};

pub const KINETO: Format = Format::of_launch("pytorch-trace", "PyTorch trace");

const IF_EMPTY: &str = "Record it with ProfilerActivity.CUDA among the activities.";

/// What follows an event: the next one, or the end of their list.
static AFTER_EVENT: LazyLock<Regex> = LazyLock::new(|| {
    let next = r#",\s*\{\s*(?:"(?:ph|name|cat|args|pid)"\s*:|\}\s*\])"#;
    let end = r#",?\s*\]\s*(?:,\s*"\w+"\s*:|\}?\s*$)"#;
    Regex::new(&format!(r"(?-u)\}}(?<after>\s*(?:{next}|{end}))")).unwrap()
});
static PHASE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(?-u)"ph"\s*:"#).unwrap());
static EVENT_KEY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?-u)"(?:name|ts|pid)"\s*:"#).unwrap());
static ON_GPU: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?-u)"(?:[Kk]ernel|gpu_mem\w+|Memcpy|Memset|\w+_details|stream)"\s*[,:]"#)
        .unwrap()
});

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a device")]
struct DeviceProperties {
    id: Option<u32>,
    name: Option<String>,
    compute_major: Option<u8>,
    compute_minor: Option<u8>,
    num_sms: Option<u32>,
    warp_size: Option<u32>,
}

#[derive(Default)]
struct Reader {
    tally: Tally,
    operators: Operators,
    is_of_xla: bool,
    /// The numbers of the kernels that XLA wrote.
    fusions: FxHashSet<usize>,
    unreadable_events: usize,
    /// Those of them that may have been a launch or a copy.
    unreadable_on_gpu: usize,
}

pub fn read(stream: &mut Stream<impl Read>) -> Result<Profile> {
    let mut reader = Reader::default();
    // The first versions of Kineto wrote the events alone.
    if stream.peek()? == b'[' {
        reader.read_events(stream)?;
        return Ok(reader.finish());
    }
    let mut has_events = false;
    stream.expect(b'{')?;
    while let Some(key) = stream.key()? {
        match key.as_str() {
            "traceEvents" => {
                has_events = true;
                reader.read_events(stream)?;
            }
            "deviceProperties" => reader.add_devices(stream.value()?)?,
            _ => stream.skip_value()?,
        }
    }
    ensure!(has_events, "it has no `traceEvents`");
    Ok(reader.finish())
}

impl Reader {
    fn read_events(&mut self, stream: &mut Stream<impl Read>) -> Result<()> {
        stream.expect(b'[')?;
        while stream.has_item(b']')? {
            let parsed = stream.value_with(|text| {
                json::parse(text).map(|(event, length)| (self.add(event), length))
            });
            match parsed {
                Ok(added) => added?,
                Err(error) => self.skip_event(stream, error)?,
            }
        }
        Ok(())
    }

    /// Kineto does not escape the quotes, backslashes and line ends in a name, which can be a line
    /// of Python. Damage to more than one event is an error.
    fn skip_event(&mut self, stream: &mut Stream<impl Read>, error: anyhow::Error) -> Result<()> {
        let skipped = stream.skip_damage(error, &AFTER_EVENT, |text| {
            EVENT_KEY.is_match(text) && PHASE.find_iter(text).count() <= 1 && !text.contains(&0)
        })?;
        self.unreadable_events += 1;
        self.unreadable_on_gpu += usize::from(ON_GPU.is_match(skipped));
        Ok(())
    }

    fn add(&mut self, mut event: Event) -> Result<()> {
        if *event.ph != *b"X" {
            return Ok(());
        }
        let arguments = event.args.take().unwrap_or_default();
        self.is_of_xla |= arguments.kernel_details.is_some() || arguments.hlo_op.is_some();
        // The capitalised categories are those of PyTorch 1.
        match (&*event.cat, event.span_ns()) {
            (b"kernel" | b"Kernel", _) => self.add_kineto_launch(&event, &arguments)?,
            (b"gpu_memcpy" | b"gpu_memset" | b"Memcpy" | b"Memset", Some(span)) => {
                self.add_copy(gpu_of(&event, &arguments), span);
            }
            (b"cpu_op" | b"Operator", Some((start, duration))) => {
                self.operators
                    .add_operator(&event.name, event.thread(), start, duration);
                if !arguments.kernel_file.is_empty() {
                    self.operators
                        .add_generated_file(&event.name, &arguments.kernel_file);
                }
            }
            (b"cuda_runtime" | b"cuda_driver" | b"Runtime", Some((start, _))) => {
                ensure!(!event.name.starts_with(b"hip"), super::amd_refusal());
                if let Some(correlation) = arguments.correlation.count() {
                    self.operators.add_call(correlation, event.thread(), start);
                }
            }
            _ => self.add_if_of_xla(&event, &arguments)?,
        }
        Ok(())
    }

    fn add_kineto_launch(&mut self, event: &Event, arguments: &Arguments) -> Result<()> {
        let block = arguments.block.shape();
        let setup = Setup {
            device: arguments.device.count().unwrap_or(0),
            block: block.map(|sides| sides.map(|side| u32::try_from(side).unwrap_or(0))),
            registers: arguments.registers.count(),
            total_shared_bytes: arguments.shared_bytes.count(),
            ..Setup::default()
        };
        let gpu = gpu_of(event, arguments);
        let kernel = self.add_launch(event, gpu, setup, arguments.grid.shape())?;
        if let Some(correlation) = arguments.correlation.count() {
            self.operators.add_launch(kernel, correlation);
        }
        Ok(())
    }

    /// XLA's events have no category. Its rows of operations and modules span the same time again,
    /// and have no details.
    fn add_if_of_xla(&mut self, event: &Event, arguments: &Arguments) -> Result<()> {
        let gpu = gpu_of(event, arguments);
        if let Some(details) = &arguments.kernel_details {
            let (setup, grid) = xla::launch(&details.0);
            let kernel = self.add_launch(event, gpu, setup, grid)?;
            let operation = arguments.hlo_op.as_ref().map_or("", |name| &name.0);
            if xla::is_generated(&self.tally.names()[kernel], operation) {
                self.fusions.insert(kernel);
            }
        } else if arguments
            .memcpy_details
            .or(arguments.memset_details)
            .is_some()
            && let Some(span) = event.span_ns()
        {
            self.add_copy(gpu, span);
        }
        Ok(())
    }

    /// Gives the kernel's number.
    fn add_launch(
        &mut self,
        event: &Event,
        gpu: GpuId,
        setup: Setup,
        grid: Option<[u64; 3]>,
    ) -> Result<usize> {
        let duration = event.dur.nanoseconds();
        let duration = duration.context("it is damaged: a launch has no duration")?;
        let kernel = self.tally.kernel(&String::from_utf8_lossy(&event.name))?;
        if event.span_ns() == Some((0, 0)) {
            self.tally.add_untimed(kernel, setup);
            return Ok(kernel);
        }
        if let Some(start) = event.ts.nanoseconds() {
            self.tally.mark_busy(gpu, start, duration);
        }
        self.tally
            .add(kernel, setup, Launches::one(duration, grid))?;
        Ok(kernel)
    }

    fn add_copy(&mut self, gpu: GpuId, (start, duration): (u64, u64)) {
        if (start, duration) == (0, 0) {
            self.tally.has_gaps = true;
            return;
        }
        self.tally.add_copy(duration);
        self.tally.mark_busy(gpu, start, duration);
    }

    fn finish(mut self) -> Profile {
        let mut callers = self.operators.finish(self.tally.names());
        for kernel in self.fusions {
            let name = self.tally.names()[kernel].clone();
            callers.entry(name).or_default().is_written_by_xla = true;
        }
        self.tally.has_gaps |= self.unreadable_on_gpu > 0;
        let mut profile = if self.is_of_xla {
            self.tally.finish(xla::FORMAT, xla::IF_EMPTY)
        } else {
            self.tally.finish(KINETO, IF_EMPTY)
        };
        profile.trace.get_or_insert_default().callers = callers;
        if self.unreadable_events > 0 {
            profile.notes.push(format!(
                "Events that are not valid JSON were left out: {}, with {} on the GPU.",
                self.unreadable_events, self.unreadable_on_gpu
            ));
        }
        profile
    }

    fn add_devices(&mut self, devices: Vec<DeviceProperties>) -> Result<()> {
        for (place, device) in (0..).zip(devices) {
            // It calls itself compute capability 9.0.
            let is_amd = device.warp_size == Some(64)
                || device.name.as_ref().is_some_and(|it| it.starts_with("AMD"));
            ensure!(!is_amd, super::amd_refusal());
            let arch = device
                .compute_major
                .zip(device.compute_minor)
                .and_then(|(major, minor)| Arch::from_capability(major.into(), minor.into()));
            let known = Device {
                name: device.name,
                arch,
                sm_count: device.num_sms,
            };
            self.tally.devices.insert(device.id.unwrap_or(place), known);
        }
        Ok(())
    }
}

/// The events of a GPU stand in a process of their own, which those who merge the traces of several
/// ranks rename.
fn gpu_of(event: &Event, arguments: &Arguments) -> GpuId {
    GpuId {
        process: event.pid.identity(),
        device: arguments.device.count().unwrap_or(0),
    }
}
