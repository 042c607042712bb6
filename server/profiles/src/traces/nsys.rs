//! The SQLite database that Nsight Systems exports. Any table may be missing, and columns move
//! between versions.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use base::Arch;
use rusqlite::{Connection, ErrorCode, OpenFlags, Row};
use rustc_hash::FxHashMap;

use super::Progress;
use super::tally::{Device, GpuId, Launches, Setup, Tally};
use crate::{Format, Origin, Profile};

pub const FORMAT: Format = Format {
    id: "nsys-trace",
    title: "Nsight Systems trace",
    origin: Origin::MeasuredLaunch,
};
pub const DATABASE_MAGIC: &[u8] = b"SQLite format 3\0";
pub const REPORT_MAGIC: &[u8] = b"NVIDIA Tegra Profiler Report";

const KERNELS: &str = "CUPTI_ACTIVITY_KIND_KERNEL";
const COPIES: [&str; 2] = ["CUPTI_ACTIVITY_KIND_MEMCPY", "CUPTI_ACTIVITY_KIND_MEMSET"];
const GRAPHS: &str = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE";
const STRINGS: &str = "StringIds";
const GPUS: &str = "TARGET_INFO_GPU";
const CUDA_DEVICES: &str = "TARGET_INFO_CUDA_DEVICE";
const INTERVAL: [&str; 4] = ["start", "end", "deviceId", "globalPid"];

const IF_EMPTY: &str =
    "Record it with `nsys profile --trace=cuda`, and check that the program reaches its kernels.";
const HAS_GRAPHS: &str = "Kernels inside CUDA graphs are missing from it, and the shares leave them out. \
    Record them with `nsys profile --cuda-graph-trace=node`.";

struct Database<'a> {
    connection: Connection,
    /// No row is shorter than a byte. Damaged pages can link in a circle, and give rows without
    /// end.
    most_rows: u64,
    progress: &'a Progress,
}

/// The GPUs of the machine that was traced. `CUDA_VISIBLE_DEVICES` renumbers them for a process.
#[derive(Default)]
struct Machine {
    models: BTreeMap<u32, Device>,
    /// By a process and its own number for a GPU. Only newer versions tell.
    numbers: FxHashMap<(u64, u32), u32>,
}

/// A launch or a copy.
struct Interval {
    gpu: GpuId,
    /// Its start and its duration. `None` if it was not timed.
    span: Option<(u64, u64)>,
}

/// `None` where it is too damaged to tell.
pub fn is_nsys_database(path: &Path) -> Option<bool> {
    open(path)
        .and_then(|connection| has_table(&connection, STRINGS))
        .ok()
}

pub fn read_database(path: &Path, progress: &Progress) -> Result<Profile> {
    let bytes = check_length(path)?;
    let read = || {
        Database {
            connection: open(path)?,
            most_rows: bytes,
            progress,
        }
        .read()
    };
    read().map_err(|error| match error.downcast_ref::<rusqlite::Error>() {
        Some(cause) if cause.sqlite_error_code() == Some(ErrorCode::CannotOpen) => error,
        Some(cause) => {
            anyhow!("it is damaged ({cause}). Export it again with `nsys export --type sqlite`")
        }
        None => error,
    })
}

/// The names of its kernels are among these, which are few however long it is.
pub fn database_strings<T: FromIterator<String>>(path: &Path) -> Result<T> {
    let connection = open(path)?;
    ensure!(has_table(&connection, STRINGS)?, "it has no names");
    let mut query = connection.prepare(&format!("SELECT value FROM {STRINGS} LIMIT 200000"))?;
    let strings = query.query_map([], |row| row.get(0))?;
    Ok(strings.collect::<Result<T, _>>()?)
}

/// As immutable, SQLite takes no lock and makes no journal or other file beside it.
fn open(path: &Path) -> Result<Connection> {
    let escaped = path
        .as_os_str()
        .as_encoded_bytes()
        .iter()
        .map(|byte| format!("%{byte:02x}"));
    let uri = format!("file:{}?immutable=1", escaped.collect::<String>());
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY
        | OpenFlags::SQLITE_OPEN_URI
        | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    Ok(Connection::open_with_flags(uri, flags)?)
}

