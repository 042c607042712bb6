//! The traces that PyTorch's profiler exports through Kineto, in Chrome's trace format.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::io::Read;

use anyhow::{Context, Result, ensure};
use base::Arch;
use rustc_hash::FxBuildHasher;
use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::json::{self, Stream};
use super::operators::Operators;
use super::tally::{Device, Launches, Setup, Tally};
use crate::{Format, Origin, Profile};

pub const FORMAT: Format = Format {
    id: "pytorch-trace",
    title: "PyTorch trace",
    origin: Origin::MeasuredLaunch,
};

const IF_EMPTY: &str = "Record it with ProfilerActivity.CUDA among the activities.";

/// Texts stay bytes: they are compared more often than kept, and a user's label need not be UTF-8.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "an event")]
struct Event<'a> {
    #[serde(borrow)]
    ph: Cow<'a, [u8]>,
    #[serde(borrow)]
    cat: Cow<'a, [u8]>,
    #[serde(borrow)]
    name: Cow<'a, [u8]>,
    tid: Field,
    ts: Field,
    dur: Field,
    #[serde(borrow)]
    args: Option<Arguments<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an event's arguments")]
struct Arguments<'a> {
    device: Field,
    correlation: Field,
    grid: Field,
    block: Field,
    #[serde(rename = "registers per thread")]
    registers: Field,
    #[serde(rename = "shared memory")]
    shared_bytes: Field,
    #[serde(borrow)]
    kernel_file: Cow<'a, [u8]>,
}

/// One key has different types in different events: `grid` is a list for a kernel and a text for an
/// operator.
#[derive(Default, Clone, Copy)]
enum Field {
    Number(f64),
    Shape([u64; 3]),
    /// Its hash.
    Text(u64),
    #[default]
    Other,
}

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
}

pub fn read(stream: &mut Stream<impl Read>) -> Result<Profile> {
    let mut reader = Reader::default();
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
    let callers = reader.operators.finish(reader.tally.names());
    let mut profile = reader.tally.finish(FORMAT, IF_EMPTY);
    profile.trace.get_or_insert_default().callers = callers;
    Ok(profile)
}

impl Reader {
    fn read_events(&mut self, stream: &mut Stream<impl Read>) -> Result<()> {
        stream.expect(b'[')?;
        while stream.has_item(b']')? {
            stream.value_with(|text| {
                json::parse(text).map(|(event, length)| (self.add(event), length))
            })??;
        }
        Ok(())
    }

    fn add(&mut self, mut event: Event) -> Result<()> {
        if *event.ph != *b"X" {
            return Ok(());
        }
        let arguments = event.args.take().unwrap_or_default();
        let span = event.ts.nanoseconds().zip(event.dur.nanoseconds());
        // The capitalised categories are those of PyTorch 1.
        match (&*event.cat, span) {
            (b"kernel" | b"Kernel", _) => self.add_kernel(&event, &arguments)?,
            (b"gpu_memcpy" | b"gpu_memset" | b"Memcpy" | b"Memset", Some((start, duration))) => {
                self.tally.add_copy(duration);
                self.tally
                    .mark_busy(arguments.device.count().unwrap_or(0), start, duration);
            }
            (b"cpu_op" | b"Operator", Some((start, duration))) => {
                self.operators
                    .add_operator(&event.name, event.tid.identity(), start, duration);
                if !arguments.kernel_file.is_empty() {
                    self.operators
                        .add_generated_file(&event.name, &arguments.kernel_file);
                }
            }
            (b"cuda_runtime" | b"cuda_driver" | b"Runtime", Some((start, _))) => {
                ensure!(!event.name.starts_with(b"hip"), super::amd_refusal());
                if let Some(correlation) = arguments.correlation.count() {
                    self.operators
                        .add_call(correlation, event.tid.identity(), start);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn add_kernel(&mut self, event: &Event, arguments: &Arguments) -> Result<()> {
        let duration = event
            .dur
            .nanoseconds()
            .context("it is damaged: a launch has no duration")?;
        let kernel = self.tally.kernel(&String::from_utf8_lossy(&event.name))?;
        let setup = Setup {
            device: arguments.device.count().unwrap_or(0),
            block: arguments
                .block
                .shape()
                .map(|sides| sides.map(|side| u32::try_from(side).unwrap_or(0))),
            registers: arguments.registers.count(),
            total_shared_bytes: arguments.shared_bytes.count(),
            ..Setup::default()
        };
        // A launch that was not timed starts at 0.
        if let Some(start) = event
            .ts
            .nanoseconds()
            .filter(|&start| start > 0 || duration > 0)
        {
            self.tally.mark_busy(setup.device, start, duration);
        }
        if let Some(correlation) = arguments.correlation.count() {
            self.operators.add_launch(kernel, correlation);
        }
        self.tally.add(
            kernel,
            setup,
            Launches::one(duration, arguments.grid.shape()),
        )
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

impl Field {
    fn number(self) -> Option<f64> {
        match self {
            Self::Number(number) if number >= 0.0 => Some(number),
            _ => None,
        }
    }

    fn count<T: TryFrom<u64>>(self) -> Option<T> {
        T::try_from(self.number()? as u64).ok()
    }

    /// From microseconds. A time since 1970 would lose digits if it were scaled whole.
    fn nanoseconds(self) -> Option<u64> {
        let time = self.number()?;
        (time as u64)
            .checked_mul(1000)?
            .checked_add((time.fract() * 1000.0).round() as u64)
    }

    fn shape(self) -> Option<[u64; 3]> {
        if let Self::Shape(sides) = self {
            Some(sides)
        } else {
            None
        }
    }

    fn identity(self) -> u64 {
        match self {
            Self::Number(number) => number.to_bits(),
            Self::Text(hash) => hash,
            _ => 0,
        }
    }
}

impl<'de> Deserialize<'de> for Field {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(FieldVisitor)
    }
}

/// An untagged enum would do the same, and copy each value first.
struct FieldVisitor;

impl<'de> Visitor<'de> for FieldVisitor {
    type Value = Field;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("any value")
    }

    fn visit_u64<E>(self, number: u64) -> Result<Field, E> {
        Ok(Field::Number(number as f64))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Field, E> {
        Ok(Field::Number(number as f64))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Field, E> {
        Ok(Field::Number(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Field, E> {
        Ok(Field::Text(FxBuildHasher.hash_one(text)))
    }

    fn visit_bool<E>(self, _: bool) -> Result<Field, E> {
        Ok(Field::Other)
    }

    fn visit_unit<E>(self) -> Result<Field, E> {
        Ok(Field::Other)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Field, A::Error> {
        IgnoredAny.visit_map(entries).map(|_| Field::Other)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Field, A::Error> {
        let mut sides = [None; 3];
        let mut length = 0;
        while let Some(item) = items.next_element::<Field>()? {
            if let Some(side) = sides.get_mut(length) {
                *side = item.count();
            }
            length += 1;
        }
        Ok(match (sides, length) {
            ([Some(x), Some(y), Some(z)], 3) => Field::Shape([x, y, z]),
            _ => Field::Other,
        })
    }
}
