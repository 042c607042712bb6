//! `--format sarif`. `tests/agents` holds it against the schema.

use serde_json::{Value, json};

use crate::folder::*;

fn run_of(folder: &Folder, arguments: &str) -> (Value, i32) {
    let ran = folder.run(&format!("{arguments} --format sarif"));
    let mut log: Value = serde_json::from_str(&ran.output).unwrap();
    (log["runs"][0].take(), ran.status)
}

#[test]
fn advice_stands_on_its_source_line() {
    let (run, status) = run_of(&Folder::tour(), &format!("advise {PTX} --kernel transpose"));
    let first = &run["results"][0];
    assert_eq!((&first["ruleId"], status), (&json!("bank-conflicts"), 0));
    let place = &first["locations"][0]["physicalLocation"];
    assert_eq!(place["artifactLocation"]["uri"], "before/tour.cu");
    assert_eq!(place["region"]["startLine"], 20);
    assert_eq!(run["tool"]["driver"]["rules"][0]["id"], "bank-conflicts");
}

#[test]
fn a_file_that_cannot_be_read_fails_the_run_and_hides_no_other() {
    let folder = Folder::new();
    folder.write(
        "é#1.ptx",
        ".version 8.0\n.target sm_80\n.entry k() {\n  bra gone;\n}",
    );
    let (run, status) = run_of(&folder, "check é#1.ptx missing.ptx");
    let place = &run["results"][0]["locations"][0]["physicalLocation"];
    assert_eq!(place["artifactLocation"]["uri"], "%C3%A9%231.ptx");
    assert_eq!(place["region"], json!({"startLine": 4, "startColumn": 7}));
    for (run, status) in [(run, status), run_of(&folder, "advise missing.ptx")] {
        let invocation = &run["invocations"][0];
        assert_eq!(
            (&invocation["executionSuccessful"], status),
            (&json!(false), 2)
        );
        assert_has(&invocation["toolExecutionNotifications"], "missing.ptx");
    }
}
