//! What a project gives to ptxas, which runs apart from the compiler.

/// The options of ptxas that change the code or its warnings. The others choose outputs, which is
/// for us to do.
const PTXAS_KEPT: &[&str] = &[
    "-maxrregcount",
    "--maxrregcount",
    "-O",
    "--opt-level",
    "--Ofast-compile",
    "-fmad",
    "--fmad",
    "-dlcm",
    "--def-load-cache",
    "-dscm",
    "--def-store-cache",
    "-flcm",
    "--force-load-cache",
    "-fscm",
    "--force-store-cache",
    "-regUsageLevel",
    "--register-usage-level",
    "-maxntid",
    "--maxntid",
    "-minnctapersm",
    "--minnctapersm",
    "--allow-expensive-optimizations",
    "-allow-expensive-optimizations",
    "--override-directive-values",
    "-warn-",
    "--warn-",
];

/// The words in the value of `-Xptxas`.
pub fn words(list: &str) -> impl Iterator<Item = String> {
    let words = list.split([',', ' ']).filter(|it| !it.is_empty());
    words.map(String::from)
}

/// Each kept option, with the value that follows it.
pub fn kept_ptxas_options(options: &[String]) -> Vec<String> {
    let mut is_kept = false;
    let mut kept = Vec::new();
    for word in options {
        if word.starts_with('-') {
            is_kept = PTXAS_KEPT.iter().any(|kept| word.starts_with(kept))
                && word != "--warning-as-error";
        }
        if is_kept {
            kept.push(word.clone());
        }
    }
    kept
}
