//! The profile on the CUDA source.

use std::time::{Duration, SystemTime};

use expect_test::expect;
use serde_json::json;

use crate::client::{line_of, lines, position, uri};
use crate::folder::*;
use crate::measured::jump;
use synthetic::SyntheticReport;

const SOURCE: &str = "before/tour.cu";
const COLUMN_READ: usize = 20;

#[test]
fn source_lines_sum_their_ptx_and_lead_to_it() {
    let folder = Folder::tour();
    let (mut client, source) = folder.open(SOURCE);
    expect!["44% · 32-way bank conflict · 666 cy"].assert_eq(&client.hint(&source, COLUMN_READ));
    assert_has(
        client.hover(&source, COLUMN_READ, 8),
        "PTX lines in `transpose`",
    );
    assert_eq!(
        jump(&mut client, "gotoHottest", json!({"uri": uri(&source)})),
        39
    );

    let range = lines(COLUMN_READ, COLUMN_READ);
    let action = client.ask(
        "codeAction",
        &source,
        json!({"range": range, "context": {"diagnostics": []}}),
    )[0]
    .take();
    client
        .request("workspace/executeCommand", action["command"].clone())
        .unwrap();
    let shown = client.take("window/showDocument", |_| true);
    assert_eq!(
        (&shown["uri"], line_of(&shown["selection"]["start"])),
        (&json!(uri(&folder.path(PTX))), CONFLICT)
    );
    assert!(
        client
            .ask(
                "definition",
                &source,
                json!({"position": position(COLUMN_READ, 8)})
            )
            .is_null()
    );
}

#[test]
fn a_loc_leads_to_the_source() {
    let folder = Folder::tour();
    let (mut client, ptx) = folder.open(PTX);
    let loc = tour_file(PTX)
        .lines()
        .position(|line| line.starts_with(".loc") && line.contains("1 20 "))
        .unwrap()
        + 1;
    let found = client.ask("definition", &ptx, json!({"position": position(loc, 2)}))[0].take();
    assert_eq!(
        (&found["uri"], line_of(&found["range"]["start"])),
        (&json!(uri(&folder.path(SOURCE))), COLUMN_READ)
    );
}

#[test]
fn a_source_that_changed_or_has_no_profile_shows_no_measurement() {
    let folder = Folder::tour();
    let (mut client, source) = folder.open(SOURCE);
    client.edit(&source, lines(1, 1), "\n");
    assert!(
        client
            .hints(&source, 1, 70)
            .values()
            .all(|hint| hint.starts_with('~') && hint.ends_with("(old)"))
    );
    client.edit(&source, lines(1, 2), "");
    assert!(!client.hints(&source, 1, 70).is_empty());

    folder.replace(SOURCE, "int n) {", "int m) {");
    client.edit(
        &source,
        lines(1, 99),
        &tour_file(SOURCE).replace("int n) {", "int m) {"),
    );
    client.notify(
        "textDocument/didSave",
        json!({"textDocument": {"uri": uri(&source)}}),
    );
    assert!(client.hints(&source, 1, 70).is_empty());

    let other = folder.write("before/other.cu", tour_file(SOURCE));
    client.open(&other);
    assert!(client.hints(&other, 1, 70).is_empty());

    client.close(&source);
    let file = std::fs::File::options().append(true).open(&source).unwrap();
    file.set_modified(SystemTime::now() + Duration::from_secs(60))
        .unwrap();
    client.heard.clear();
    client.open(&source);
    assert!(client.hints(&source, 1, 70).is_empty());
    assert_has(
        client.take("ptx-lsp/status", |status| status["state"] == "refused"),
        "changed since the run",
    );
}

#[test]
fn the_command_line_takes_the_source_file_itself() {
    let folder = Folder::tour();
    assert_eq!(
        folder.json(&format!("annotate {SOURCE}")),
        folder.json(&format!("annotate {PTX} --source"))
    );
    folder.write("other.py", "x = 1\n");
    assert_has(
        folder.run("hot other.py").notes,
        "no profile has lines of other.py",
    );
}

#[test]
fn a_report_alone_is_enough() {
    let folder = Folder::new();
    folder.write("out/synthetic.ncu-rep", SyntheticReport::tour(4).bytes());
    folder.write("src/tour.cu", tour_file(SOURCE));
    let (mut client, source) = folder.open("src/tour.cu");
    assert_has(client.hint(&source, COLUMN_READ), "32-way bank conflict");
    assert!((CONFLICT..CONFLICT + 5).contains(&jump(
        &mut client,
        "gotoPtx",
        json!({"uri": uri(&source), "line": COLUMN_READ})
    )));
    expect![[r#"
        src/tour.cu:39:5: particles[i].x += particles[i].vx * dt;  93% · uncoalesced 8× · waits for memory · requests 6 MiB
        src/tour.cu:20:5: out[y * n + x] = tile[threadIdx.x][threadIdx.y];  66% · 32-way bank conflict · shared or SFU queue full · requests 256 KiB
        exit 0"#]].assert_eq(&folder.run("hot out/synthetic.ncu-rep --source -n 2").all());
}

#[cfg(unix)]
#[test]
fn a_link_brings_no_other_file_into_what_is_printed() {
    let folder = Folder::tour();
    let outside = Folder::new();
    let link_to = |name: &str| {
        let private = outside.write(name, tour_file(SOURCE).replace("out[y", "pin[y"));
        set_age(&private, 100);
        std::fs::remove_file(folder.path(SOURCE)).unwrap();
        std::os::unix::fs::symlink(private, folder.path(SOURCE)).unwrap();
    };
    let quotes = |arguments: &str| folder.run(arguments).all().contains("pin[y");

    link_to("private.cu");
    assert!(!quotes(&format!("annotate {PTX} --format html")));
    assert!(quotes(&format!(
        "annotate {PTX} --format html --embed-sources"
    )));
    assert!(quotes(&format!("annotate {PTX} --source")));

    link_to("secret");
    for arguments in [
        format!("annotate {PTX} --source"),
        format!("advise {PTX}"),
        format!("annotate {SOURCE}"),
    ] {
        assert!(!quotes(&arguments), "{arguments}");
    }
}
