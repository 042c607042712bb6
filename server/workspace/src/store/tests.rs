use std::io::Write;

use super::*;

const STATS: &str = include_str!("../../../../examples/tour/before/gpgpu_inst_stats.txt");

/// A made-up log.
fn build_log(registers: u32) -> String {
    format!(
        "ptxas info : Compiling entry function 'k' for 'sm_80'\nptxas info : Used {registers} \
         registers\n"
    )
}

fn recording(store: &Store) -> Option<Arc<Recording>> {
    store.profiles().next()?.1.recordings.first().cloned()
}

#[test]
fn a_file_is_read_once_for_each_change_and_keeps_its_last_good_data() {
    let folder = tempfile::tempdir().unwrap();
    let mut store = Store::default();
    let path = folder.path().join("stats");
    let mut read = |text: &str| {
        std::fs::write(&path, text).unwrap();
        let file = store.read(&path).clone();
        assert!(Arc::ptr_eq(
            &file.recordings[0],
            &store.read(&path).recordings[0]
        ));
        (
            file.recordings[0].profile.measurements[0].rows.len(),
            file.problem.is_some(),
        )
    };
    assert_eq!(read(STATS), (116, false));
    assert_eq!(read(&STATS[..1020]), (116, true));
    assert_eq!(
        read(&STATS.split_inclusive('\n').take(6).collect::<String>()),
        (5, false)
    );
    std::fs::remove_file(&path).unwrap();
    assert!(store.read(&path).recordings.is_empty());
}

#[test]
fn a_search_recognises_a_run_and_leaves_it_unread() {
    let folder = tempfile::tempdir().unwrap();
    let mut store = Store::default();
    for (name, text) in [
        ("stats", STATS),
        ("build.log", &build_log(8)),
        ("notes.txt", "nothing"),
    ] {
        std::fs::write(folder.path().join(name), text).unwrap();
        store.examine(&folder.path().join(name), Depth::Glance);
    }
    assert_eq!((store.runs().count(), store.profiles().count()), (1, 0));
    for it in ["stats", "build.log", "notes.txt"].iter() {
        store.examine(&folder.path().join(it), Depth::Whole);
    }
    assert_eq!(
        store
            .profiles()
            .map(|(path, _)| path.file_name().unwrap())
            .collect::<Vec<_>>(),
        ["build.log"]
    );
}

#[test]
fn a_log_that_grows_is_read_from_where_it_ended_and_a_new_one_from_its_start() {
    let folder = tempfile::tempdir().unwrap();
    let mut store = Store::default();
    let path = folder.path().join("build.log");
    let noise = "[ 42%] Building file.cpp.o\n".repeat(6000);
    let mut registers = || {
        store.examine(&path, Depth::Whole);
        recording(&store).unwrap().profile.kernels[0]
            .facts
            .resources
            .registers
            .unwrap()
    };
    std::fs::write(&path, format!("{noise}{}{noise}", build_log(11))).unwrap();
    assert_eq!(registers(), 11);

    // Only a read from the start would see this change.
    std::fs::write(&path, format!("{noise}{}{noise}more\n", build_log(22))).unwrap();
    assert_eq!(registers(), 11);
    std::fs::File::options()
        .append(true)
        .open(&path)
        .unwrap()
        .write_all(build_log(33).as_bytes())
        .unwrap();
    assert_eq!(registers(), 33);
    std::fs::write(&path, format!("{noise}{}{noise}{noise}", build_log(44))).unwrap();
    assert_eq!(registers(), 44);
}

#[test]
fn a_report_that_was_refused_as_nsys_became_allowed_is_tried_again() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("made-up.nsys-rep");
    std::fs::write(&path, "NVIDIA Tegra Profiler Report 1.").unwrap();
    let mut store = Store::default();
    assert!(store.request_trace(&path));
    store.allow_nsys(true);
    store.wait_for_traces();
    let problem = store.read(&path).problem.clone().unwrap();
    assert!(!problem.contains("turned off"), "{problem}");
}

#[test]
fn what_another_store_has_read_is_used_until_the_file_changes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("build.log");
    std::fs::write(&path, build_log(8)).unwrap();
    let file = Store::default().read(&path).clone();
    let mut known = Catalog::default();
    known.files.insert(path.clone(), file.clone());
    let mut store = Store {
        known: Arc::new(known),
        ..Store::default()
    };
    let mut is_shared = || Arc::ptr_eq(&store.read(&path).recordings[0], &file.recordings[0]);
    assert!(is_shared());
    std::fs::write(&path, build_log(128)).unwrap();
    assert!(!is_shared());
}
