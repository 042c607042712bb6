//! A Python file and Triton's cache. The entries are made up, in the form of real ones.

use std::process::Command;

use serde_json::{Value, json};
use synthetic::SPILLS_CUBIN;

use crate::client::{BINARY, Client, uri};
use crate::folder::*;

const MODULE: &str = "import triton\nimport triton.language as tl\n\n@triton.jit\ndef fill(X, n):\n    \
                      i = tl.arange(0, 128)\n    tl.store(X + i * 8, n + 1)\n\nprint(1)\n";
const STORE: usize = 7;

pub struct Project {
    pub code: Folder,
    cache: Folder,
}

impl Project {
    pub fn new() -> Self {
        let project = Self {
            code: Folder::new(),
            cache: Folder::new(),
        };
        set_age(&project.code.write("k.py", MODULE), 100);
        project
    }

    pub fn compile(&self, entry: &str, warps: u32, age: u64) {
        let ptx = format!(
            ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry fill(.param .u64 p0, .param .u32 p1)\n\
             .reqntid {} {{\n.reg .b32 %r<3>;\n.reg .b64 %rd<4>;\n.loc 1 5 0\nld.param.u64 %rd1, [p0];\n\
             .loc 1 6 9\nmov.u32 %r1, %tid.x;\n.loc 1 7 18\nmul.wide.u32 %rd2, %r1, 32;\n\
             .loc 1 7 14\nadd.s64 %rd3, %rd1, %rd2;\n.loc 1 7 25\nld.param.u32 %r2, [p1];\n\
             .loc 1 7 5\nst.global.b32 [%rd3], %r2;\nret;\n}}\n.file 1 \"{}\"\n",
            32 * warps,
            self.code.path("k.py").display()
        );
        set_age(&self.cache.write(&format!("{entry}/fill.ptx"), ptx), age);
        let metadata =
            json!({"name": "fill", "num_warps": warps, "num_stages": 3, "shared": 1024 * warps});
        self.cache
            .write(&format!("{entry}/fill.json"), metadata.to_string());
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(BINARY);
        command
            .arg("--no-ptxas")
            .env("XDG_CACHE_HOME", self.cache.path("own"))
            .env("TRITON_CACHE_DIR", &self.cache.root);
        command
    }

    fn kernels(&self) -> Ran {
        self.code
            .run_command(self.command().args(["kernels", "k.py", "--format", "json"]))
    }

    /// The warps of each configuration, and whether it is marked.
    fn listed(&self) -> Vec<(u64, bool)> {
        let kernels =
            serde_json::from_str::<Value>(&self.kernels().output).unwrap()["kernels"].take();
        kernels
            .as_array()
            .unwrap()
            .iter()
            .map(|it| (it["warps"].as_u64().unwrap(), it["stale"] == true))
            .collect()
    }
}

#[test]
fn configurations_come_newest_first_and_only_for_the_present_text() {
    let project = Project::new();
    assert_has(
        project.kernels().all(),
        "Triton's cache has no kernel of this file",
    );
    project.compile("a", 4, 50);
    project.compile("b", 8, 40);
    project.code.replace("k.py", "print(1)", "print(2)");
    assert_eq!(project.listed(), [(8, true), (4, true)]);
    project.compile("c", 4, 0);
    assert_eq!(project.listed(), [(4, false), (8, true)]);

    project.code.replace("k.py", "i * 8", "i");
    assert_has(
        project.kernels().all(),
        "has fill only as it was before an edit",
    );
}

#[test]
fn the_text_that_an_entry_was_seen_with_is_remembered() {
    let project = Project::new();
    project.compile("a", 4, 50);
    assert_eq!(project.listed(), [(4, false)]);
    project.code.write("k.py", format!("import os\n{MODULE}"));
    assert_eq!(project.listed(), [(4, false)]);
    project.code.replace("k.py", "n + 1", "n - 1");
    assert_has(project.kernels().all(), "only as it was before an edit");
}

#[test]
fn a_kernel_that_has_moved_unseen_keeps_its_hints() {
    for moved in [
        format!("import os\n\n{MODULE}"),
        MODULE.replacen("\n\n", "\n", 1),
    ] {
        let project = Project::new();
        project.compile("a", 4, 50);
        project.code.write("k.py", moved);
        let ran = project
            .code
            .run_command(project.command().args(["annotate", "k.py"]));
        let store = ran.output.lines().find(|line| line.contains("tl.store"));
        assert_has(store.unwrap(), "~uncoalesced 8×");
        assert_has(store.unwrap(), "(may be old)");
    }
}

#[test]
fn an_editor_sees_new_entries_and_tells_which_edits_matter() {
    let project = Project::new();
    let mut client = Client::start_with(
        project.command(),
        json!({"rootUri": uri(&project.code.root)}),
    );
    let module = project.code.path("k.py");
    client.open(&module);
    assert_eq!(client.hint(&module, STORE), "");
    project.compile("a", 4, 0);
    client.until(|client| (client.hint(&module, STORE) == "~uncoalesced 8×").then_some(()));
    assert_has(
        client.ask("codeLens", &module, json!({})),
        "4 warps, 3 stages: fix first: coalescing on line 7 · 4 KiB shared",
    );

    client.save(&module, &MODULE.replace("print(1)", "pass"));
    assert_eq!(client.hint(&module, STORE), "~uncoalesced 8×");
    client.save(&module, &MODULE.replace("i * 8", "i * 1"));
    assert_eq!(client.hint(&module, STORE), "");
}

#[test]
fn may_be_old_clears_when_triton_writes_the_entry_again() {
    let project = Project::new();
    project.compile("a", 4, 50);
    project.code.replace("k.py", "print(1)", "print(2)");
    set_age(&project.code.path("k.py"), 20);
    let mut client = Client::start_with(
        project.command(),
        json!({"rootUri": uri(&project.code.root)}),
    );
    let module = project.code.path("k.py");
    client.open(&module);
    client.until(|client| {
        client
            .hint(&module, STORE)
            .ends_with("(may be old)")
            .then_some(())
    });
    assert_has(client.hover(&module, STORE, 6), "ALWAYS");

    project.compile("a", 4, 0);
    client.until(|client| (client.hint(&module, STORE) == "~uncoalesced 8×").then_some(()));
    assert_eq!(project.listed(), [(4, false)]);
}

#[test]
fn registers_and_spills_come_from_tritons_own_cubin() {
    let project = Project::new();
    project.compile("a", 4, 50);
    project.code.replace("k.py", "def fill", "def crowded");
    set_age(&project.code.path("k.py"), 100);
    for extension in ["ptx", "json"] {
        let entry = project.cache.path(&format!("a/fill.{extension}"));
        let text = std::fs::read_to_string(&entry).unwrap();
        let renamed = text.replace("fill", "crowded").replace("sm_80", "sm_90a");
        project
            .cache
            .write(&format!("b/crowded.{extension}"), renamed);
    }
    project.cache.write("b/crowded.cubin", SPILLS_CUBIN);
    let listed: Value = serde_json::from_str(&project.kernels().output).unwrap();
    let kernel = &listed["kernels"][0];
    assert!(kernel["registers"].as_u64() > Some(0), "{kernel}");
    assert!(kernel["spill_store_bytes"].as_u64() > Some(0), "{kernel}");
}
