//! A long random session on several files, after which each answers as in a fresh server.
//! `SOAK_SEED` picks another.

use std::path::PathBuf;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::client::{Client, lines, opening, position, uri};
use crate::folder::*;
use synthetic::SyntheticReport;

const REPORT: &str = "report/synthetic.ncu-rep";
const STEPS: usize = 10_000;
const FRAGMENTS: [&str; 14] = [
    "\n",
    "{",
    "}",
    "/*",
    "*/",
    ";",
    "\"",
    "é😀",
    "%r1",
    ".entry q() {",
    "L: bra L;\n",
    "ld.",
    ".loc 1 9 9\n",
    "",
];
const METHODS: [&str; 14] = [
    "inlayHint",
    "hover",
    "codeLens",
    "codeAction",
    "definition",
    "declaration",
    "references",
    "documentHighlight",
    "completion",
    "signatureHelp",
    "documentSymbol",
    "foldingRange",
    "semanticTokens/range",
    "prepareCallHierarchy",
];

/// A file that is open, with its text in the editor.
struct Tab {
    path: PathBuf,
    text: String,
}

#[test]
fn ten_thousand_steps_leave_no_trace() {
    let mut random =
        Rng::with_seed(std::env::var("SOAK_SEED").map_or(1, |seed| seed.parse().unwrap()));
    let folder = Folder::tour();
    folder.write(REPORT, SyntheticReport::tour(4).bytes());
    folder.run(&format!("extract {REPORT} -o report"));
    let mut client = Client::start(&folder.root, json!({}));
    let open = |client: &mut Client, path: PathBuf| {
        client.open(&path);
        Tab {
            text: std::fs::read_to_string(&path).unwrap(),
            path,
        }
    };
    let mut tabs = [PTX, MENDED, "before/tour.cu", "report/tour.ptx"]
        .map(|name| open(&mut client, folder.path(name)));
    let mut warm_memory = None;
    for step in 0..STEPS {
        let tab = &mut tabs[random.usize(..4)];
        match random.usize(..1000) {
            ..400 => edit(&mut client, tab, &mut random),
            choice @ 400..960 => {
                let at = boundary(&tab.text, random.usize(..=tab.text.len()));
                let method = METHODS[random.usize(..METHODS.len())];
                let id = client.begin(&format!("textDocument/{method}"), params(tab, at));
                let is_cancelled = choice < 500;
                if is_cancelled {
                    client.notify("$/cancelRequest", json!({"id": id}));
                }
                if let Some(error) = client
                    .finish(id)
                    .err()
                    .filter(|error| !(is_cancelled && error == "Canceled"))
                {
                    panic!("step {step}, {method} at {at}: {error}\n{}", tab.text);
                }
            }
            960..985 => {
                client.close(&tab.path);
                *tab = open(&mut client, tab.path.clone());
            }
            985..990 => client.notify(
                "textDocument/didSave",
                json!({"textDocument": {"uri": uri(&tab.path)}}),
            ),
            990..993 => {
                drop(folder.write(REPORT, SyntheticReport::tour(random.usize(1..9)).bytes()))
            }
            _ => drop(folder.write(
                STATS,
                tour_file(STATS).replace("26928768", &random.u32(..).to_string()),
            )),
        }
        client
            .heard
            .retain(|message| message["method"] == "window/showMessage");
        if step == STEPS / 5 {
            warm_memory = client.memory("VmRSS");
        }
    }
    // A source file shows figures only while it is as it was compiled.
    tabs[2] = open(&mut client, tabs[2].path.clone());
    assert!(!client.hints(&tabs[2].path, 1, 70).is_empty());

    for tab in &tabs {
        let mut fresh = Client::start(&folder.root, json!({}));
        fresh.send(&opening(&tab.path, &tab.text));
        client.until(|client| (answers(client, tab) == answers(&mut fresh, tab)).then_some(()));
    }
    if let Some((warm, now)) = warm_memory.zip(client.memory("VmRSS")) {
        assert!(now < warm + (16 << 20), "from {warm} to {now} bytes");
    }
}

fn edit(client: &mut Client, Tab { path, text }: &mut Tab, random: &mut Rng) {
    let start = boundary(text, random.usize(..=text.len()));
    let end = boundary(text, start + random.usize(..12));
    let inserted = FRAGMENTS[random.usize(..FRAGMENTS.len())];
    client.edit(
        path,
        json!({"start": place(text, start), "end": place(text, end)}),
        inserted,
    );
    text.replace_range(start..end, inserted);
}

fn place(text: &str, offset: usize) -> Value {
    let line_start = text[..offset].rfind('\n').map_or(0, |newline| newline + 1);
    position(
        text[..offset].matches('\n').count() + 1,
        text[line_start..offset].encode_utf16().count(),
    )
}

fn params(Tab { path, text }: &Tab, offset: usize) -> Value {
    let context = json!({"includeDeclaration": true, "triggerKind": 1, "isRetrigger": false, "diagnostics": []});
    json!({"textDocument": {"uri": uri(path)}, "position": place(text, offset), "range": lines(1, 400), "context": context})
}

fn answers(client: &mut Client, tab: &Tab) -> Vec<Result<Value, String>> {
    let text = &tab.text;
    let offsets = (0..text.len())
        .step_by(701)
        .map(|offset| boundary(text, offset));
    let asked = offsets.flat_map(|offset| METHODS.map(|method| (method, offset)));
    asked
        .map(|(method, offset)| {
            client.request(&format!("textDocument/{method}"), params(tab, offset))
        })
        .collect()
}

fn boundary(text: &str, offset: usize) -> usize {
    (0..=offset).rfind(|&at| text.is_char_boundary(at)).unwrap()
}
