//! Traces on the command line and in an editor. All of them are made up.

mod recording;

use std::io::Write;

use serde_json::{Value, json};

use crate::client::Client;
use crate::folder::{Folder, assert_has};

const SMOOTH: &str = "smooth(float*, float const*)";

/// From each launch's name and microseconds, with `gap` microseconds between them.
pub fn trace(launches: &[(&str, u64)], gap: u64) -> String {
    let mut start = 1000;
    let event = |&(name, duration): &(&str, u64)| {
        start += duration + gap;
        let arguments = json!({"registers per thread": 20, "shared memory": 0, "grid": [4, 1, 1], "block": [128, 1, 1]});
        json!({"ph": "X", "cat": "kernel", "name": name, "ts": start - duration, "dur": duration, "args": arguments})
    };
    let device =
        json!({"id": 0, "name": "Made-up GPU", "computeMajor": 7, "computeMinor": 0, "numSms": 80});
    json!({"deviceProperties": [device], "traceEvents": launches.iter().map(event).collect::<Vec<_>>()}).to_string()
}

fn packed(text: &str) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(text.as_bytes()).unwrap();
    packer.finish().unwrap()
}

fn lenses(client: &mut Client, path: &std::path::Path) -> String {
    let lenses = client.ask("codeLens", path, json!({}));
    let title = |lens: &Value| {
        format!(
            "{}: {}\n",
            lens["range"]["start"]["line"], lens["command"]["title"]
        )
    };
    lenses.as_array().into_iter().flatten().map(title).collect()
}

fn await_lens(client: &mut Client, path: &std::path::Path, part: &str) {
    client.until(|client| lenses(client, path).contains(part).then_some(()));
}

