//! The tools for coding agents.

use std::os::unix::fs::symlink;
use std::time::Duration;

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::building::{calls, project};
use crate::folder::*;

const NAIVE: &str = include_str!("../agents/naive.cu");
const TILED: &str = include_str!("../agents/tiled.cu");

#[test]
fn advice_leads_with_the_time_and_names_the_line_as_the_command_line_does() {
    let folder = Folder::tour();
    let mut agent = Agent::start(&folder, &["--no-ptxas"]);
    let (text, data) = agent.call("advise", json!({"file": "before/tour.cu"}));
    assert_has(text.lines().next().unwrap(), "cycles, measured.");
    assert_has(&text, "bank-conflicts at before/tour.cu:20 in transpose");
    let printed = folder.json("advise before/tour.cu");
    for field in ["kind", "saving", "line", "message", "cure"] {
        assert_eq!(data["advice"][0][field], printed["advice"][0][field]);
    }

    let (text, _) = agent.call("diff", json!({"before": PTX, "after": MENDED}));
    assert_has(text, "transpose: faster (measured).");
    let (text, _) = agent.call("annotate", json!({"file": PTX}));
    assert_has(text, &format!("{PTX}:{CONFLICT}: "));
    let (_, data) = agent.call("kernels", json!({"file": PTX, "kernel": "transpose"}));
    assert_eq!(data["kernels"].as_array().unwrap().len(), 1);
}

#[test]
fn an_answer_is_short_unless_more_is_asked_for() {
    let mut agent = Agent::start(&Folder::new(), &["--no-ptxas"]);
    let name = "a".repeat(300);
    let body: String = (0..40)
        .map(|n| format!(".entry k{n}() {{ bra {name}; }}\n"))
        .collect();
    let text = format!(".version 8.0\n.target sm_80\n{body}");
    let (short, data) = agent.call("check", json!({"text": text}));
    assert!(short.chars().count() < 4000);
    assert_has(&short, "\nkernel.ptx:3: error");
    let shown = data["diagnostics"].as_array().unwrap().len();
    assert_eq!(
        (&data["errors"], &data["more"]),
        (&json!(40), &json!(40 - shown))
    );
    assert_has(short, &format!("{} more not shown", 40 - shown));
    let (long, _) = agent.call("check", json!({"text": text, "limit": 40}));
    assert_has(long, "\nkernel.ptx:42: error");
}

#[test]
fn bad_input_says_what_to_send_and_the_server_stays_up() {
    let folder = Folder::tour();
    let mut agent = Agent::start(&folder, &["--no-ptxas"]);
    agent.send_line("{not JSON");
    for (tool, arguments, said) in [
        ("advise", json!({}), "send a path as file"),
        ("advise", json!({"path": PTX}), "takes no \"path\", only"),
        ("advise", json!({"file": 3}), "file: invalid type"),
        (
            "advise",
            json!({"file": PTX, "block_size": "wide"}),
            "block_size cannot be",
        ),
        (
            "advise",
            json!({"file": PTX, "kernel": "none"}),
            "transpose",
        ),
        ("advise", json!({"text": NAIVE}), "mcp --build"),
        ("advise", json!({"text": "def k(): pass"}), "run that"),
        ("advise", json!({"file": PTX, "build": true}), "mcp --build"),
        ("fix", json!({"file": "before/tour.cu"}), "mcp --build"),
        (
            "fix",
            json!({"file": "before/tour.cu", "apply": true}),
            "takes no",
        ),
        ("diff", json!({"before": PTX}), "after_text"),
    ] {
        assert_has(agent.refusal(tool, arguments), said);
    }
    agent.call("advise", json!({"file": PTX, "block_size": 256}));
}

