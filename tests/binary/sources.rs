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
fn measured_hints_follow_their_lines_through_edits() {
    let folder = Folder::tour();
    let (mut client, source) = folder.open(SOURCE);
    let measured = client.hint(&source, COLUMN_READ);
    client.edit(&source, lines(1, 1), "// A comment changes no code.\n\n");
    let moved = COLUMN_READ + 2;
    assert_eq!(client.hint(&source, moved), measured);
    assert_eq!(
        jump(&mut client, "gotoHottest", json!({"uri": uri(&source)})),
        41
    );
    let advice = client.request("ptx-lsp/advice", json!({"uri": uri(&source)}));
    let advice = advice.unwrap()["advice"].take();
    let mut items = advice.as_array().unwrap().iter();
    let conflict = items.find(|it| it["kind"] == "bank-conflicts").unwrap();
    assert_eq!(conflict["line"], moved);

    client.edit(&source, lines(1, 2), "#define TILE 16\n");
    assert_eq!(client.hint(&source, moved), "was 44%, 32-way bank conflict");
    assert_has(client.hover(&source, moved, 8), "Stale");
    client.edit(&source, lines(1, 2), "");
    assert_eq!(client.hint(&source, moved - 1), measured);

    client.edit(&source, lines(moved - 1, moved), "    out[0] = 0;\n");
    assert_eq!(client.hint(&source, moved - 1), "");
    assert!(client.hint(&source, 40).starts_with("was "));

    client.edit(&source, lines(1, 99), "void other() {\n}\n");
    assert!(client.hints(&source, 1, 70).is_empty());
}

#[test]
fn a_saved_comment_moves_the_lines_of_the_command_line_too() {
    let folder = Folder::new();
    let mut recorded = Folder::tour().json(&format!("hot {PTX}"));
    let recorded = recorded["lines"][0]["source"]["file"].take();
    let report = SyntheticReport {
        sources: vec![(recorded.as_str().unwrap().into(), tour_file(SOURCE))],
        ..SyntheticReport::tour(4)
    };
    folder.write("run.ncu-rep", report.bytes());
    folder.write("tour.cu", format!("// New.\n{}", tour_file(SOURCE)));
    let hot = folder.json("hot tour.cu --by bank-conflicts")["lines"][0].take();
    assert_eq!(hot["line"], COLUMN_READ + 1);
    assert!(hot["stale"].is_null());
    let moved = format!("tour.cu:{}", COLUMN_READ + 1);
    assert_has(folder.run("advise tour.cu").output, &moved);
}

#[test]
fn a_source_whose_measured_text_is_unknown_shows_no_measurement() {
    let folder = Folder::tour();
    let source = folder.path(SOURCE);
    let file = std::fs::File::options().append(true).open(&source).unwrap();
    file.set_modified(SystemTime::now() + Duration::from_secs(60))
        .unwrap();
    let (mut client, source) = folder.open(SOURCE);
    assert!(client.hints(&source, 1, 70).is_empty());
    assert_has(
        client.take("ptx-lsp/status", |status| status["state"] == "refused"),
        "changed since the run",
    );

    let other = folder.write("before/other.cu", tour_file(SOURCE));
    client.open(&other);
    assert!(client.hints(&other, 1, 70).is_empty());
}

#[test]
fn a_measured_kernel_has_its_hover_and_its_place_in_the_source() {
    let folder = Folder::tour();
    let text = tour_file(SOURCE);
    let (index, header) = text
        .lines()
        .enumerate()
        .find(|(_, line)| line.contains("void transpose("))
        .unwrap();
    let line_of_transpose = |kernels: &serde_json::Value| {
        let mut kernels = kernels["kernels"].as_array().unwrap().iter();
        kernels.find(|it| it["short_name"] == "transpose").unwrap()["line"].clone()
    };
    let listed = folder.json(&format!("kernels {SOURCE}"));
    assert_eq!(line_of_transpose(&listed), index + 1);

    let (mut client, source) = folder.open(SOURCE);
    client.edit(&source, lines(1, 1), "\n");
    let listed = client.request("ptx-lsp/kernels", json!({"uri": uri(&source)}));
    assert_eq!(line_of_transpose(&listed.unwrap()), index + 2);
    let hover = client.hover(&source, index + 2, header.find("transpose").unwrap() + 2);
    assert_has(&hover, "Occupancy");
    assert_has(&hover, &format!("line {} `out[y", COLUMN_READ + 1));
    assert!(!hover.contains(&format!("line {CONFLICT}")), "{hover}");
}

#[test]
fn a_launch_can_be_chosen_in_a_source_file() {
    let folder = Folder::new();
    folder.write("run.ncu-rep", SyntheticReport::tour(4).bytes());
    folder.write("tour.cu", tour_file(SOURCE));
    let (mut client, source) = folder.open("tour.cu");
    let file = json!({"uri": uri(&source)});
    let all = client.request("ptx-lsp/launches", file.clone()).unwrap();
    let all = all["launches"].as_array().unwrap();
    let is_drift = |it: &&serde_json::Value| it["label"].as_str().unwrap().contains("drift");
    let launch = &all.iter().find(is_drift).unwrap()["launch"];

    let choice = json!({"uri": uri(&source), "launch": launch});
    client.command("selectLaunch", choice).unwrap();
    assert_eq!(client.hint(&source, COLUMN_READ), "");
    assert_has(client.hint(&source, 39), "uncoalesced");
    let after = client.request("ptx-lsp/launches", file.clone()).unwrap();
    assert_eq!(after["launches"].as_array().unwrap().len(), all.len());

    client.command("selectLaunch", file).unwrap();
    assert_has(client.hint(&source, COLUMN_READ), "bank conflict");
}

#[test]
fn the_command_line_takes_the_source_file_itself() {
    let folder = Folder::tour();
    assert_eq!(
        folder.json(&format!("annotate {SOURCE}"))["lines"],
        folder.json(&format!("annotate {PTX} --source"))["lines"]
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
