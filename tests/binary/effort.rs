//! Work that is left out, or put in order, where there is much of it. The inputs are made up.

use std::io::Write;

use flate2::write::GzEncoder;

use crate::folder::*;
use crate::traces::trace;

#[test]
fn of_a_library_only_the_code_that_is_needed_is_read() {
    let folder = Folder::new();
    for name in ["old.fatbin", "new.fatbin"] {
        folder.write(name, synthetic::library(1, &[80, 86], 5 << 20));
    }
    let judged = |options: &str| {
        let kernels = folder.json(&format!("kernels new.fatbin{options}"))["kernels"].take();
        let kernels = kernels.as_array().unwrap().iter();
        let own = kernels.filter(|it| it["name"] == synthetic::TRANSPOSE);
        let own = own.map(|it| format!("{} {}", it["arch"], it["accesses"].is_u64()));
        own.collect::<Vec<_>>().join(", ")
    };
    assert_eq!(judged(""), r#""sm_80" false, "sm_86" true"#);
    assert_eq!(judged(" --arch sm_80"), r#""sm_80" true"#);
    assert_has(
        folder.run("advise new.fatbin").notes,
        "only its code for sm_86",
    );

    let gated = |gate| folder.run(&format!("diff old.fatbin new.fatbin --fail-on {gate}"));
    let notes = gated("registers").notes;
    assert_has(&notes, "only the resources of its kernels are read");
    assert_has(&notes, "registers passed for 8 kernels");
    assert!(!gated("bank-conflicts").notes.contains("It is large"));
}

#[test]
fn a_command_waits_for_long_traces_only_if_they_name_its_kernels() {
    let (folder, _) = Folder::bare("k.ptx");
    for (name, kernel) in [("own", "smooth(float*, float const*)"), ("other", "fill")] {
        // A packed trace counts as sixteen times its size.
        let mut packer = GzEncoder::new(Vec::new(), flate2::Compression::none());
        packer
            .write_all(trace(&[(kernel, 7)], 0).as_bytes())
            .unwrap();
        packer.write_all(&vec![b' '; 9 << 20]).unwrap();
        folder.write(&format!("{name}.json.gz"), packer.finish().unwrap());
    }
    let ran = folder.run("kernels k.ptx");
    assert_has(ran.output, "7 µs");
    assert_has(ran.notes, "1 long trace went unread");

    std::fs::remove_file(folder.path("own.json.gz")).unwrap();
    assert!(!folder.run("kernels k.ptx").notes.contains("unread"));
}

#[test]
#[cfg(unix)]
fn a_saved_header_has_each_includer_compiled_once_and_the_one_in_view_first() {
    use serde_json::json;

    use crate::client::{Client, uri};

    const FILES: usize = 24;
    let folder = Folder::new();
    let header = folder.write("common.h", "#define SIDE 8\n");
    folder.script(
        "nvcc",
        r#"for argument; do case $argument in *.cu) source=$argument ;; esac; output=$argument; done
           echo .version 8.0 > "$output"; basename "$source" >> calls.o"#,
    );
    let settings = json!({"build": {"enabled": true, "nvcc": folder.path("nvcc")}});
    let mut client = Client::start(&folder.root, settings);
    let text = "#include \"common.h\"\n__global__ void k() {}\n";
    let names: Vec<_> = (0..FILES).map(|it| format!("{it:02}.cu")).collect();
    let paths: Vec<_> = names.iter().map(|it| folder.write(it, text)).collect();
    let calls = |client: &mut Client| {
        let calls = client.until(|_| {
            let calls = std::fs::read_to_string(folder.path("calls.o")).ok()?;
            (calls.lines().count() >= FILES).then_some(calls)
        });
        std::fs::remove_file(folder.path("calls.o")).unwrap();
        calls.lines().map(String::from).collect::<Vec<_>>()
    };
    for path in &paths {
        client.open(path);
    }
    calls(&mut client);

    client.hints(&paths[9], 1, 2);
    folder.write("common.h", "#define SIDE 32\n");
    let saved = json!({"textDocument": {"uri": uri(&header)}});
    client.notify("textDocument/didSave", saved);
    let mut compiled = calls(&mut client);
    assert_eq!(compiled[0], names[9]);
    compiled.sort();
    assert_eq!(compiled, names);
}