#[test]
fn advice_leads_from_a_trace_to_the_next_command() {
    let folder = Folder::new();
    folder.write(
        "step.json",
        trace(
            &[("ampere_sgemm_made_up", 900), (SMOOTH, 60), (SMOOTH, 40)],
            2000,
        ),
    );
    expect_test::expect![[r#"
        2 kernels took 1 ms in 3 calls.

        The GPU is mostly idle
          A kernel or a copy ran for 20% of the traced time, so no faster kernel can save more than that.
          fix: If the trace holds the start or the warm-up, trace later steps alone. Else look at the CPU:
               the data loader, waits such as .item(), and many small launches, which a CUDA graph joins.

        ampere_sgemm_made_up: 90% of GPU time, a library's (cuBLAS)
          It took 900 µs in 1 call. Its longest launch has 4 blocks for 80 SMs.
          fix: You cannot edit it. Change the call: its types, shapes, layout or number.

        smooth: 10% of GPU time, yours
          It took 100 µs in 2 calls of 40 µs to 60 µs. Its longest launch has 4 blocks for 80 SMs.

        To find the slow lines of smooth, put your program's command in place of COMMAND:

            ptx-lsp profile --kernel smooth -- COMMAND
        exit 0"#]]
    .assert_eq(&folder.run("advise step.json").all());
    let advice = folder.json("advise step.json");
    assert_eq!(
        (&advice["advice"][0]["kind"], &advice["advice"][2]["owner"]),
        (&json!("gpu-idle"), &json!("yours"))
    );
    let kernel = &advice["kernels"][1];
    assert_eq!(kernel["occupancy"]["percent"], 100.0);
}

#[test]
fn two_traces_are_compared() {
    let folder = Folder::new();
    folder.write("a.json.gz", packed(&trace(&[(SMOOTH, 100)], 0)));
    folder.write("b.json", trace(&[(SMOOTH, 150)], 0));
    let ran = folder.run("diff a.json.gz b.json --fail-on time");
    assert_has(&ran.output, "100 µs → 150 µs");
    assert_eq!(
        (
            ran.status,
            folder.run("diff b.json a.json.gz --fail-on time").status
        ),
        (1, 0)
    );
}

#[test]
fn a_trace_that_cannot_be_read_is_named_with_the_cause() {
    let folder = Folder::new();
    let whole = trace(&[(SMOOTH, 100)], 0);
    folder.write("cut.json", &whole[..whole.len() - 9]);
    folder.write("amd.gz", packed(&whole.replace("Made-up", "AMD")));
    folder.write("app.nsys-rep", "NVIDIA Tegra Profiler Report 1.");
    for (name, cause) in [
        ("cut.json", "cut off"),
        ("amd.gz", "AMD GPU"),
        ("app.nsys-rep", "nsys export --type sqlite"),
    ] {
        let ran = folder.run(&format!("kernels {name}"));
        assert!(
            ran.status == 2 && ran.notes.contains(name) && ran.notes.contains(cause),
            "{}",
            ran.all()
        );
    }
}

#[test]
fn a_trace_is_found_and_watched_and_keeps_its_last_good_data() {
    let (folder, _) = Folder::bare("src/tour.ptx");
    let (mut client, ptx) = folder.open("src/tour.ptx");
    folder.write(
        "runs/step.pt.trace.json.gz",
        packed(&trace(&[(SMOOTH, 300), ("other", 100)], 0)),
    );
    await_lens(&mut client, &ptx, "300 µs · 75% of GPU time");

    // So long that it is read on the other thread.
    let long = trace(&[(SMOOTH, 500)], 0) + &" ".repeat(3 << 20);
    folder.write("src/step.json", &long);
    await_lens(&mut client, &ptx, "500 µs · 100% of GPU time");
    folder.write("src/step.json", &long[..100]);
    client.take("ptx-lsp/status", |status| {
        status.to_string().contains("cut off")
    });
    assert_has(lenses(&mut client, &ptx), "500 µs");
    assert_eq!(
        folder.json("kernels src/tour.ptx")["kernels"][0]["total_time_ns"],
        300_000
    );
}

#[test]
fn a_kernel_of_a_source_file_gets_its_time_with_no_compiled_code() {
    let folder = Folder::new();
    folder
        .write("k.py", "import triton\n\n@triton.jit\ndef scan(x):\n    pass\n\n@triton.jit\ndef fill(x):\n    pass\n");
    folder.write(
        "k.cu",
        "template <int N>\n__global__ void tile(int *a) {}\n",
    );
    let launches = [
        ("scan", 10),
        ("scan", 20),
        ("void tile<1>(int*)", 5),
        ("void tile<2>(int*)", 15),
        ("at::fill()", 50),
    ];
    folder.write("step.json", trace(&launches, 0));
    let (mut client, python) = folder.open("k.py");
    assert_eq!(
        lenses(&mut client, &python),
        "3: \"30 µs · 2 calls · 30% of GPU time in step.json\"\n"
    );
    client.edit(&python, crate::client::lines(5, 6), "    return\n");
    await_lens(&mut client, &python, "was 30 µs");
    client.open(&folder.path("k.cu"));
    await_lens(
        &mut client,
        &folder.path("k.cu"),
        "1: \"20 µs · 2 calls · all variants · 20% of GPU time",
    );
}

#[test]
fn a_compiled_kernel_takes_the_launch_of_a_trace() {
    let (folder, _) = Folder::bare("tour.ptx");
    folder.write("tour.cu", crate::folder::tour_file("before/tour.cu"));
    folder.write("tour.ptx", crate::folder::tour_file(crate::folder::PTX));
    folder.write("step.json", trace(&[(SMOOTH, 70)], 0));
    let kernel = &folder.json("kernels tour.cu")["kernels"][0];
    assert_eq!(
        (&kernel["total_time_ns"], &kernel["registers"]),
        (&json!(70_000), &json!(20))
    );
    let (mut client, source) = folder.open("tour.cu");
    assert_eq!(lenses(&mut client, &source).matches("70 µs").count(), 1);
}

#[cfg(unix)]
#[test]
fn no_hint_waits_for_a_trace_and_an_export_leaves_nothing_behind() {
    let folder = Folder::tour();
    let export = rusqlite::Connection::open(folder.path("export.o")).unwrap();
    let tables = "CREATE TABLE StringIds AS SELECT 1 AS id, 'smooth' AS value;
        CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL AS SELECT 0 AS start, 4000 AS end, 1 AS demangledName";
    export.execute_batch(tables).unwrap();
    folder.write("before/app.nsys-rep", "NVIDIA Tegra Profiler Report 1.");
    // A stand-in that does not end until the test lets it.
    let root = folder.root.display();
    folder.script(
        "bin/nsys",
        &format!("until [ -e '{root}/go' ]; do sleep 0.05; done; cp '{root}/export.o' \"$5\""),
    );
    let mut server = std::process::Command::new(crate::client::BINARY);
    server.env("PATH", format!("{root}/bin:/usr/bin:/bin"));
    let options = json!({"ptxas": {"enabled": true, "path": "none"}});
    let start =
        json!({"rootUri": crate::client::uri(&folder.root), "initializationOptions": options});
    let mut client = Client::start_with(server, start);
    let ptx = folder.path(crate::folder::PTX);
    client.open(&ptx);
    assert_has(client.hint(&ptx, crate::folder::CONFLICT), "32-way");

    let files = || folder.path("before").read_dir().unwrap().count();
    let before = files();
    folder.write("go", "");
    await_lens(&mut client, &ptx, "4 µs");
    assert_eq!(files(), before);
}

#[test]
fn an_editor_is_told_which_files_with_common_names_are_traces() {
    let folder = Folder::new();
    for (name, table) in [("app.sqlite", "StringIds"), ("shop.sqlite", "Orders")] {
        let database = rusqlite::Connection::open(folder.path(name)).unwrap();
        let creation = format!("CREATE TABLE {table} (id, value)");
        database.execute_batch(&creation).unwrap();
    }
    folder.write("damaged.sqlite", "SQLite format 3\0 and no more");
    folder.write("step.json.gz", packed(&trace(&[(SMOOTH, 60)], 0)));
    folder.write("words.json.gz", packed(r#"{"words": []}"#));
    folder.write("compiler.trace.json", r#"{"traceEvents": []}"#);
    let mut client = Client::start(&folder.root, json!({}));
    for (name, is_trace) in [
        ("app.sqlite", true),
        ("step.json.gz", true),
        ("shop.sqlite", false),
        ("damaged.sqlite", false),
        ("words.json.gz", false),
        ("compiler.trace.json", false),
        ("absent.sqlite", false),
    ] {
        let answer = client.request("ptx-lsp/isTrace", json!({"path": name}));
        assert_eq!(answer.unwrap(), is_trace, "{name}");
    }
}
