//! A working day: edits, saves, new runs and old logs. No figure is of other code or of an older
//! run.

use std::fs::File;
use std::process::Command;
use std::time::{Duration, SystemTime};

use expect_test::expect;
use serde_json::{Value, json};

use crate::client::{BINARY, Client, lines, uri};
use crate::folder::*;
use synthetic::SyntheticReport;

/// The line that decides the address of [`CONFLICT`], and its cure.
const STRIDE: usize = 64;
const PADDED: &str = "mul.lo.s32 %r18, %r4, 132;\n";
const PASSES: &str = " 0 65536 2048 ";

fn padded() -> String {
    tour_file(PTX).replace("shl.b32 %r18, %r4, 7;\n", PADDED)
}

fn make_old(folder: &Folder, names: &[&str]) {
    for name in names {
        let file = File::options()
            .append(true)
            .open(folder.path(name))
            .unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(86_400))
            .unwrap();
    }
}

fn save(client: &mut Client, path: &std::path::Path) {
    client.notify(
        "textDocument/didSave",
        json!({"textDocument": {"uri": uri(path)}}),
    );
}

fn line(listing: &Value, number: usize) -> &Value {
    listing["lines"]
        .as_array()
        .unwrap()
        .iter()
        .find(|line| line["line"] == number)
        .unwrap()
}

#[test]
fn a_mended_stride_makes_its_load_stale_through_a_save_and_a_restart() {
    let folder = Folder::tour();
    make_old(
        &folder,
        &[PTX, STATS, "before/sim.log", "before/tour.sm_70.ptxas"],
    );
    let (mut client, ptx) = folder.open(PTX);
    assert_has(client.hint(&ptx, CONFLICT), "411 cy");
    client.edit(&ptx, lines(STRIDE, STRIDE + 1), PADDED);
    folder.write(PTX, padded());
    save(&mut client, &ptx);
    client.until(|client| (client.hint(&ptx, CONFLICT) == "~bank conflict gone").then_some(()));
    assert_has(client.hover(&ptx, CONFLICT, 15), "**Stale:**");
    assert_has(client.hint(&ptx, 50), "cy");
    assert_has(
        &client.ask("codeLens", &ptx, json!({}))[0]["command"]["title"],
        "was 7,468 cycles",
    );

    let restarted = folder.json(&format!("annotate {PTX}"));
    let conflict = line(&restarted, CONFLICT);
    let run = &restarted["profiles"][0];
    assert_eq!(
        json!([
            conflict["stale"],
            conflict["predicted"]["bank_conflict_factor"]
        ]),
        json!([true, 1.0])
    );
    assert_eq!(
        json!([run["match"], run["stale"]]),
        json!(["aligned", true])
    );
    assert_has(&run["notes"], "tour.sm_70.ptx was written after the run");
}

#[test]
fn a_new_run_reaches_every_open_file_although_a_save_follows_it() {
    let folder = Folder::tour();
    let (mut client, ptx) = folder.open(PTX);
    let source = folder.path("before/tour.cu");
    client.open(&source);
    assert_has(client.hint(&source, 20), "32-way");
    folder.replace(STATS, PASSES, " 0 32768 2048 ");
    save(&mut client, &source);
    client.until(|it| {
        (it.hint(&ptx, CONFLICT).contains("16-way") && it.hint(&source, 20).contains("16-way"))
            .then_some(())
    });
}

#[test]
fn stats_may_arrive_before_their_ptx() {
    let folder = Folder::tour();
    let (mut client, ptx) = folder.open_with(PTX, json!({"hints": {"minShare": 0}}));
    assert_has(client.hint(&ptx, CONFLICT), "32-way");
    folder.replace(STATS, PASSES, " 0 2048 2048 ");
    client.until(|client| (!client.hint(&ptx, CONFLICT).contains("32-way")).then_some(()));
    folder.write(PTX, padded());
    client.edit(&ptx, lines(STRIDE, STRIDE + 1), PADDED);
    client.until(|client| client.hint(&ptx, STRIDE).contains("cy").then_some(()));
}

