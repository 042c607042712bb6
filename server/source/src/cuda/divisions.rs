//! The lines on which a kernel divides. nvcc gives a 64-bit division no line of its own.

use base::Line;
use tree_sitter::Node;

use super::launch::{Unit, bare_name};
use crate::tree::first_line;

/// Of a division or a remainder whose divisor is no literal.
pub(super) fn line_of(expression: Node) -> Option<Line> {
    let operator = expression.child_by_field_name("operator")?;
    let divisor = expression.child_by_field_name("right")?;
    let divides = ["/", "%", "/=", "%="].contains(&operator.kind());
    (divides && divisor.kind() != "number_literal").then(|| first_line(operator))
}

impl Unit {
    /// In the kernel's own body. Empty if its name stands twice.
    pub fn division_lines(&self, symbol: &str) -> Vec<Line> {
        let name = bare_name(symbol);
        let mut namesakes = Vec::new();
        for outline in &self.outlines {
            for kernel in outline.kernels.iter().filter(|it| it.name == name) {
                namesakes.push((outline, kernel));
            }
        }
        let [(outline, kernel)] = namesakes[..] else {
            return Vec::new();
        };
        let lines = outline.divisions.iter().copied();
        lines.filter(|line| kernel.lines.contains(line)).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::super::Outline;
    use super::*;

    #[test]
    fn only_the_kernels_own_divisions_by_a_variable_count() {
        let text = "__global__ void other(long n) { n = 1 / n; }
            __global__ void k(long n, long i) {
                long a = i / 4 + i * n; // i / n
                a += i % n;
                a /= n;
            }";
        let unit = Unit::new(vec![Arc::new(Outline::new(text))], None);
        let lines = unit.division_lines("_Z1kll");
        assert_eq!(lines, [4, 5].map(|it| Line::from_number(it).unwrap()));
    }
}