/// The header tells how long the file should be.
fn check_length(path: &Path) -> Result<u64> {
    let mut file = std::fs::File::open(path)?;
    let mut header = [0; 32];
    let bytes = file.metadata()?.len();
    let has_header = file.read_exact(&mut header).is_ok();
    let page_bytes = match u16::from_be_bytes([header[16], header[17]]) {
        1 => 1 << 16,
        size => u64::from(size),
    };
    let pages = u32::from_be_bytes([header[28], header[29], header[30], header[31]]);
    ensure!(
        has_header && bytes >= page_bytes * u64::from(pages),
        "it is cut off. Export or copy it again"
    );
    Ok(bytes)
}

/// A view or a virtual table of that name does not count: reading one could run without end.
fn has_table(connection: &Connection, table: &str) -> Result<bool> {
    let query = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND rootpage > 0 AND name = ?1";
    Ok(connection.prepare(query)?.exists([table])?)
}

impl Database<'_> {
    fn read(&self) -> Result<Profile> {
        ensure!(
            has_table(&self.connection, STRINGS)?,
            "it is a SQLite database, but no export of Nsight Systems"
        );
        let mut tally = Tally::default();
        let mut notes = Vec::new();
        let machine = self.machine()?;
        for table in COPIES {
            self.for_each_interval(table, &machine, &mut tally, Tally::add_copy)?;
        }
        self.for_each_interval(GRAPHS, &machine, &mut tally, |_, _| {
            notes.resize(1, HAS_GRAPHS.to_string())
        })?;
        self.read_kernels(&mut tally, &machine)?;
        let mut profile = tally.finish(FORMAT, IF_EMPTY);
        profile.notes.extend(notes);
        Ok(profile)
    }

    fn read_kernels(&self, tally: &mut Tally, machine: &Machine) -> Result<()> {
        const COLUMNS: [&str; 11] = [
            "mangledName",
            "demangledName",
            "registersPerThread",
            "staticSharedMemory",
            "dynamicSharedMemory",
            "blockX",
            "blockY",
            "blockZ",
            "gridX",
            "gridY",
            "gridZ",
        ];
        let mut by_string = FxHashMap::<i64, usize>::default();
        self.for_each_row(KERNELS, &[&INTERVAL[..], &COLUMNS].concat(), |row| {
            let Interval { gpu, span } = machine.interval(row)?;
            let mangled: Option<i64> = row.get(4)?;
            let string = if mangled.is_some() {
                mangled
            } else {
                row.get(5)?
            };
            let string = string.context("it is damaged: a launch has no name")?;
            let kernel = match by_string.get(&string) {
                Some(&kernel) => kernel,
                None => *by_string
                    .entry(string)
                    .or_insert(tally.kernel(&self.string(string)?)?),
            };
            let setup = Setup {
                device: gpu.device,
                registers: row.get(6)?,
                static_shared_bytes: row.get(7)?,
                dynamic_shared_bytes: row.get(8)?,
                block: shape(row, 9),
                total_shared_bytes: None,
            };
            tally
                .devices
                .entry(gpu.device)
                .or_insert_with(|| machine.model_of(gpu));
            let Some((start, duration)) = span else {
                tally.add_untimed(kernel, setup);
                return Ok(());
            };
            tally.mark_busy(gpu, start, duration);
            tally.add(kernel, setup, Launches::one(duration, shape(row, 12)))
        })
    }

    fn for_each_interval(
        &self,
        table: &str,
        machine: &Machine,
        tally: &mut Tally,
        mut add: impl FnMut(&mut Tally, u64),
    ) -> Result<()> {
        self.for_each_row(table, &INTERVAL, |row| {
            let Interval { gpu, span } = machine.interval(row)?;
            match span {
                Some((start, duration)) => {
                    tally.mark_busy(gpu, start, duration);
                    add(tally, duration);
                }
                None => tally.has_gaps = true,
            }
            Ok(())
        })
    }

    fn machine(&self) -> Result<Machine> {
        let mut machine = Machine::default();
        let columns = ["id", "name", "computeMajor", "computeMinor", "smCount"];
        self.for_each_row(GPUS, &columns, |row| {
            let major: Option<u8> = row.get(2)?;
            let capability = major.zip(row.get::<_, Option<u8>>(3)?);
            let model = Device {
                name: row.get(1)?,
                arch: capability
                    .and_then(|(major, minor)| Arch::from_capability(major.into(), minor.into())),
                sm_count: row.get(4)?,
            };
            let number = row.get(0).unwrap_or(machine.models.len() as u32);
            machine.models.insert(number, model);
            Ok(())
        })?;
        self.for_each_row(CUDA_DEVICES, &["pid", "cudaId", "gpuId"], |row| {
            if let (Ok(process), Ok(own), Ok(number)) = (row.get(0), row.get(1), row.get(2)) {
                machine.numbers.insert((process, own), number);
            }
            Ok(())
        })?;
        Ok(machine)
    }

    fn string(&self, id: i64) -> Result<String> {
        let mut query = self
            .connection
            .prepare_cached(&format!("SELECT value FROM {STRINGS} WHERE id = ?1"))?;
        Ok(query.query_row([id], |row| row.get(0))?)
    }

    /// A missing table has no rows, and a missing column is null.
    fn for_each_row(
        &self,
        table: &str,
        columns: &[&str],
        mut read: impl FnMut(&Row) -> Result<()>,
    ) -> Result<()> {
        if !has_table(&self.connection, table)? {
            return Ok(());
        }
        let present = self.connection.prepare(&format!("SELECT * FROM {table}"))?;
        let column = |name: &&str| {
            if present.column_index(name).is_ok() {
                format!("[{name}]")
            } else {
                "NULL".into()
            }
        };
        let columns: Vec<_> = columns.iter().map(column).collect();
        let last_row =
            self.connection
                .query_row(&format!("SELECT max(rowid) FROM {table}"), [], |row| {
                    row.get(0)
                });
        let mut query = self
            .connection
            .prepare(&format!("SELECT {} FROM {table}", columns.join(", ")))?;
        let mut rows = query.query([])?;
        let mut done = 0;
        let total = last_row.unwrap_or(0);
        while let Some(row) = rows.next()? {
            read(row)?;
            done += 1;
            ensure!(done <= self.most_rows, "it is damaged: {table} has no end");
            // The other tables are short beside it.
            self.progress
                .report(if table == KERNELS { done } else { 0 }, total);
        }
        Ok(())
    }
}

