//! The requests and commands behind the editor clients' pages, marks and prompts.

use serde_json::json;

use crate::client::{Client, uri};
use crate::folder::*;
use synthetic::SyntheticReport;

#[test]
fn source_and_ptx_match_both_ways_while_the_source_is_as_compiled() {
    let folder = Folder::tour();
    let (mut client, ptx) = folder.open_with(PTX, json!({"discovery": false}));
    let [source, other_version] = ["before/tour.cu", "after/tour.cu"].map(|name| folder.path(name));
    client.open(&source);
    client.open(&other_version);

    let place = client
        .request(
            "ptx-lsp/counterpart",
            json!({"uri": uri(&ptx), "line": HOTTEST}),
        )
        .unwrap();
    assert_eq!(place, json!({"uri": uri(&source), "line": 39}));
    let place = client.request("ptx-lsp/counterpart", place).unwrap();
    assert_eq!(place, json!({"uri": uri(&ptx), "line": 180}));

    let mut matching = |from| {
        let params = json!({"uri": uri(from), "line": 39, "other": uri(&ptx)});
        client.request("ptx-lsp/matchingLines", params).unwrap()["other"].clone()
    };
    assert_eq!(
        [matching(&source), matching(&other_version)],
        [json!([180, 181, 182, 183, 184, 185]), json!([])]
    );
}

#[test]
fn a_block_size_holds_for_one_kernel_and_outlasts_new_settings() {
    let folder = Folder::tour();
    let (mut client, ptx) = folder.open(PTX);
    let mut set = |size| {
        client.command(
            "setBlockSize",
            json!({"uri": uri(&ptx), "kernel": "drift", "size": size}),
        )
    };
    assert_has(set("64x64").unwrap_err(), "1 to 1024 threads");
    assert_has(set("1x1x128").unwrap_err(), "at most 64");
    set("32").unwrap();
    let settings = json!({"hints": {"dram": false}, "ptxas": {"enabled": false}});
    client.notify(
        "workspace/didChangeConfiguration",
        json!({"settings": settings}),
    );

    let kernels = client
        .request("ptx-lsp/kernels", json!({"uri": uri(&ptx)}))
        .unwrap();
    let sizes: Vec<_> = kernels["kernels"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["block_size"].clone())
        .collect();
    assert_eq!(sizes, [32, 256, 1024, 256]);
    let status = client.take("ptx-lsp/status", |status| status["modes"][0].is_object());
    assert_eq!(status["modes"][0]["label"], "block 32 for drift");
}

#[test]
fn the_advice_says_what_limits_a_simulated_kernel() {
    let folder = Folder::tour();
    let (mut client, ptx) = folder.open(PTX);
    let advice = client
        .request("ptx-lsp/advice", json!({"uri": uri(&ptx)}))
        .unwrap();
    assert_has(&advice["kernels"][0]["limit"], "global memory");
}

#[test]
fn a_reports_page_leads_to_the_ptx_of_its_advice() {
    let folder = Folder::new();
    folder.write("synthetic.ncu-rep", SyntheticReport::tour(4).bytes());
    let mut client = Client::start(&folder.root, json!({}));
    let page = client
        .request("ptx-lsp/report", json!({"path": "synthetic.ncu-rep"}))
        .unwrap();
    assert_has(&page["summary"], "4 kernels · 4 launches");
    let conflict = page["advice"]
        .as_array()
        .unwrap()
        .iter()
        .find(|item| item["kind"] == "bank-conflicts")
        .unwrap();
    assert_eq!(conflict["places"]["ptx"]["line"], CONFLICT);
    assert_has(
        client
            .request("ptx-lsp/report", json!({"path": "absent.ncu-rep"}))
            .unwrap_err(),
        "absent.ncu-rep",
    );
}