#[test]
fn a_run_of_another_version_hides_no_fault_and_says_why_it_lost() {
    let folder = Folder::tour();
    std::fs::remove_file(folder.path(STATS)).unwrap();
    let (mut client, ptx) = folder.open(PTX);
    let hints = client.hints(&ptx, 1, 238);
    assert_eq!(hints[&CONFLICT], "~32-way bank conflict");
    assert!(
        hints.values().all(|hint| hint.starts_with('~')),
        "{hints:?}"
    );
    let reason = "after/gpgpu_inst_stats.txt: it ran another version";
    assert_has(client.hover(&ptx, 18, 20), reason);
    assert_has(folder.run(&format!("kernels {PTX}")).output, reason);
    assert_has(
        &client.take("ptx-lsp/status", |it| it["state"] == "refused")["passed_over"],
        "another version",
    );
}

#[test]
fn an_old_log_is_left_out_with_the_reason() {
    let (folder, _) = Folder::bare("k.ptx");
    folder.write("build.log", tour_file("before/tour.sm_70.ptxas"));
    let smooth = || folder.json("kernels k.ptx --kernel smooth")["kernels"][0].take();
    assert_eq!(smooth()["registers"], 12);
    make_old(&folder, &["build.log"]);
    assert!(smooth()["registers"].is_null());
    expect!["build.log is not used: it is older than the PTX."]
        .assert_eq(smooth()["notes"][0].as_str().unwrap());
}

#[test]
#[ignore = "needs ptxas"]
fn the_local_ptxas_replaces_an_old_log_and_adds_spills_to_a_listing() {
    let (folder, _) = Folder::bare("k.ptx");
    folder.write("k.ptx", tour_file(PTX).replace("sm_70", "sm_80"));
    let made_up = "arch = sm_80\nFunction _Z6smoothPfPKf:\nREG:99 STACK:0 SHARED:40960 LOCAL:0 CONSTANT[0]:368\n";
    folder.write("usage.txt", made_up);
    let smooth = || {
        let ran = folder.run_with_ptxas("kernels k.ptx --kernel smooth --format json");
        let kernel = serde_json::from_str::<Value>(&ran.output).unwrap()["kernels"][0].take();
        (
            kernel["registers"].as_u64().unwrap() == 99,
            kernel["spill_store_bytes"].as_u64(),
        )
    };
    assert_eq!(smooth(), (true, Some(0)));
    make_old(&folder, &["usage.txt"]);
    assert_eq!(smooth(), (false, Some(0)));
}

#[test]
fn each_side_of_a_comparison_has_its_own_log() {
    let folder = Folder::new();
    for (side, version) in [("old", "after"), ("new", "before")] {
        folder.write(
            &format!("{side}/k.ptx"),
            tour_file(&format!("{version}/tour.sm_70.ptx")),
        );
        folder.write(
            &format!("{side}/build.log"),
            tour_file(&format!("{version}/tour.sm_70.ptxas")),
        );
    }
    let gate = || folder.run("diff old/k.ptx new/k.ptx --fail-on registers");
    assert_has(gate().all(), "regression in block_sum: registers 10 → 14");
    std::fs::remove_file(folder.path("new/build.log")).unwrap();
    assert_eq!(gate().status, 2);
}

#[test]
fn a_source_file_takes_lines_from_every_report() {
    let folder = Folder::new();
    folder.write("tour.cu", tour_file("before/tour.cu"));
    for launch in [0, 2] {
        let mut report = SyntheticReport::tour(4);
        report.launches = vec![report.launches.remove(launch)];
        folder.write(&format!("runs/{launch}.ncu-rep"), report.bytes());
    }
    let listing = folder.json("annotate tour.cu");
    assert_eq!(
        json!([
            line(&listing, 20)["bank_conflict_factor"],
            line(&listing, 39)["coalescing_factor"]
        ]),
        json!([32.0, 8.0])
    );
}

#[test]
fn a_pattern_that_matches_nothing_is_named() {
    let folder = Folder::tour();
    let (mut client, _) = folder.open_with(PTX, json!({"profiles": ["runs/*.txt"]}));
    assert_has(client.message(), "runs/*.txt");
    assert_has(
        &client.take("ptx-lsp/status", |status| status["state"] == "none")["summary"],
        "No profile matches",
    );
    folder.write("runs/stats.txt", tour_file(STATS));
    client.take("ptx-lsp/status", |status| status["state"] == "exact");
}