impl Machine {
    /// Of a row that starts with the columns of [`INTERVAL`].
    fn interval(&self, row: &Row) -> Result<Interval> {
        let start: i64 = row.get(0)?;
        let end: i64 = row.get(1)?;
        ensure!(
            start <= end,
            "it is damaged: a launch or a copy ends before it starts"
        );
        let device: Option<u32> = row.get(2)?;
        let global_process: Option<i64> = row.get(3)?;
        // Work that began before the recording did has a negative start.
        let span = (start.abs_diff(i64::MIN), end.abs_diff(start));
        Ok(Interval {
            gpu: self.gpu(global_process.unwrap_or(0) as u64, device.unwrap_or(0)),
            span: (start != 0 || end != 0).then_some(span),
        })
    }

    /// Where nothing tells, each process is taken to have its own, as the ranks of a job do.
    fn gpu(&self, global_process: u64, device: u32) -> GpuId {
        let process = global_process >> 24 & 0xFF_FFFF;
        match self.numbers.get(&(process, device)) {
            Some(&device) => GpuId { process: 0, device },
            None if self.models.len() == 1 => GpuId { process: 0, device },
            None => GpuId {
                process: global_process,
                device,
            },
        }
    }

    /// Without the machine's own numbers it is known only if all are alike.
    fn model_of(&self, gpu: GpuId) -> Device {
        let mut models = self.models.values();
        let model = if self.numbers.is_empty() || gpu.process != 0 {
            models.next().filter(|first| models.all(|it| it == *first))
        } else {
            self.models.get(&gpu.device)
        };
        model.cloned().unwrap_or_default()
    }
}

fn shape<T: rusqlite::types::FromSql>(row: &Row, first: usize) -> Option<[T; 3]> {
    Some([
        row.get(first).ok()?,
        row.get(first + 1).ok()?,
        row.get(first + 2).ok()?,
    ])
}
