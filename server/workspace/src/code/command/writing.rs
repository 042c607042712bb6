//! The options that would leave files in the project.

/// The options with which gcc, clang or MSVC write a file, whether as the compiler or as nvcc's
/// preprocessor.
const WRITING_WITH_VALUE: &[&str] = &[
    "-o",
    "-MF",
    "-MT",
    "-MQ",
    "-MJ",
    "-aux-info",
    "-dependency-file",
    "--serialize-diagnostics",
    "/sourceDependencies",
];
const WRITING: &[&str] = &[
    "-M",
    "-MM",
    "-MD",
    "-MMD",
    "-MP",
    "-MG",
    "--coverage",
    "-ftest-coverage",
    "-fstack-usage",
];
const WRITING_STARTS: &[&str] = &[
    "-MF",
    "-MT",
    "-MQ",
    "-MJ",
    "--write-dependencies",
    "--write-user-dependencies",
    "-save-temps",
    "--save-temps",
    "-fdump-",
    "-fopt-info",
    "-ftime-trace",
    "-fsave-optimization-record",
];
/// Whether an option makes a C++ compiler write a file. If so, it takes the option's value from
/// `rest`.
pub fn writes_file<'a>(option: &str, rest: &mut impl Iterator<Item = &'a str>) -> bool {
    let option = option.trim_matches('"');
    // To MSVC, `-MT` chooses a library and has no value.
    if WRITING_WITH_VALUE.contains(&option) && !(cfg!(windows) && option == "-MT") {
        rest.next();
        return true;
    }
    let is_for_preprocessor = option.starts_with("-Wp") && option.contains(",-M");
    is_for_preprocessor
        || WRITING.contains(&option)
        || WRITING_STARTS.iter().any(|start| option.starts_with(start))
}