#[test]
fn nothing_outside_its_folders_is_read() {
    let outside = Folder::tour();
    let folder = Folder::new();
    symlink(outside.path(PTX), folder.path("link.ptx")).unwrap();
    symlink(outside.path("before"), folder.path("linked")).unwrap();
    let source = outside.path("before/tour.cu");
    folder.write(
        "k.ptx",
        tour_file(PTX).replace("\"/src/tour.cu\"", &format!("\"{}\"", source.display())),
    );
    assert_has(folder.run("advise k.ptx").output, "tile[threadIdx.x]");

    let mut agent = Agent::start(&folder, &["--no-ptxas"]);
    let name = outside.root.file_name().unwrap().display();
    for arguments in [
        json!({"file": outside.path(PTX)}),
        json!({"file": outside.path("missing.ptx")}),
        json!({"file": format!("../{name}/{PTX}")}),
        json!({"file": "link.ptx"}),
        json!({"file": "linked/tour.cu"}),
        json!({"file": "k.ptx", "profile": outside.path(STATS)}),
    ] {
        assert_has(agent.refusal("advise", arguments), "is outside the folders");
    }
    agent.refusal("advise", json!({"file": "k.ptx", "profile": "*/*.txt"}));
    let (text, _) = agent.call("advise", json!({"file": "k.ptx"}));
    assert!(
        !text.contains("tile[threadIdx.x]") && !text.contains(", measured"),
        "{text}"
    );

    let flags = ["--no-ptxas", "--folder", outside.root.to_str().unwrap()];
    let (text, _) = Agent::start(&folder, &flags).call("advise", json!({"file": "k.ptx"}));
    assert_has(text, "tile[threadIdx.x]");
}

#[test]
fn a_file_is_compiled_once_for_each_change_and_a_text_leaves_it_as_it_is() {
    let folder = project();
    let file = json!({"file": "src/tour.cu"});
    Agent::start(&folder, &[]).refusal("advise", file.clone());
    assert_eq!(calls(&folder).len(), 0);

    let mut agent = Agent::start(&folder, &["--build"]);
    for tool in ["advise", "advise", "kernels", "check"] {
        agent.call(tool, file.clone());
    }
    assert_eq!(calls(&folder).len(), 1);
    let variant = json!({"before": "src/tour.cu", "after_text": tour_file("after/tour.cu")});
    for _ in 0..2 {
        assert_has(
            agent.call("diff", variant.clone()).0,
            "gone: ~32-way bank conflict",
        );
    }
    assert_eq!(calls(&folder).len(), 2);
    assert_has(&calls(&folder)[1], "-DFROM_FILE");

    let outside = Folder::new();
    let header = outside.write("a.h", "");
    let text = format!("#include \"{}\"\n{NAIVE}", header.display());
    assert_has(agent.refusal("advise", json!({"text": text})), "is outside");
    let flagged = json!({"text": NAIVE, "build_flag": ["-ccbin=tools/nvcc"]});
    assert_has(agent.refusal("advise", flagged), "build_flag cannot be");
    assert_eq!(calls(&folder).len(), 2);

    folder.replace("src/tour.cu", "[TILE][TILE]", "[TILE][TILE + 1]");
    assert!(!agent.call("advise", file).0.contains("bank-conflicts"));
    assert_eq!(calls(&folder).len(), 3);
}

#[test]
fn a_call_reports_progress_and_cancelling_it_stops_the_compiler() {
    let folder = project();
    folder.replace(
        "src/tour.cu",
        "constexpr int TILE",
        "#hang\nconstexpr int TILE",
    );
    let mut agent = Agent::start(&folder, &["--build"]);
    let call = json!({
        "name": "advise", "arguments": {"file": "src/tour.cu"}, "_meta": {"progressToken": 7},
    });
    let id = agent.request("tools/call", call);
    let progress = agent.next(|it| {
        it["method"] == "notifications/progress" && it["params"]["message"] != "working"
    });
    assert_eq!(progress["params"]["message"], "compiling tour.cu");
    let compiler = until(|| {
        let written = std::fs::read_to_string(folder.path("tools/hanging")).ok()?;
        rustix::process::Pid::from_raw(written.trim().parse().ok()?)
    });
    agent.notify("notifications/cancelled", json!({"requestId": id}));
    until(|| rustix::process::test_kill_process(compiler).err());

    folder.replace("src/tour.cu", "#hang\n", "");
    agent.call("advise", json!({"file": "src/tour.cu"}));
}

