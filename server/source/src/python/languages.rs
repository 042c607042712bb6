//! The kernel languages in Python beside Triton, and how each is made to leave code with lines.

use std::sync::LazyLock;

use regex::Regex;

#[derive(Debug, PartialEq)]
pub struct Language {
    pub title: &'static str,
    module: &'static str,
    /// A file without this word uses the module for something else.
    sign: &'static str,
    /// What to do, as a part of a sentence. `FILE` stands for the file's name.
    pub recipe: &'static str,
}

pub static CUTE: Language = Language {
    title: "CuTe DSL",
    module: "cutlass",
    sign: "cute",
    recipe: "run `CUTE_DSL_LINEINFO=1 CUTE_DSL_KEEP=ptx python FILE`",
};
pub static CUPY: Language = Language {
    title: "CuPy",
    module: "cupy",
    sign: "__global__",
    recipe: "give the kernel `options=(\"-lineinfo\",)` and run \
             `CUPY_CACHE_SAVE_CUDA_SOURCE=1 python FILE`",
};
pub static HELION: Language = Language {
    title: "Helion",
    module: "helion",
    sign: "",
    recipe: "run `python FILE` once",
};
pub static NUMBA: Language = Language {
    title: "Numba",
    module: "numba",
    sign: "cuda",
    recipe: "add `open(\"k.ptx\", \"w\").write(cuda.compile_ptx(kernel.py_func, SIGNATURE, \
             lineinfo=True)[0])` and run `python FILE`",
};
pub static TILELANG: Language = Language {
    title: "TileLang",
    module: "tilelang",
    sign: "",
    recipe: "run `TILELANG_EMIT_LINE_DIRECTIVES=2 python FILE`",
};
pub static WARP: Language = Language {
    title: "Warp",
    module: "warp",
    sign: "",
    recipe: "set `wp.config.lineinfo = True` above its kernels and run `python FILE`",
};

static ALL: [&Language; 6] = [&HELION, &CUTE, &TILELANG, &WARP, &NUMBA, &CUPY];

pub fn imported_by(text: &str) -> Vec<&'static Language> {
    static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^[ \t]*(?:from[ \t]+(\w+)|import[ \t]+([^#;\n]+))").unwrap()
    });
    let mut modules = Vec::new();
    for (_, [list]) in IMPORT.captures_iter(text).map(|it| it.extract()) {
        let names = list.split(',').map(str::trim);
        modules.extend(names.filter_map(|name| name.split(['.', ' ']).next()));
    }
    let is_used = |it: &&Language| modules.contains(&it.module) && text.contains(it.sign);
    ALL.into_iter().filter(is_used).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_import_counts() {
        let titles = |text| Vec::from_iter(imported_by(text).iter().map(|it| it.title));
        assert_eq!(
            titles("import os, warp as wp\n  from tilelang.language import A"),
            ["TileLang", "Warp"]
        );
        assert_eq!(titles("import cutlass.cute as cute"), ["CuTe DSL"]);
        assert!(titles("import warping, cupy  # warp\nfrom a import helion\nwarp = 1").is_empty());
    }
}
