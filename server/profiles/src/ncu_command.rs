//! The one ncu command line: `ptx-lsp profile` runs it, and every note on a report that lacks
//! something suggests it.

use std::sync::LazyLock;

use regex::Regex;

/// ncu replays each launch some forty times. With no filter, the first launches are often a
/// library's.
const LAUNCHES_OF_ONE_KERNEL: u32 = 5;
const LAUNCHES_OF_ALL: u32 = 20;
/// Each is one more `.*` for ncu's matcher to try.
const MAX_TEMPLATE_WORDS: usize = 6;

#[derive(Debug, Clone, Default)]
pub struct NcuOptions {
    /// A symbol, a name as any tool prints it, or a part of a name.
    pub kernel: Option<String>,
    /// Whether `kernel` is a whole name.
    pub is_exact: bool,
    pub launch_count: Option<u32>,
    pub launch_skip: Option<u32>,
}

impl NcuOptions {
    /// All that stands between `ncu` and the report's name.
    pub fn arguments(&self) -> Vec<String> {
        let usual = if self.kernel.is_some() {
            LAUNCHES_OF_ONE_KERNEL
        } else {
            LAUNCHES_OF_ALL
        };
        let count = self.launch_count.unwrap_or(usual).to_string();
        // Child processes are the default only from Nsight Compute 2023.3.
        let always = [
            "--set",
            "full",
            "--import-source",
            "yes",
            "--target-processes",
            "all",
            "--launch-count",
            &count,
        ];
        let mut arguments = Vec::from(always.map(String::from));
        if let Some(skipped) = self.launch_skip {
            arguments.extend(["--launch-skip".into(), skipped.to_string()]);
        }
        if let Some(kernel) = &self.kernel {
            let (base, pattern) = filter(kernel.trim(), self.is_exact);
            arguments.extend(
                base.into_iter()
                    .flat_map(|base| ["--kernel-name-base".into(), base.into()]),
            );
            arguments.extend(["--kernel-name".into(), format!("regex:{pattern}")]);
        }
        arguments
    }

    /// For a note. `more` are further options, each with a space before it.
    pub fn suggestion(&self, more: &str) -> String {
        format!(
            "ncu {}{more} -o REPORT PROGRAM",
            shell_words(self.arguments())
        )
    }
}

/// As a POSIX shell would take them. For people to copy: the product itself never uses a shell.
pub fn shell_words(words: impl IntoIterator<Item: AsRef<str>>) -> String {
    let quoted = |word: &str| shlex::try_quote(word).unwrap_or_default().into_owned();
    words
        .into_iter()
        .map(|word| quoted(word.as_ref()))
        .collect::<Vec<_>>()
        .join(" ")
}

/// A demangled name without its result, namespaces and arguments, and what follows that in it.
pub fn function_name(printed: &str) -> (&str, &str) {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        let namespace =
            r"(?:\w+|\(anonymous namespace\)|`anonymous namespace'|\{anonymous\}|<unnamed>)::";
        Regex::new(&format!(
            r"^(?:void |std::enable_if<.*?>::type )?(?:{namespace})*([^<(]*)"
        ))
        .unwrap()
    });
    let name = NAME
        .captures(printed)
        .and_then(|found| found.get(1))
        .map_or(0..printed.len(), |name| name.range());
    let rest = &printed[name.end..];
    let name = &printed[name];
    // A table may have cut it.
    let whole = name.trim_end_matches("...").trim_end_matches('…');
    (
        whole.trim_end(),
        if whole.len() < name.len() {
            "…"
        } else {
            rest
        },
    )
}

/// Whether it is a name as the linker has it, from which ncu may derive another function name than
/// we would.
fn is_symbol(name: &str) -> bool {
    static SYMBOL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:_Z|_R[A-Z]|__nv_static_|__omp_offloading_|\w*\$|\w+__Z[0-9NL])[\w$.]*…?$")
            .unwrap()
    });
    SYMBOL.is_match(name)
}

