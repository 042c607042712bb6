//! Has `ptxas` confirm each entry. Entries of a newer ISA than it knows are passed over.

use std::process::Command;

use super::super::table::TABLE;
use super::super::{Description, Requirement, directives, special_registers};

/// Oldest first, without those that brought no instruction.
const TARGETS: &str = "sm_10 sm_11 sm_12 sm_13 sm_20 sm_30 sm_32 sm_35 sm_50 sm_52 sm_53 sm_60 sm_61 sm_70 sm_72 \
                       sm_75 sm_80 sm_86 sm_89 sm_90 sm_90a sm_100 sm_100a sm_107 sm_107f sm_107a";

const REGISTERS: [(&str, &str); 7] = [
    ("%p", "pred"),
    ("%rs", "b16"),
    ("%r", "b32"),
    ("%rd", "b64"),
    ("%rq", "b128"),
    ("%f", "f32"),
    ("%fd", "f64"),
];

#[test]
#[ignore = "needs ptxas"]
fn instructions_need_what_the_table_says() {
    check(
        TABLE
            .instructions
            .iter()
            .map(|entry| (&entry.description, in_kernel(example(&entry.description)))),
    );
}

#[test]
#[ignore = "needs ptxas"]
fn directives_need_what_the_table_says() {
    let described = directives()
        .map(|entry| &entry.description)
        .filter(|entry| entry.requires.is_some());
    check(described.map(|description| (description, example(description).to_owned())));
}

#[test]
#[ignore = "needs ptxas"]
fn special_registers_need_what_the_table_says() {
    check(
        special_registers()
            .filter(|register| !register.type_name.starts_with(".v4"))
            .map(|register| {
                let destination = match register.type_name {
                    ".pred" => "%p1",
                    ".u64" => "%rd1",
                    _ => "%r1",
                };
                (
                    &register.description,
                    in_kernel(&format!(
                        "mov{} {destination}, {};",
                        register.type_name, register.name
                    )),
                )
            }),
    );
}

/// Each module must assemble with its least version and target and with the newest version, and
/// with neither lower.
fn check<'a>(entries: impl Iterator<Item = (&'a Description, String)>) {
    let listed = Command::new("ptxas")
        .arg("--list-version")
        .output()
        .expect("ptxas should be on PATH")
        .stdout;
    let listed = String::from_utf8(listed).unwrap();
    // ptxas takes 5.1 for 6.0, but no ISA 5.1 was released.
    let versions: Vec<_> = listed
        .split_whitespace()
        .filter(|version| *version != "5.1")
        .collect();
    let targets: Vec<_> = TARGETS.split(' ').collect();
    let mut checked = 0;
    let mut faults = Vec::new();
    for (description, module) in entries {
        let Requirement { version, target } = description.requires.unwrap();
        let Some(age) = versions.iter().position(|known| *known == version) else {
            assert!(
                version > versions[versions.len() - 1],
                "there is no ISA {version}"
            );
            continue;
        };
        let today = if rank(target) < rank("sm_60") {
            "sm_60"
        } else {
            target
        };
        let older_version = age
            .checked_sub(1)
            .map(|older| (versions[older], target, false));
        let older_target = rank(target)
            .checked_sub(1)
            .map(|older| (version, targets[older], false));
        let valid = [
            (version, target, true),
            (versions[versions.len() - 1], today, true),
        ];
        for (version, target, valid) in valid.into_iter().chain(older_version).chain(older_target) {
            match assemble(version, target, &module) {
                Ok(()) if !valid => faults.push(format!(
                    "{module}\nalso assembles with {version} and {target}"
                )),
                Err(error) if valid => faults.push(format!(
                    "{module}\nfails with {version} and {target}: {error}"
                )),
                _ => {}
            }
        }
        checked += 1;
    }
    assert!(checked > 0 && faults.is_empty(), "{}", faults.join("\n\n"));
}

fn assemble(version: &str, target: &str, module: &str) -> Result<(), String> {
    // sm_32 ranks below sm_35 but came later, with ISA 4.0.
    let target = if target == "sm_32" && version < "4.0" {
        "sm_35"
    } else {
        target
    };
    let machine = if rank(target) < rank("sm_75") {
        "sm_75"
    } else {
        target
    };
    let text = format!(
        ".version {version}\n.target {target}\n{}\n",
        as_written_in(version, module)
    );
    let folder = tempfile::tempdir().unwrap();
    let mut ptxas = Command::new("ptxas");
    let output = ptxas
        .args(["-arch", machine, "--input-as-string", &text])
        .current_dir(&folder)
        .output()
        .unwrap();
    if output.status.success() {
        Ok(())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).into_owned())
    }
}

/// The examples are spelt as today's ISA requires, which the oldest versions do not allow.
fn as_written_in(version: &str, module: &str) -> String {
    let respellings = [
        ("1.4", ".approx.f32", ".f32"),
        ("1.4", ".full.f32", ".f32"),
        (
            "1.5",
            ".global .texref photo;\n.entry",
            ".tex .u32 photo;\n.entry",
        ),
        ("2.0", "mad.rn.f32", "mad.f32"),
        ("6.3", ".aligned.row.", ".row."),
    ];
    let needed = respellings.iter().filter(|(since, ..)| version < *since);
    needed.fold(module.to_owned(), |module, (_, new, old)| {
        module.replace(new, old)
    })
}

/// Declares only what the statements use, lest a declaration be what an old version rejects.
fn in_kernel(statements: &str) -> String {
    let if_used = |name, declaration| {
        if statements.contains(name) {
            declaration
        } else {
            ""
        }
    };
    let symbols = [
        if_used("helper", ".func helper { ret; }\n"),
        if_used("photo", ".global .texref photo;\n"),
        if_used("canvas", ".global .surfref canvas;\n"),
        if_used(
            "trace.mark",
            ".metadata_section { .metadata_domain 1 .metadata 1 { \"start\", .b32 0 } }\n",
        ),
    ];
    let tuning = if_used("%percta", ".minperctamemory 1024");
    let used = REGISTERS
        .iter()
        .filter(|(prefix, _)| (0..10).any(|n| statements.contains(&format!("{prefix}{n}"))));
    let registers: Vec<_> = used
        .map(|(prefix, type_name)| format!(".reg .{type_name} {prefix}<32>;"))
        .collect();
    format!(
        "{}.entry kernel {tuning} {{ {}\n{statements}\ndone: exit; }}",
        symbols.concat(),
        registers.join(" ")
    )
}

fn example(description: &Description) -> &str {
    description.example.as_deref().unwrap()
}

fn rank(target: &str) -> usize {
    TARGETS
        .split(' ')
        .position(|known| known == target)
        .unwrap()
}
