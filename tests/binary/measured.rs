//! An editor on the tour: hints, hovers, lenses, jumps, edits and settings.

use std::process::Command;

use expect_test::expect;
use serde_json::{Value, json};

use crate::client::{BINARY, Client, line_of, lines, opening, position, uri};
use crate::folder::*;

pub fn jump(client: &mut Client, command: &str, argument: Value) -> usize {
    client.command(command, argument).unwrap();
    line_of(&client.take("window/showDocument", |_| true)["selection"]["start"])
}

#[test]
fn each_fault_has_its_hint() {
    let folder = Folder::tour();
    let (mut client, ptx) = folder.open(PTX);
    let hints = client.hints(&ptx, 1, 238);
    expect![[r#"
        [
            "27% · 32-way bank conflict · 411 cy",
            "diverges 12k times",
            "49% · uncoalesced 8× · 1815 cy · DRAM 1.8 MiB",
        ]
    "#]]
    .assert_debug_eq(&[CONFLICT, DIVERGENT, HOTTEST].map(|line| &hints[&line]));
    assert_eq!(hints.get(&56), None, "a cheap, clean line is quiet");
    assert_eq!(
        client.take("ptx-lsp/status", |status| status["state"] != "loading")["state"],
        "exact"
    );
}

#[test]
fn hovers_explain_a_kernel_and_a_line() {
    let folder = Folder::tour();
    let (mut client, ptx) = folder.open(PTX);
    // The mended run in the next folder is found after the first hints.
    client.take("ptx-lsp/status", |status| {
        status["passed_over"] != json!([])
    });
    expect![[r#"
        ```cpp
        smooth(float*, float const*)
        ```

        **To fix**
        - occupancy, measured, saving unknown: Occupancy is 25%, limited by shared memory, so few warps hide each other's waiting. Use at most 32,768 bytes of shared memory for each block, with smaller tiles. That gives 37.5% occupancy.

        **Figures**
        - Resources: 12 registers, 40 KiB shared memory, 0 B stack, no spills
        - Launch: 256 blocks of 256 threads
        - Occupancy: 25% on the simulated GPU (16 of 64 warps, 2 blocks per SM), limited by shared memory
        - For more occupancy: Use at most 32,768 bytes of shared memory for each block, with smaller tiles. That gives 37.5% occupancy.
        - Time: 6,779 cycles in 1 call
        - Memory: DRAM traffic 256 KiB

        **Hottest lines**
        - line 216 `ld.global.f32 %f1, [%rd6];` 65% · 438 cy · DRAM 256 KiB
        - line 224 `ld.shared.f32 %f2, [%r7];` 4% · 30 cy
        - line 228 `ld.shared.f32 %f3, [%r10];` 4% · 28 cy

        **Sources**
        - sim.log (GPGPU-Sim log): registers, shared memory, block size, cycles, occupancy
        - tour.sm_70.ptxas (ptxas log): stack, spills
        - gpgpu_inst_stats.txt (GPGPU-Sim stats): lines
        - the sum of its lines: DRAM traffic

        **Not used**
        - after/sim.log: it is about after/tour.sm_70.ptx
        - `after/tour.sm_70.ptxas`: it is about `after/tour.sm_70.ptx`"#]]
    .assert_eq(&client.hover(&ptx, SMOOTH, 20));
    expect![[r#"
        **27% · 32-way bank conflict · 411 cy**

        **To fix**: Lanes are 128 bytes apart, so they share their banks. Pad each row of the array tile from 32 to 33 elements.

        - Latency: 411 cycles from issue to completion (26,928,768 over 65,536 thread executions).
        - Share: 27% of the kernel's summed latency. Warps overlap, so this is not a share of run time.
        - Shared memory: 65,536 bank passes for 2,048 warp accesses, 32× the fewest possible. Lanes hit different words of one bank: pad each row by an element, or swizzle the index.

        Measured in `gpgpu_inst_stats.txt`.

        ---

        From `tour.cu:20`
        ```cpp
        out[y * n + x] = tile[threadIdx.x][threadIdx.y];
        ```

        ---

        ```ptx
        .reg .f32 %f2
        ```

        Declared on line 24"#]].assert_eq(&client.hover(&ptx, CONFLICT, 15));

    let hint = client.ask(
        "inlayHint",
        &ptx,
        json!({"range": lines(CONFLICT, CONFLICT + 1)}),
    )[0]
    .take();
    assert_has(
        &client.request("inlayHint/resolve", hint).unwrap()["tooltip"],
        "65,536 bank passes",
    );
}

#[test]
fn lenses_and_actions_lead_to_the_hottest_line() {
    let folder = Folder::tour();
    let (mut client, ptx) = folder.open(PTX);
    let lenses = client.ask("codeLens", &ptx, json!({}));
    let titles: Vec<_> = lenses
        .as_array()
        .unwrap()
        .iter()
        .map(|lens| lens["command"]["title"].as_str().unwrap())
        .collect();
    expect![[r#"
        14 registers · 100% occupancy · 7,468 cycles · hottest line: 50 (38%)
        14 registers · 100% occupancy · 8,130 cycles · hottest line: 122 (53%)
        8 registers · 100% occupancy · 10,325 cycles · hottest line: 182 (49%)
        12 registers · 25% occupancy (shared memory) · 6,779 cycles · hottest line: 216 (65%)"#]]
    .assert_eq(&titles.join("\n"));

    let actions = client.ask(
        "codeAction",
        &ptx,
        json!({"range": lines(100, 100), "context": {"diagnostics": []}}),
    );
    let commands = [
        &lenses[2]["command"],
        &actions[0]["command"],
        &actions[1]["command"],
    ];
    let reached =
        commands.map(|command| jump(&mut client, "gotoHottest", command["arguments"][0].clone()));
    assert_eq!(reached, [HOTTEST, HOTTEST, 122]);
}

#[test]
fn jumps_go_by_rank_metric_and_kernel() {
    let folder = Folder::tour();
    let (mut client, ptx) = folder.open(PTX);
    let uri = uri(&ptx);
    assert_eq!(
        jump(&mut client, "gotoHottest", json!({"uri": uri, "rank": 2})),
        HOTTEST + 1
    );
    assert_eq!(
        jump(
            &mut client,
            "gotoHottest",
            json!({"uri": uri, "by": "bank-conflicts"})
        ),
        CONFLICT
    );
    assert_eq!(
        jump(
            &mut client,
            "gotoHottest",
            json!({"uri": uri, "kernel": "smooth"})
        ),
        216
    );
    assert_eq!(
        jump(&mut client, "gotoNextHot", json!({"uri": uri, "line": 1})),
        HOTTEST
    );
    assert_eq!(
        jump(
            &mut client,
            "gotoPreviousHot",
            json!({"uri": uri, "line": HOTTEST + 1})
        ),
        HOTTEST
    );
    client
        .command("gotoHottest", json!({"uri": uri, "rank": 999}))
        .unwrap();
    assert_has(client.message(), "There is no rank 999");
    assert_has(
        client
            .command("gotoHottest", json!({"uri": uri, "kernel": "x9"}))
            .unwrap_err(),
        "no kernel is named x9",
    );

    let hot = client
        .request("ptx-lsp/hotLines", json!({"limit": 1, "by": "divergence"}))
        .unwrap();
    assert_eq!(
        (&hot["lines"][0]["line"], &hot["lines"][0]["uri"]),
        (&json!(DIVERGENT), &json!(uri))
    );
}

#[test]
fn without_line_data_the_jump_is_to_the_slowest_kernel() {
    let (folder, _) = Folder::bare("k.ptx");
    let (mut client, ptx) = folder.open("k.ptx");
    client
        .command("gotoHottest", json!({"uri": uri(&ptx)}))
        .unwrap();
    assert_has(client.message(), "No profile found");
    let made_up = "Time (%),Total Time (ns),Instances,Avg (ns),Name\n\
        75.0,3000,3,1000.0,\"smooth(float *, const float *)\"\n25.0,1000,1,1000.0,\"drift(Particle *, float)\"\n";
    client
        .command(
            "loadProfile",
            json!({"path": folder.write("times.csv", made_up)}),
        )
        .unwrap();
    assert_eq!(
        jump(&mut client, "gotoHottest", json!({"uri": uri(&ptx)})),
        SMOOTH
    );
}

#[test]
fn hints_follow_edits_and_leave_a_rewritten_line() {
    let folder = Folder::tour();
    let (mut client, ptx) = folder.open_with(PTX, json!({"hints": {"predictions": false}}));
    let hint = client.hint(&ptx, CONFLICT);
    client.edit(&ptx, lines(1, 1), "// größer 😀\n\n");
    assert_eq!(client.hint(&ptx, CONFLICT + 2), hint);
    client.edit(
        &ptx,
        lines(CONFLICT + 2, CONFLICT + 3),
        "ld.shared.f32 %f2, [%r20];\n",
    );
    assert_eq!(client.hint(&ptx, CONFLICT + 2), "");
    assert_has(client.hint(&ptx, HOTTEST + 2), "DRAM");
    client.edit(
        &ptx,
        lines(CONFLICT + 2, CONFLICT + 3),
        "  ld.shared.f32 %f2,[%r21]; // undone\n",
    );
    assert_eq!(client.hint(&ptx, CONFLICT + 2), hint);
}

#[test]
fn positions_are_in_the_units_that_the_client_offers() {
    let folder = Folder::tour();
    for (encoding, end) in [("utf-8", 33), ("utf-16", 31)] {
        let capabilities = json!({"general": {"positionEncodings": [encoding]}});
        let mut client =
            Client::start_with(Command::new(BINARY), json!({"capabilities": capabilities}));
        client.send(&opening(
            &folder.path(PTX),
            &tour_file(PTX).replace("[%r21];", "[%r21]; //😀"),
        ));
        let hints = client.ask(
            "inlayHint",
            &folder.path(PTX),
            json!({"range": lines(CONFLICT, CONFLICT + 1)}),
        );
        assert_eq!(hints[0]["position"], position(CONFLICT, end));
    }
}

#[test]
fn settings_apply_at_once_and_a_wrong_one_spoils_only_itself() {
    let folder = Folder::tour();
    let (mut client, ptx) = folder.open(PTX);
    let mut hints_with = |settings: Value| {
        client.notify(
            "workspace/didChangeConfiguration",
            json!({"settings": {"ptx-lsp": settings}}),
        );
        [56, CONFLICT].map(|line| client.hint(&ptx, line))
    };
    assert_eq!(
        hints_with(json!({"hints": {"latency": false}, "ptxas": {"enabled": false}})),
        ["", "32-way bank conflict"]
    );
    let with_mistake = json!({"blockSize": "huge", "hints": {"latency": false, "bankConflicts": false}, "ptxas": {"enabled": false}});
    assert_eq!(hints_with(with_mistake), ["", ""]);
    let only_shares =
        json!({"hints": {"minShare": 0.2, "bankConflicts": false}, "ptxas": {"enabled": false}});
    assert_eq!(hints_with(only_shares), ["", "27% · 411 cy"]);
    assert_has(client.message(), "blockSize: expected 1 to 1024 threads");
}

#[test]
fn bad_requests_name_the_cause_and_lose_nothing() {
    let folder = Folder::tour();
    let (mut client, ptx) = folder.open(PTX);
    client.edit(&ptx, lines(9000, 9001), "x");
    assert_has(
        client.message(),
        "tour.sm_70.ptx was ignored: it starts on line 9000 of",
    );
    for (name, content, cause) in [
        ("empty.txt", &b""[..], "is empty"),
        ("noise.bin", &[0, 159, 146], "none of the formats"),
    ] {
        let error = client
            .command("loadProfile", json!({"path": folder.write(name, content)}))
            .unwrap_err();
        assert!(error.contains(name) && error.contains(cause), "{error}");
    }
    assert_has(
        client
            .command("gotoHottest", json!({"uri": uri(&folder.path("x.ptx"))}))
            .unwrap_err(),
        "x.ptx is not open",
    );
    assert_has(
        client
            .command("gotoHottest", json!({"rank": "first"}))
            .unwrap_err(),
        "invalid type",
    );
    assert_eq!(client.hover(&ptx, 4_000_000_000, 4_000_000_000), "");
    assert_has(client.hint(&ptx, CONFLICT), "32-way");
}

#[test]
fn a_message_that_is_not_utf8_or_not_json_does_not_end_the_session() {
    let folder = Folder::tour();
    let mut client = Client::start(&folder.root, json!({}));
    let ptx = folder.path(PTX);
    let message = opening(&ptx, &format!("// caf\u{7f}\n{}", tour_file(PTX)));
    client.send(
        &message
            .iter()
            .map(|&byte| if byte == 0x7f { 0xe9 } else { byte })
            .collect::<Vec<_>>(),
    );
    client.send(b"Content-Length: 3\r\n\r\n{x}");
    assert_has(client.message(), "A message was ignored");
    assert_has(client.hint(&ptx, CONFLICT + 1), "32-way");
}

#[test]
fn the_exit_status_tells_whether_the_client_asked() {
    let folder = Folder::tour();
    let (mut orderly, _) = folder.open(PTX);
    orderly.request("shutdown", Value::Null).unwrap();
    orderly.notify("exit", Value::Null);
    assert_eq!(
        orderly
            .until(|client| client.process.try_wait().unwrap())
            .code(),
        Some(0)
    );

    let (mut abandoned, _) = folder.open(PTX);
    abandoned.hang_up();
    assert_eq!(
        abandoned
            .until(|client| client.process.try_wait().unwrap())
            .code(),
        Some(1)
    );
}

#[test]
#[cfg(unix)]
fn it_exits_when_its_client_dies_although_the_pipe_stays_open() {
    let mut editor = Command::new("sleep").arg("600").spawn().unwrap();
    let mut client = Client::start_with(Command::new(BINARY), json!({"processId": editor.id()}));
    editor.kill().and_then(|()| editor.wait()).unwrap();
    assert_eq!(
        client
            .until(|client| client.process.try_wait().unwrap())
            .code(),
        Some(1)
    );
}