#[test]
fn commands_take_effect_in_the_order_sent_and_a_baseline_outlives_its_tab() {
    let folder = Folder::tour();
    let (mut client, ptx) = folder.open(MENDED);
    let mut send = |argument: Value| {
        client.begin(
            "workspace/executeCommand",
            json!({"command": "ptx-lsp.setBaseline", "arguments": [argument]}),
        )
    };
    // The first has files to read, and the second none.
    let sent = [
        send(json!({"uri": uri(&ptx), "path": PTX})),
        send(json!({"uri": uri(&ptx)})),
    ];
    sent.into_iter()
        .for_each(|id| drop(client.finish(id).unwrap()));
    assert!(!client.hint(&ptx, 66).contains("was"));

    client
        .command("setBaseline", json!({"uri": uri(&ptx), "path": PTX}))
        .unwrap();
    client.close(&ptx);
    client.open(&ptx);
    assert_has(client.hint(&ptx, 66), "was 411");
}

#[test]
fn the_log_says_what_was_read_chosen_and_refused() {
    let folder = Folder::tour();
    let ran = folder.run_command(
        Command::new(BINARY)
            .args(["kernels", PTX, "--no-ptxas"])
            .env("PTX_LSP_LOG", "info"),
    );
    for part in [
        "read ./before/sim.log as gpgpu-sim-log in",
        "chose ./before/gpgpu_inst",
        "passed over ./after/sim.log",
    ] {
        assert_has(&ran.notes, part);
    }
}

#[test]
#[cfg(unix)]
fn a_workspace_behind_a_link_is_searched_and_keeps_its_spelling() {
    let real = Folder::tour();
    let outer = Folder::new();
    real.write("src/mine.ptx", tour_file(PTX));
    std::os::unix::fs::symlink(&real.root, outer.path("link")).unwrap();
    let mut client = Client::start(&outer.path("link"), json!({}));
    let source = outer.path("link/before/tour.cu");
    client.open(&outer.path("link/src/mine.ptx"));
    assert_has(
        client.hint(&outer.path("link/src/mine.ptx"), CONFLICT),
        "411 cy",
    );
    client.close(&outer.path("link/src/mine.ptx"));
    client.open(&source);
    client
        .command("gotoPtx", json!({"uri": uri(&source), "line": 20}))
        .unwrap();
    let shown = client.take("window/showDocument", |_| true);
    assert_eq!(shown["uri"], uri(&outer.path("link").join(PTX)));
    assert_eq!(
        crate::client::line_of(&shown["selection"]["start"]),
        CONFLICT
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_signal_leaves_no_process_and_no_folder() {
    use std::os::unix::fs::PermissionsExt;

    let (folder, ptx) = Folder::bare("k.ptx");
    let script = "#!/bin/sh\ncase $1 in --*) echo \"release 13.2 'sm_70'\" ;; *) sleep 600 & echo $! > \"$0.pid\"; wait ;; esac\n";
    let ptxas = folder.write("stand-in/ptxas", script);
    std::fs::set_permissions(&ptxas, PermissionsExt::from_mode(0o755)).unwrap();
    std::fs::create_dir(folder.path("tmp")).unwrap();
    for signal in ["TERM", "HUP", "INT"] {
        let mut command = Command::new(BINARY);
        command.env("TMPDIR", folder.path("tmp"));
        let mut client = Client::start_with(
            command,
            json!({"initializationOptions": {"ptxas": {"path": ptxas}}}),
        );
        client.open(&ptx);
        let pid = folder.path("stand-in/ptxas.pid");
        let child: u32 = client.until(|_| std::fs::read_to_string(&pid).ok()?.trim().parse().ok());
        std::fs::remove_file(pid).unwrap();
        assert_ne!(std::fs::read_dir(folder.path("tmp")).unwrap().count(), 0);

        let kill = format!("kill -{signal} {}", client.process.id());
        assert_eq!(
            folder
                .run_command(Command::new("sh").args(["-c", &kill]))
                .status,
            0
        );
        client.until(|client| client.process.try_wait().unwrap());
        assert_eq!(
            std::fs::read_dir(folder.path("tmp")).unwrap().count(),
            0,
            "{signal}"
        );
        let is_running = || {
            std::fs::read(format!("/proc/{child}/cmdline")).is_ok_and(|it| it.starts_with(b"sleep"))
        };
        client.until(|_| (!is_running()).then_some(()));
    }
}
