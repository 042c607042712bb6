//! Reads Triton's first intermediate form, the `.ttir` file of a cache entry.

use std::sync::LazyLock;

use analysis::compilation::Specialisation;
use regex::Regex;

/// Newer versions name the parameters that are left after specialisation. Older ones only number
/// them.
pub fn parameter_names(text: &str) -> Option<Vec<String>> {
    static PARAMETER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)%([\w.]+): ").unwrap());
    let names: Vec<_> = PARAMETER
        .captures_iter(header(text)?)
        .map(|found| found[1].to_string())
        .collect();
    names
        .first()
        .is_some_and(|first| first != "arg0")
        .then_some(names)
}

pub fn specialisation(text: &str) -> Specialisation {
    static POINTER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)!tt\.ptr<(\w+)").unwrap());
    let Some(header) = header(text) else {
        return Specialisation::default();
    };
    let mut element_types = Vec::new();
    for found in POINTER.captures_iter(header) {
        let name = found[1].to_string();
        if !element_types.contains(&name) {
            element_types.push(name);
        }
    }
    Specialisation {
        tile: tile(text).unwrap_or_default(),
        element_types,
        aligned_parameters: Some(header.matches("tt.divisibility").count()),
    }
}

fn header(text: &str) -> Option<&str> {
    text.lines().find(|line| line.contains("tt.func public"))
}

fn tile(text: &str) -> Option<Vec<u64>> {
    if let Some(product) = text.lines().find(|line| line.contains("tt.dot "))
        && let [left, right, ..] = &shapes(product).collect::<Vec<_>>()[..]
        && let ([.., m, k], [.., n]) = (&left[..], &right[..])
    {
        return Some(vec![*m, *n, *k]);
    }
    shapes(text).max_by_key(|sides| sides.iter().copied().fold(1, u64::saturating_mul))
}

fn shapes(text: &str) -> impl Iterator<Item = Vec<u64>> {
    static TENSOR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"tensor<((?:[0-9]+x)+)").unwrap());
    let sides = |shape: &str| shape.split('x').flat_map(str::parse).collect();
    TENSOR.captures_iter(text).map(move |it| sides(&it[1]))
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER: &str = "module {\n tt.func public @k(%X: !tt.ptr<f32> \
                          {tt.divisibility = 16 : i32}, %n: i32) {\n";

    #[test]
    fn parameters_have_names_only_in_newer_versions() {
        assert_eq!(parameter_names(HEADER).unwrap(), ["X", "n"]);
        assert_eq!(parameter_names("tt.func public @k(%arg0: i32) {"), None);
    }

    #[test]
    fn the_tile_is_a_products_or_else_the_largest_tensors() {
        let of = |body: &str| specialisation(&format!("{HEADER}{body}"));
        let plain = of("%a = tt.broadcast %b : tensor<8x1xi32> -> tensor<8x512xi32>");
        assert_eq!(plain.tile, [8, 512]);
        assert_eq!(plain.element_types, ["f32"]);
        assert_eq!(plain.aligned_parameters, Some(1));
        let product = of("%c = tt.dot %a, %b, %c : tensor<64x32xf16> * tensor<32x128xf16>");
        assert_eq!(product.tile, [64, 128, 32]);
    }
}
