//! Made-up traces of 1 GB, read by the server beside an open file.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use flate2::write::GzEncoder;

use crate::client::opening;
use crate::generate::{self, Shape};

const BYTES: usize = 1_000_000_000;
const KERNELS: usize = 200;

pub fn run() {
    let kinds = [
        ("step.json", pytorch as fn(&Path)),
        ("step.json.gz", packed),
        ("app.sqlite", database),
    ];
    for (name, write) in kinds {
        let folder = tempfile::tempdir().unwrap();
        let run = generate::run(folder.path(), Shape::Kernels, 1_000_000);
        let message = opening(&run.ptx, &run.text);
        let alone = crate::start(&run, &message, folder.path()).1;
        write(&folder.path().join(name));

        let started = Instant::now();
        let (mut client, beside) = crate::start(&run, &message, folder.path());
        let header = run
            .text
            .lines()
            .position(|line| line.contains(".entry k0_Z6smooth"))
            .unwrap()
            + 1;
        while !client.hover(&run.ptx, header, 18).contains("of GPU time") {
            assert!(
                started.elapsed() < Duration::from_secs(60),
                "{name} gives no time"
            );
            std::thread::sleep(Duration::from_millis(200));
        }
        let time = crate::milliseconds(started);
        let megabytes = client.memory("VmHWM").unwrap_or(0) / 1_000_000;
        println!(
            "| 1 GB as `{name}`: until a kernel shows its time, and the server's peak | {time:.0} and {megabytes} MB |"
        );
        println!(
            "| First hint at 1 MB, alone and beside that trace | {alone:.0} and {beside:.0} |"
        );
    }
}

fn kernel_name(launch: usize) -> String {
    match launch % KERNELS {
        0 => "k0_Z6smoothPfPKf".into(),
        number => format!(
            "void lib::elementwise_kernel<{number}, lib::Functor<float, float>, Array<char*, 3>>(int)"
        ),
    }
}

fn pytorch(path: &Path) {
    events(File::create(path).unwrap(), kernel_name);
}

/// With no kernel of the tour.
pub fn unrelated(path: &Path) {
    events(File::create(path).unwrap(), |launch| {
        kernel_name(launch | 1)
    });
}

fn packed(path: &Path) {
    events(
        GzEncoder::new(File::create(path).unwrap(), flate2::Compression::fast()),
        kernel_name,
    );
}

/// Each launch has its operator, its call and its flow event, laid out as Kineto does.
fn events(file: impl Write, kernel_name: fn(usize) -> String) {
    let mut file = BufWriter::new(file);
    let mut bytes = 0;
    let mut launch = 0;
    file.write_all(br#"{"deviceProperties": [], "traceEvents": ["#)
        .unwrap();
    while bytes < BYTES {
        let name = kernel_name(launch);
        let time = 1_000_000_000 + 50 * launch;
        let events = format!(
            r#"
  {{
    "ph": "X", "cat": "cpu_op", "name": "aten::add", "pid": 1, "tid": 1,
    "ts": {time}.125, "dur": 20.5,
    "args": {{
      "External id": {launch}, "Input type": ["float", "float"], "Input Dims": [[64, 1024], [64, 1024]]
    }}
  }},
  {{
    "ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 1, "tid": 1,
    "ts": {time}.5, "dur": 5.25,
    "args": {{
      "External id": {launch}, "cbid": 211, "correlation": {launch}
    }}
  }},
  {{
    "ph": "X", "cat": "kernel", "name": "{name}", "pid": 0, "tid": 7,
    "ts": {time}.875, "dur": 31.75,
    "args": {{
      "External id": {launch}, "device": 0, "stream": 7, "correlation": {launch}, "registers per thread": 16,
      "shared memory": 0, "blocks per SM": 2.5, "grid": [256, 1, 1], "block": [128, 1, 1]
    }}
  }},
  {{
    "ph": "f", "id": {launch}, "pid": 0, "tid": 7, "ts": {time}.875,
    "cat": "ac2g", "name": "ac2g", "bp": "e"
  }},"#
        );
        file.write_all(events.as_bytes()).unwrap();
        bytes += events.len();
        launch += 1;
    }
    file.write_all(b"{}]}").unwrap();
}

/// The worst case: nothing but launches, in rows as wide as those of Nsight Systems.
fn database(path: &Path) {
    const ROW_BYTES: usize = 100;
    let database = rusqlite::Connection::open(path).unwrap();
    database
        .execute_batch(
            "PRAGMA journal_mode = OFF; CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value)",
        )
        .unwrap();
    for id in 0..KERNELS {
        database
            .execute(
                "INSERT INTO StringIds VALUES (?1, ?2)",
                (id, kernel_name(id)),
            )
            .unwrap();
    }
    let launches = format!(
        "CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL AS
         WITH RECURSIVE launch(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM launch LIMIT {})
         SELECT 50000 * n AS start, 50000 * n + 31750 AS end, 0 AS deviceId, 1 AS contextId, 7 AS streamId,
             n AS correlationId, 281474976710656 AS globalPid, n % {KERNELS} AS demangledName, 2 AS shortName,
             n % {KERNELS} AS mangledName, 1 AS launchType, 1 AS cacheConfig, 16 AS registersPerThread,
             256 AS gridX, 1 AS gridY, 1 AS gridZ, 128 AS blockX, 1 AS blockY, 1 AS blockZ,
             40960 AS staticSharedMemory, 0 AS dynamicSharedMemory, 0 AS localMemoryPerThread,
             zeroblob(26) AS otherColumns, n AS gridId, 0 AS sharedMemoryExecuted FROM launch",
        BYTES / ROW_BYTES
    );
    database.execute_batch(&launches).unwrap();
}
