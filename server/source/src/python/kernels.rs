//! The kernels of the languages beside Triton.

use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::FxHashMap;
use tree_sitter::Node;

use super::{constants, fingerprint, function, is_decorated_with, text_of};
use crate::tree::{descendants, parts};
use crate::{Definition, cuda};

const DECORATORS: [&str; 5] = [
    ".kernel",
    ".prim_func",
    "helion.jit",
    "tilelang.jit",
    "cuda.jit",
];

#[derive(Debug)]
pub struct Kernel {
    /// Without parameters, since these compilers add, split and reorder them.
    pub definition: Definition,
    /// Its name after those of the functions and classes around it, as in `gemm.main`.
    pub path: String,
    /// Of the statement at the top of the file that holds it, and of what that uses.
    pub fingerprint: u64,
    /// For each parameter, if it is an array of Warp's with a known type.
    pub arrays: Vec<Option<ArrayType>>,
    /// It uses Warp's tiles, for which the threads of a block share one index.
    pub has_tiles: bool,
    /// Of its one `.launch(grid=…)`, as CuTe DSL has it.
    pub launch: cuda::Launch,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ArrayType {
    pub dimensions: u32,
    pub element_bytes: u32,
}

pub(super) fn all(
    text: &str,
    lines: &[&str],
    module: Node,
    globals: &FxHashMap<&str, Node>,
) -> Vec<Kernel> {
    let mut kernels = Vec::new();
    for statement in parts(module) {
        let decorated =
            descendants(statement).filter(|it| is_decorated_with(text, *it, &DECORATORS));
        for node in decorated {
            let Some(mut definition) = function(text, lines, node, globals).map(|it| it.definition)
            else {
                continue;
            };
            definition.parameters.clear();
            let own = node.child_by_field_name("definition");
            let parameters = own.and_then(|it| it.child_by_field_name("parameters"));
            let array =
                |parameter: Node| array_type(text_of(text, parameter.child_by_field_name("type")?));
            kernels.push(Kernel {
                path: path_of(text, own.unwrap_or(node)),
                fingerprint: fingerprint(text, statement, globals),
                arrays: parameters.into_iter().flat_map(parts).map(array).collect(),
                has_tiles: text_of(text, node).contains(".tile"),
                launch: launch(text, module, &definition.name).unwrap_or_default(),
                definition,
            });
        }
    }
    kernels
}

fn path_of(text: &str, function: Node) -> String {
    let around = std::iter::successors(Some(function), Node::parent);
    let names = around.filter_map(|it| it.child_by_field_name("name"));
    let mut names: Vec<_> = names.map(|name| text_of(text, name)).collect();
    names.reverse();
    names.join(".")
}

fn launch(text: &str, module: Node, kernel: &str) -> Option<cuda::Launch> {
    if !text.contains(".launch(") {
        return None;
    }
    let is_launch = |call: &Node| {
        let method = call.child_by_field_name("function")?;
        let bound = method.child_by_field_name("object")?;
        let name = text_of(text, bound.child_by_field_name("function")?);
        let is_own = name.rsplit('.').next() == Some(kernel);
        Some(is_own && text_of(text, method.child_by_field_name("attribute")?) == "launch")
    };
    let calls = descendants(module).filter(|it| it.kind() == "call");
    let [call] = calls
        .filter(|it| is_launch(it) == Some(true))
        .collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let is_grid = |it: &Node| {
        it.child_by_field_name("name")
            .is_some_and(|it| text_of(text, it) == "grid")
    };
    let grid = parts(call.child_by_field_name("arguments")?)
        .into_iter()
        .find(is_grid)?;
    Some(cuda::Launch {
        grid: constants::shape(text, grid.child_by_field_name("value")?),
        ..cuda::Launch::default()
    })
}

/// As in `wp.array2d(dtype=float)`, `wp.array(dtype=wp.vec3, ndim=2)` or `wp.array[float]`.
fn array_type(annotation: &str) -> Option<ArrayType> {
    static ARRAY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:\w+\.)?array(?:([1-4])d)?[(\[](?:.*dtype=)?(?:\w+\.)?(\w+)[,)\]]").unwrap()
    });
    static DIMENSIONS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?:ndim=|Literal\[)(\w+)").unwrap());
    let annotation: String = annotation.split_whitespace().collect();
    let found = ARRAY.captures(&annotation)?;
    let dimensions = found
        .get(1)
        .or_else(|| DIMENSIONS.captures(&annotation)?.get(1));
    let dimensions = dimensions.map_or("1", |it| it.as_str()).parse().ok();
    Some(ArrayType {
        dimensions: dimensions.filter(|it| (1..=4).contains(it))?,
        element_bytes: element_bytes(&found[2])?,
    })
}

fn element_bytes(name: &str) -> Option<u32> {
    const COMPOUNDS: [(&str, u32); 10] = [
        ("vec2", 2),
        ("vec3", 3),
        ("vec4", 4),
        ("quat", 4),
        ("mat22", 4),
        ("mat33", 9),
        ("mat44", 16),
        ("transform", 7),
        ("spatial_vector", 6),
        ("spatial_matrix", 36),
    ];
    for (start, count) in COMPOUNDS {
        let scalar = match name
            .strip_prefix(start)
            .map(|end| end.trim_start_matches('u'))
        {
            Some("b") => 1,
            Some("h" | "s") => 2,
            Some("" | "f" | "i") => 4,
            Some("d" | "l") => 8,
            _ => continue,
        };
        return Some(count * scalar);
    }
    match name.trim_start_matches('u') {
        "bool" | "int8" => Some(1),
        "int16" | "float16" | "bfloat16" => Some(2),
        "int" | "float" | "int32" | "float32" => Some(4),
        "int64" | "float64" => Some(8),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::python::Outline;

    #[test]
    fn an_annotation_tells_the_layout_of_an_array() {
        let of = |text| array_type(text).map(|it| (it.dimensions, it.element_bytes));
        assert_eq!(of("wp.array(dtype=float)"), Some((1, 4)));
        assert_eq!(of("wp.array(ndim=3, dtype = wp.vec3d)"), Some((3, 24)));
        assert_eq!(of("wp.array2d[wp.uint8]"), Some((2, 1)));
        for unknown in [
            "float",
            "wp.array(dtype=Particle)",
            "wp.array(dtype=float, ndim=N)",
        ] {
            assert_eq!(of(unknown), None);
        }
    }

    #[test]
    fn a_grid_counts_only_if_the_text_decides_it() {
        let grid = |body: &str| {
            let text = format!(
                "import cutlass.cute as cute\nN = 64\n@cute.kernel\ndef k(a): pass\n{body}"
            );
            Outline::new(&text).kernels[0].launch.grid
        };
        assert_eq!(grid("k(a).launch(grid=(N // 2, 3))"), Some([32, 3, 1]));
        assert_eq!(grid("def f(N):\n  k(a).launch(grid=[N])"), None);
        assert_eq!(
            grid("def f(a):\n  M, N = a.shape\n  k(a).launch(grid=[N])"),
            None
        );
        assert_eq!(grid("N *= 2\nk(a).launch(grid=[N])"), None);
        assert_eq!(grid("k(a).launch(grid=[1])\nk(b).launch(grid=[2])"), None);
    }
}
