//! Files that were made on another system than the one that reads them.

use serde_json::json;

use crate::folder::*;

const COLUMN_READ: usize = 20;

/// The tour's source as `src/Tour.cu`, and its PTX as if compiled at `recorded`.
fn compiled_at(recorded: &str) -> Folder {
    let folder = Folder::new();
    let ptx = tour_file(PTX);
    let directive = ptx.lines().find(|line| line.starts_with(".file")).unwrap();
    folder.write("src/Tour.cu", tour_file("before/tour.cu"));
    folder.write(
        "build/tour.sm_70.ptx",
        ptx.replace(directive, &format!(".file 1 {recorded:?}")),
    );
    folder.write("build/gpgpu_inst_stats.txt", tour_file(STATS));
    folder
}

#[test]
fn a_run_from_any_system_finds_its_source_here() {
    // Compilers on Windows may write a path in any case.
    let elsewhere = [
        r"D:\work\src\Tour.cu",
        "d:/work/src/tour.cu",
        r"\\nas\work\SRC\TOUR.CU",
        "/srv/work/src/Tour.cu",
    ];
    for recorded in elsewhere {
        let folder = compiled_at(recorded);
        let (mut client, source) = folder.open("src/Tour.cu");
        assert_has(
            client.hint(&source, COLUMN_READ),
            "32-way bank conflict · 666 cy",
        );
        assert_has(
            folder
                .run("hot src/Tour.cu --by bank-conflicts -n 1")
                .output,
            "Tour.cu:20:",
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn letter_case_tells_files_apart_in_a_path_from_linux() {
    let folder = compiled_at("/srv/work/src/tour.cu");
    let (mut client, source) = folder.open("src/Tour.cu");
    assert_eq!(client.hint(&source, COLUMN_READ), "");
}

#[test]
fn a_file_is_the_same_under_every_spelling_that_the_system_takes() {
    let folder = Folder::tour();
    let has_no_case = folder.path("BEFORE").exists();
    let spelling = if has_no_case {
        "BEFORE/../Before/TOUR.sm_70.ptx"
    } else {
        "after/../before/./tour.sm_70.ptx"
    };
    assert_eq!(
        folder.json(&format!("hot {spelling}"))["lines"][0]["line"],
        json!(HOTTEST)
    );
}