fn until<T>(look: impl Fn() -> Option<T>) -> T {
    for _ in 0..6000 {
        if let Some(found) = look() {
            return found;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    panic!("it did not happen");
}

#[test]
#[ignore = "needs nvcc"]
fn a_naive_kernel_is_tuned_and_wrong_variants_are_caught() {
    let folder = Folder::new();
    folder.write("gemm.cu", NAIVE);
    let mut agent = Agent::start(&folder, &["--build"]);
    let (text, data) = agent.call("advise", json!({"file": "gemm.cu", "gpu": "a100"}));
    assert_has(text.lines().next().unwrap(), "on A100");
    assert_eq!(data["kernels"][0]["basis"], "predicted");
    assert_has(text.lines().nth(1).unwrap(), "at gemm.cu:9 ");

    let mut tried = |text: &str| -> Value {
        let arguments = json!({"before": "gemm.cu", "after_text": text, "gpu": "a100"});
        agent.call("diff", arguments).1["kernels"][0].take()
    };
    let unchanged = tried(NAIVE);
    assert_has(&unchanged["values"]["detail"], "the same instructions");
    let tiled = tried(TILED);
    assert_eq!(tiled["verdict"], "faster", "{tiled}");
    assert_eq!(tiled["values"]["verdict"], "same", "{tiled}");
    assert_eq!(
        (&tiled["new_bugs"], &tiled["unchecked"]),
        (&json!([]), &json!([]))
    );
    let racy = tried(&TILED.replacen("__syncthreads();", "", 1));
    assert_eq!(racy["new_bugs"][0]["code"], "race", "{racy}");
    let wrong = tried(&TILED.replace("b[k][x]", "b[x][k]"));
    assert_eq!(wrong["values"]["verdict"], "different", "{wrong}");

    folder.write("tour.cu", tour_file("before/tour.cu"));
    let (text, _) = agent.call("fix", json!({"file": "tour.cu", "kernel": "transpose"}));
    assert_has(text, "--- a/tour.cu");
    let read = |name| std::fs::read_to_string(folder.path(name)).unwrap();
    assert_eq!(read("gemm.cu"), NAIVE);
    assert_eq!(read("tour.cu"), tour_file("before/tour.cu"));
    assert_eq!(folder.root.read_dir().unwrap().count(), 2);
}

#[test]
#[ignore = "needs nvcc"]
fn a_header_is_watched_and_one_outside_the_folders_is_not_told_of() {
    let folder = Folder::new();
    folder.write("size.h", "#define SIZE 8");
    let kernel = "__global__ void k(int* p) { __shared__ int s[SIZE]; s[*p] = 1; *p = s[p[1]]; }";
    folder.write("k.cu", format!("#include \"size.h\"\n{kernel}"));
    let mut agent = Agent::start(&folder, &["--build"]);
    let mut shared =
        || agent.call("kernels", json!({"file": "k.cu"})).1["kernels"][0]["shared_bytes"].take();
    assert_eq!(shared(), 32);
    folder.write("size.h", "#define SIZE 16");
    assert_eq!(shared(), 64);

    let outside = Folder::new();
    for content in ["#define SIZE 8", "hidden words", "#error hidden words"] {
        let header = outside.write("other.h", content);
        folder.write("size.h", format!("#include \"{}\"", header.display()));
        let text = agent.refusal("kernels", json!({"file": "k.cu"}));
        assert!(
            text.contains("is outside") && !text.contains("hidden"),
            "{text}"
        );
    }
}
