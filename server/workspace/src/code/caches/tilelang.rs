//! The launches in the C that TileLang writes for the host.

use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::FxHashMap;
use source::cuda::Launch;

/// The host passes the kernel's arguments, the sides of its grid, the three of its block, and its
/// dynamic shared memory if it has any.
pub fn launches(host: &str, device: &str) -> Vec<(String, Launch)> {
    static STEP: LazyLock<Regex> = LazyLock::new(|| {
        let value = r"\[([0-9]+)\]\.v_int64\) = (.*);";
        let call = r"TVMFFIFunctionCall\((\w+)_packed, [^,]*, ([0-9]+),";
        Regex::new(&format!("{value}|{call}")).unwrap()
    });
    let mut values = FxHashMap::default();
    let mut launches = Vec::new();
    for step in STEP.captures_iter(host) {
        let (_, [first, second]) = step.extract();
        if step.get(1).is_some() {
            let number = second
                .replace("(int64_t)", "")
                .trim_matches(['(', ')'])
                .parse::<u32>()
                .ok();
            values.insert(first.parse().unwrap_or(usize::MAX), number);
            continue;
        }
        let passed =
            (0..second.parse().unwrap_or(0).min(1024)).map(|it| values.get(&it).copied().flatten());
        let own = launch(&passed.collect::<Vec<_>>(), first, device);
        launches.extend(own.map(|launch| (first.to_string(), launch)));
        values.clear();
    }
    launches
}

fn launch(passed: &[Option<u32>], symbol: &str, device: &str) -> Option<Launch> {
    let (before, rest) = device.rsplit_once(&format!(" {symbol}("))?;
    let (parameters, body) = rest.split_once(") {")?;
    let body = body.split("__global__").next()?;
    let mut sides = passed.get(parameters.split(',').count()..)?;
    let mut shared_bytes = None;
    if body.contains("extern __shared__") {
        let (bytes, rest) = sides.split_last()?;
        shared_bytes = bytes.map(u64::from);
        sides = rest;
    }
    let (grid, &[x, y, z]) = sides.split_last_chunk()?;
    let block = [x?, y?, z?];
    // The bound confirms that the values were understood.
    let threads = block.iter().map(|&side| u128::from(side)).product::<u128>();
    if !before.ends_with(&format!("__launch_bounds__({threads}, 1)")) || grid.len() > 3 {
        return None;
    }
    let side = |axis: usize| grid.get(axis).copied().unwrap_or(Some(1));
    let grid = || Some([side(0)?, side(1)?, side(2)?]);
    Some(Launch {
        grid: grid(),
        block: Some(block),
        shared_bytes,
        ..Launch::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launch_of(values: &[&str], bound: u32, body: &str) -> Option<Launch> {
        let set = |(index, value)| format!("(stack[{index}].v_int64) = ({value});\n");
        let mut host: String = values.iter().enumerate().map(set).collect();
        host += &format!(
            "TVMFFIFunctionCall(k_packed, stack, {}, &result)",
            values.len()
        );
        let device = format!("void __launch_bounds__({bound}, 1) k(float* A, int n) {{ {body} }}");
        launches(&host, &device).pop().map(|(_, launch)| launch)
    }

    #[test]
    fn the_values_after_the_arguments_are_the_launch() {
        let values = ["A", "7", "(int64_t)4", "8", "128", "1", "1", "4096"];
        let launch = launch_of(&values, 128, "extern __shared__ char s[];").unwrap();
        assert_eq!(
            (launch.grid, launch.block, launch.shared_bytes),
            (Some([4, 8, 1]), Some([128, 1, 1]), Some(4096))
        );
        assert_eq!(launch_of(&values, 128, ""), None);
        let launch = launch_of(&["A", "n", "n / 64", "64", "1", "1"], 64, "").unwrap();
        assert_eq!((launch.grid, launch.block), (None, Some([64, 1, 1])));
    }
}
