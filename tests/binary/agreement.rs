//! The editor and the command line give the same kernels, lines and advice for every kind of input.
//! The report, the trace and Triton's cache are made up.

use std::process::Command;

use serde_json::{Value, json};
use synthetic::SyntheticReport;

use crate::client::{BINARY, Client, uri};
use crate::folder::*;
use crate::{traces, triton};

/// A subcommand with its options, the request that asks the same, and the list in their answers.
const QUESTIONS: [(&str, &str, &str); 4] = [
    ("kernels", "kernels", "kernels"),
    ("hot -n 100", "hotLines", "lines"),
    ("advise -n 100", "advice", "advice"),
    ("advise", "advice", "kernels"),
];

/// Gives the lengths of the kernels, the lines and the advice, so that no test compares nothing.
#[track_caller]
fn agree_with(folder: &Folder, file: &str, program: impl Fn() -> Command) -> [usize; 3] {
    let path = folder.path(file);
    let mut client = Client::start_with(
        program(),
        json!({"rootUri": uri(&folder.root), "initializationOptions": {"hints": {"estimates": true}}}),
    );
    let mut files = vec![json!({"path": path})];
    if [".ptx", ".cu", ".py"].iter().any(|end| file.ends_with(end)) {
        client.open(&path);
        files.push(json!({"uri": uri(&path)}));
    }
    let lengths = QUESTIONS.map(|(subcommand, method, list)| {
        let mut command = program();
        command
            .args(subcommand.split(' '))
            .args([file, "--format", "json"]);
        let printed = command.current_dir(&folder.root).output().unwrap().stdout;
        let expected = comparable(&serde_json::from_slice::<Value>(&printed).unwrap()[list]);
        for params in &files {
            let answer = client.request(&format!("ptx-lsp/{method}"), params.clone());
            assert_eq!(
                comparable(&answer.unwrap()[list]),
                expected,
                "{subcommand} of {params}"
            );
        }
        expected.len()
    });
    [lengths[0], lengths[1], lengths[2]]
}

#[track_caller]
fn agree(folder: &Folder, file: &str) -> [usize; 3] {
    agree_with(folder, file, || {
        let mut command = Command::new(BINARY);
        command.arg("--no-ptxas");
        command
    })
}

/// Without what only an editor is given, and the sentences that name a flag or a setting.
fn comparable(list: &Value) -> Vec<Value> {
    let mut items = list.as_array().expect("a list").clone();
    for item in &mut items {
        let fields = item.as_object_mut().unwrap();
        for own in ["uri", "file", "heat", "parts", "worth", "notes"] {
            fields.remove(own);
        }
    }
    items
}

#[test]
fn on_a_simulated_run_its_source_and_its_logs() {
    let folder = Folder::tour();
    for file in [PTX, "before/tour.cu"] {
        let [kernels, lines, advice] = agree(&folder, file);
        assert!(kernels == 4 && lines > 10 && advice >= 3, "{file}");
    }
    assert_eq!(agree(&folder, STATS)[1], 100);
    assert_eq!(agree(&folder, "before/sim.log")[0], 4);
    assert_eq!(agree(&folder, "before/tour.sm_70.ptxas")[0], 4);
}

#[test]
fn on_ptx_that_nothing_has_measured() {
    let (folder, _) = Folder::bare("k.ptx");
    let [kernels, lines, _] = agree(&folder, "k.ptx");
    assert!(kernels == 4 && lines > 10);
}

#[test]
fn on_a_report_and_on_the_ptx_beside_it() {
    let (folder, _) = Folder::bare("k.ptx");
    folder.write("synthetic.ncu-rep", SyntheticReport::tour(4).bytes());
    for file in ["synthetic.ncu-rep", "k.ptx"] {
        let [kernels, lines, advice] = agree(&folder, file);
        assert!(kernels == 4 && lines > 5 && advice > 0, "{file}");
    }
}

#[test]
fn on_a_binary() {
    let folder = Folder::new();
    folder.write(
        "tour.cubin",
        include_bytes!("../../server/synthetic/fixtures/tour.cubin"),
    );
    assert_eq!(agree(&folder, "tour.cubin")[0], 4);
}

#[test]
fn on_a_trace() {
    let folder = Folder::new();
    folder.write(
        "step.json",
        traces::trace(&[("first", 900), ("second", 100)], 10),
    );
    let [kernels, _, advice] = agree(&folder, "step.json");
    assert!(kernels == 2 && advice > 0);
}

#[test]
fn on_a_triton_file() {
    let project = triton::Project::new();
    project.compile("a", 4, 10);
    assert_eq!(
        agree_with(&project.code, "k.py", || project.command()),
        [1, 1, 1]
    );
}

#[test]
fn a_source_file_is_given_its_own_lines() {
    let folder = Folder::tour();
    let answer = folder.json("advise before/tour.cu --kernel transpose");
    let name_line = answer["kernels"][0]["line"].as_u64().unwrap() as usize;
    let source = tour_file("before/tour.cu");
    assert_has(
        source.lines().nth(name_line - 1).unwrap(),
        "void transpose(",
    );
    assert_eq!(
        answer["advice"][0]["line"],
        answer["advice"][0]["source"]["line"]
    );
}
