//! Which profile is found for a file, and what happens when it changes.

use serde_json::json;

use crate::folder::*;

const CONFLICT_ROW: &str = "26928768 0 65536 2048";

#[test]
fn the_nearest_run_wins_and_runs_are_never_summed() {
    let folder = Folder::tour();
    folder.write("copy/tour.sm_70.ptx", tour_file(PTX));
    folder.write(
        "copy/gpgpu_inst_stats.txt",
        tour_file(STATS).replace(CONFLICT_ROW, "26928768 0 8192 2048"),
    );
    let factor = |file: &str| {
        folder.json(&format!("hot {file} --by bank-conflicts"))["lines"][0]["bank_conflict_factor"]
            .take()
    };
    assert_eq!([factor(PTX), factor("copy/tour.sm_70.ptx")], [32.0, 4.0]);
}

#[test]
fn ones_own_build_gets_the_hints_of_a_run_in_an_ignored_folder() {
    let folder = Folder::new();
    folder.write(".gitignore", ".build\n");
    folder.write(".build/run/tour.sm_70.ptx", tour_file(PTX));
    folder.write(".build/run/stats", tour_file(STATS));
    folder.write(
        "src/mine.ptx",
        format!(
            "// A comment\n// that the simulator's copy lacks\n{}",
            tour_file(PTX)
        ),
    );
    let (mut client, ptx) = folder.open("src/mine.ptx");
    assert_has(client.hint(&ptx, CONFLICT + 2), "411 cy");
}

#[test]
fn stats_of_another_build_are_refused_with_the_reason() {
    let folder = Folder::new();
    folder.write("tour.sm_70.ptx", tour_file(MENDED));
    folder.write("gpgpu_inst_stats.txt", tour_file(STATS));
    let (mut client, ptx) = folder.open("tour.sm_70.ptx");
    assert!(
        client
            .hints(&ptx, 1, 236)
            .values()
            .all(|hint| hint.starts_with('~'))
    );
    let status = client.take("ptx-lsp/status", |status| status["state"] == "refused");
    assert_has(
        &status["summary"],
        "It is of another build than tour.sm_70.ptx",
    );
}

#[test]
fn a_rewritten_profile_refreshes_the_hints_and_a_half_written_one_does_not() {
    let folder = Folder::tour();
    let (mut client, ptx) = folder.open(PTX);
    client.take("workspace/inlayHint/refresh", |_| true);
    folder.write(STATS, &tour_file(STATS)[..1020]);
    client.take("ptx-lsp/status", |status| {
        status.to_string().contains("Its last good data is shown")
    });
    assert_has(client.hint(&ptx, HOTTEST), "DRAM");

    client.heard.clear();
    folder.write(
        STATS,
        tour_file(STATS).replace(CONFLICT_ROW, "26928768 0 32768 2048"),
    );
    client.take("workspace/inlayHint/refresh", |_| true);
    client.until(|client| client.hint(&ptx, CONFLICT).contains("16-way").then_some(()));
}

#[test]
fn a_first_run_in_a_new_folder_is_noticed() {
    let (folder, _) = Folder::bare("mine.ptx");
    let (mut client, ptx) = folder.open("mine.ptx");
    client.take("ptx-lsp/status", |status| status["state"] == "none");
    folder.write("runs/1/tour.sm_70.ptx", tour_file(PTX));
    folder.write("runs/1/gpgpu_inst_stats.txt", tour_file(STATS));
    client.take("ptx-lsp/status", |status| status["state"] == "exact");
    assert_has(client.hint(&ptx, HOTTEST), "DRAM");

    std::fs::remove_dir_all(folder.path("runs")).unwrap();
    client.take("ptx-lsp/status", |status| status["state"] == "none");
}

#[test]
fn the_profiles_setting_replaces_discovery() {
    let folder = Folder::tour();
    let (mut client, ptx) = folder.open_with(PTX, json!({"profiles": ["before/*.ptxas"]}));
    let status = client.take("ptx-lsp/status", |status| status["state"] == "facts");
    assert_eq!(status["profiles"].as_array().unwrap().len(), 1);
    assert!(!client.hint(&ptx, HOTTEST).contains("cy"));
}

#[test]
fn how_the_ptx_was_saved_changes_no_number() {
    let folder = Folder::tour();
    let text = tour_file(PTX);
    let clean = folder.json(&format!("annotate {PTX}"));
    let utf16: Vec<u8> = format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for saved in [
        text.replace('\n', "\r\n").into(),
        format!("\u{feff}{text}").into(),
        text.trim_end().into(),
        utf16,
    ] {
        folder.write(PTX, saved);
        assert_eq!(folder.json(&format!("annotate {PTX}")), clean);
    }
}

#[test]
#[cfg(unix)]
fn links_work_and_loops_pipes_and_unreadable_files_do_no_harm() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let run = Folder::tour();
    let (folder, _) = Folder::bare("mine.ptx");
    symlink(run.path("before"), folder.path("linked run")).unwrap();
    symlink(&folder.root, folder.path("loop")).unwrap();
    symlink("self", folder.path("self")).unwrap();
    std::fs::set_permissions(
        folder.write("secret.log", "x"),
        PermissionsExt::from_mode(0o000),
    )
    .unwrap();
    assert_eq!(
        folder
            .run_command(std::process::Command::new("mkfifo").arg("pipe.log"))
            .status,
        0
    );
    let (mut client, ptx) = folder.open("mine.ptx");
    assert_has(client.hint(&ptx, HOTTEST), "DRAM");
    assert_has(
        folder.run("hot pipe.log").notes,
        "pipe.log: it is not a regular file",
    );
}
