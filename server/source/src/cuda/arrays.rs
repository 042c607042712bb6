//! A kernel's shared arrays, with their sides worked out.

use base::{Line, names};

use super::constant::{Evaluator, size_of_type};
use super::declarations::Declaration;
use super::launch::{Unit, split_instance};

/// As one instance of a kernel has it.
#[derive(Debug, Clone, PartialEq)]
pub struct SharedArray {
    pub name: String,
    /// An index into the unit's outlines.
    pub file: usize,
    pub line: Line,
    /// As they are written.
    pub sides: Vec<String>,
    /// The last side, in elements.
    pub row_length: Option<u64>,
    pub element_bytes: Option<u64>,
}

impl Unit {
    /// Those that the kernel declares itself. A name that stands twice, as in overloads or under
    /// `#if`, is left out.
    pub fn shared_arrays(&self, symbol: &str) -> Vec<SharedArray> {
        let instance = names::qualified_name(symbol);
        let (name, arguments) = split_instance(&instance);
        let mut arrays = Vec::new();
        for (file, outline) in self.outlines.iter().enumerate() {
            let own = outline
                .arrays
                .iter()
                .filter(|it| it.function.as_deref() == name.rsplit("::").next());
            arrays.extend(own.map(|declaration| self.instantiate(declaration, file, &arguments)));
        }
        let is_alone =
            |array: &&SharedArray| arrays.iter().filter(|it| it.name == array.name).count() == 1;
        arrays.iter().filter(is_alone).cloned().collect()
    }

    fn instantiate(
        &self,
        declaration: &Declaration,
        file: usize,
        arguments: &[&str],
    ) -> SharedArray {
        let parameters = declaration.template_parameters.iter().map(String::as_str);
        let bound: Vec<_> = parameters.zip(arguments.iter().copied()).collect();
        let evaluator = Evaluator {
            globals: self,
            template_arguments: &bound,
            arguments: &[],
            assumed: &|_| None,
        };
        let element_type = declaration.element_type.as_str();
        let bound_type = bound
            .iter()
            .find(|(name, _)| *name == element_type)
            .map(|(_, argument)| *argument);
        let row_length = declaration
            .sides
            .last()
            .and_then(|(_, side)| evaluator.number(side));
        SharedArray {
            name: declaration.name.clone(),
            file,
            line: declaration.line,
            sides: declaration
                .sides
                .iter()
                .map(|(text, _)| text.clone())
                .collect(),
            row_length: row_length.and_then(|length| length.try_into().ok()),
            element_bytes: size_of_type(bound_type.unwrap_or(element_type))
                .and_then(|it| it.try_into().ok()),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::super::Outline;
    use super::*;

    #[test]
    fn a_side_is_worked_out_through_macros_and_template_arguments() {
        let text = "#define PAD 1
            template <typename T, int N> __global__ void k() {
                __shared__ T a[N][N + PAD], flat[64];
                float own[4];
            }
            __global__ void other() { __shared__ float b[2][2]; }";
        let unit = Unit::new(vec![Arc::new(Outline::new(text))], Some(&[]));
        let arrays = unit.shared_arrays("_Z1kIdLi16EEvv");
        let brief = |it: &SharedArray| {
            (
                it.name.clone(),
                it.sides.join(","),
                it.row_length,
                it.element_bytes,
            )
        };
        assert_eq!(
            arrays.iter().map(brief).collect::<Vec<_>>(),
            [
                ("a".into(), "N,N + PAD".into(), Some(17), Some(8)),
                ("flat".into(), "64".into(), Some(64), Some(8))
            ]
        );
        assert_eq!(arrays[0].line.to_string(), "3");
    }
}