/// Which of a kernel's names ncu is to look at, if not the function's alone, and the pattern for
/// it.
fn filter(kernel: &str, is_exact: bool) -> (Option<&'static str>, String) {
    let pattern = |name: &str, is_whole: bool| {
        if is_whole {
            format!("^{}$", regex::escape(name))
        } else {
            regex::escape(name)
        }
    };
    let (name, rest) = function_name(kernel);
    let is_whole = is_exact && rest != "…";
    match rest.strip_prefix('<') {
        _ if name.is_empty() => (Some("demangled"), regex::escape(kernel)),
        _ if is_symbol(kernel) => (Some("mangled"), pattern(name, is_whole)),
        Some(arguments) => (
            Some("demangled"),
            format!("{}<{}", regex::escape(name), template_pattern(arguments)),
        ),
        None => (None, pattern(name, is_whole)),
    }
}

/// Tools spell template arguments differently, as in `4u` and `(unsigned int)4`. Only names and
/// numbers are kept.
fn template_pattern(arguments: &str) -> String {
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\([^()]*\)|(?:\w+::)*(?:(?<number>[0-9]+)\w*|(?<name>\w+))").unwrap()
    });
    const SPELT_OTHERWISE: [&str; 10] = [
        "true", "false", "const", "void", "unsigned", "lambda", "operator", "unnamed", "instance",
        "__int64",
    ];
    let mut depth = 1_usize;
    let closes = |character| {
        depth = depth + usize::from(character == '<') - usize::from(character == '>');
        depth == 0
    };
    // A table cuts a name anywhere, and a lambda's spelling differs from its brace on.
    let list = &arguments[..arguments
        .find(closes)
        .unwrap_or_else(|| arguments.rfind([',', '<']).unwrap_or(0))];
    let list = list.split(['{', '[']).next().unwrap_or(list);
    let word = |found: regex::Captures| match (found.name("number"), found.name("name")) {
        (Some(number), _) => Some(format!(r".*\b{}\b", number.as_str())),
        (_, Some(name))
            if list[name.end()..].starts_with("::") || SPELT_OTHERWISE.contains(&name.as_str()) =>
        {
            None
        }
        (_, name) => Some(format!(".*{}", name?.as_str())),
    };
    WORD.captures_iter(list)
        .filter_map(word)
        .take(MAX_TEMPLATE_WORDS)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn launches_are_always_bounded_and_a_name_stays_text() {
        let all = NcuOptions::default().suggestion("");
        assert_eq!(
            all,
            "ncu --set full --import-source yes --target-processes all --launch-count 20 -o REPORT PROGRAM"
        );
        let one = NcuOptions {
            kernel: Some("a.b$(id)".into()),
            launch_skip: Some(7),
            ..NcuOptions::default()
        };
        assert_eq!(
            one.arguments()[7..],
            ["5", "--launch-skip", "7", "--kernel-name", r"regex:a\.b\$"]
        );
    }

    #[test]
    fn each_spelling_of_a_name_gets_its_filter() {
        assert_eq!(filter("softmax", false), (None, "softmax".into()));
        assert_eq!(filter("fused_add_1", true), (None, "^fused_add_1$".into()));
        assert_eq!(
            filter("void ns::(anonymous namespace)::blur(float*)", true),
            (None, "^blur$".into())
        );
        assert_eq!(filter("a_long_na...", true), (None, "a_long_na".into()));
        assert_eq!(
            filter("_Z4blurPf", true),
            (Some("mangled"), "^_Z4blurPf$".into())
        );
        for symbol in [
            "__nv_static_22__2ff76dbb_4_s_cu__Z1fv__Z1kPf",
            "_RNvCs1234_7kernels4blur",
        ] {
            assert_eq!(
                filter(symbol, true),
                (Some("mangled"), format!("^{symbol}$"))
            );
        }
    }

    #[test]
    fn a_template_matches_as_ncu_spells_it_and_no_other_instance() {
        let matches =
            |given: &str, seen: &str| Regex::new(&filter(given, true).1).unwrap().is_match(seen);
        let given = "void ns::tile<64u, ns::(anonymous namespace)::Add<float>, true>(float*)";
        assert!(matches(
            given,
            "void ns::tile<(unsigned int)64, ns::<unnamed>::Add<float>, (bool)1>(T2 *)"
        ));
        assert!(matches(given, "void tile<64, Add<float>, 1>(T2 *)"));
        assert!(!matches(given, "void tile<640, Add<float>, 1>(T2 *)"));
        assert!(!matches(given, "void tile<64, Mul<float>, 1>(T2 *)"));
        assert!(matches(
            "void ns::tile<64, ns::Ad...",
            "void tile<(int)64, Add<float>>()"
        ));
    }
}
