//! Pads or swizzles the rows of a shared array.

use tree_sitter::Node;

use super::expression::{
    address_of, ancestors, binds_as_sum, enclosed, is_field, is_prefixed, is_primary, is_pure,
    operands, subscripted, unwrapped,
};
use super::file::{Edit, File, Function, Obstacle, has_word};
use crate::cuda::Unit;
use crate::cuda::constant::Evaluator;
use crate::cuda::launch::split_instance;
use crate::cuda::lower::Lowering;
use crate::cuda::syntax::declared_name;
use crate::tree::{descendants, first_line};

pub struct Array<'a> {
    function: Function<'a>,
    sides: Vec<Node<'a>>,
    /// The last side, or for a flat array what its indices multiply by.
    row_length: Node<'a>,
    /// The indices of each access.
    accesses: Vec<Vec<Node<'a>>>,
    /// A use that is no access of one element, such as a pointer into it.
    escape: Option<Node<'a>>,
}

/// In elements, for one instance of the kernel.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Extent {
    pub elements: u64,
    pub rows: u64,
    pub columns: u64,
}

impl<'a> Function<'a> {
    pub fn shared_arrays(&self) -> Vec<&'a str> {
        let shared = self
            .arrays()
            .into_iter()
            .filter(|(whole, _)| has_word(self.file.text(*whole), "__shared__"));
        let names = shared.filter_map(|(_, declarator)| declared_name(declarator));
        names.map(|name| self.file.text(name)).collect()
    }

    /// `symbol` is any instance of the kernel.
    pub fn array(&self, name: &str, unit: &Unit, symbol: &str) -> Result<Array<'a>, Obstacle> {
        let file = self.file;
        let mut declarators = self.arrays();
        declarators.retain(|(_, it)| declared_name(*it).is_some_and(|it| file.text(it) == name));
        let [(_, declarator)] = declarators[..] else {
            return Err(Obstacle::NotDeclared);
        };
        let nested =
            std::iter::successors(Some(declarator), |it| it.child_by_field_name("declarator"));
        let sides = nested
            .filter(|it| it.kind() != "identifier")
            .map(|it| it.child_by_field_name("size"));
        let mut sides: Vec<_> = sides.collect::<Option<_>>().ok_or(Obstacle::NotDeclared)?;
        sides.reverse();

        let mut accesses = Vec::new();
        let mut escape = file.macro_with(name);
        for mention in file.mentions(self.node, name) {
            let (whole, indices) = subscripted(mention);
            if ancestors(mention).any(|it| it.kind() == "sizeof_expression") {
                return Err(Obstacle::OtherUse(first_line(mention)));
            } else if indices.len() == sides.len() && !leaves_pointer(file, whole) {
                accesses.push(indices);
            } else if mention.start_byte() != declarator.start_byte() {
                escape = escape.or(Some(mention));
            }
        }
        let row_length = match sides[..] {
            [size] => self
                .row_length_of_flat(size, &accesses, unit, symbol)
                .ok_or(Obstacle::NoRows)?,
            _ => sides[sides.len() - 1],
        };
        Ok(Array {
            function: *self,
            sides,
            row_length,
            accesses,
            escape,
        })
    }

    /// The constant that most indices multiply by. One that the size names comes first.
    fn row_length_of_flat(
        &self,
        size: Node,
        accesses: &[Vec<Node<'a>>],
        unit: &Unit,
        symbol: &str,
    ) -> Option<Node<'a>> {
        let elements = self.number(size, unit, symbol)?;
        let factors: Vec<_> = accesses
            .iter()
            .flat_map(|indices| products(indices[0]))
            .flatten()
            .collect();
        let count_in = |nodes: &[Node], factor: Node| {
            let spelling = self.file.spelling(factor);
            nodes
                .iter()
                .filter(|it| self.file.spelling(**it) == spelling)
                .count()
        };
        let ranked = factors.iter().filter_map(|&factor| {
            let length = self.number(factor, unit, symbol)?;
            let is_in_size = count_in(&operands(size, "*"), factor) > 0;
            let is_row = length > 1 && elements.is_multiple_of(length);
            is_row.then(|| ((is_in_size, count_in(&factors, factor), length), factor))
        });
        Some(ranked.max_by_key(|(rank, _)| *rank)?.1)
    }

    fn number(&self, node: Node, unit: &Unit, symbol: &str) -> Option<u64> {
        let instance = base::names::qualified_name(symbol);
        let arguments = split_instance(&instance).1;
        let bound: Vec<_> = self.template_names().into_iter().zip(arguments).collect();
        let evaluator = Evaluator {
            globals: unit,
            template_arguments: &bound,
            arguments: &[],
            assumed: &|_| None,
        };
        let expression = Lowering::new(self.file.text, self.node).lower(node);
        evaluator
            .number(&expression)?
            .try_into()
            .ok()
            .filter(|&it| it > 0)
    }
}

/// The factors of each term of a sum that is a product.
fn products(sum: Node<'_>) -> Vec<Vec<Node<'_>>> {
    let terms = operands(sum, "+")
        .into_iter()
        .map(|term| operands(term, "*"));
    terms.filter(|factors| factors.len() > 1).collect()
}

/// `&a[i]` does, but not `*(float4 *)&a[i]`.
fn leaves_pointer(file: &File, element: Node) -> bool {
    let Some(pointer) = address_of(element) else {
        return false;
    };
    let is_wrapper =
        |node: &Node| node.kind() == "argument_list" || unwrapped(file, *node).is_some();
    let Some(user) = ancestors(pointer).find(|it| !is_wrapper(it)) else {
        return true;
    };
    let is_first_element =
        user.kind() == "subscript_expression" && file.spelling(user).ends_with(")[0]");
    !is_prefixed(user, "*") && !is_first_element
}

impl<'a> Array<'a> {
    pub fn extent(&self, unit: &Unit, symbol: &str) -> Option<Extent> {
        let number = |node: &Node| self.function.number(*node, unit, symbol);
        let sides: Vec<_> = self.sides.iter().map(number).collect::<Option<_>>()?;
        let elements = sides
            .iter()
            .try_fold(1_u64, |all, &side| all.checked_mul(side))?;
        let columns = number(&self.row_length)?;
        let rows = match sides[..] {
            [.., rows, _] => rows,
            _ => elements.div_ceil(columns),
        };
        Some(Extent {
            elements,
            rows,
            columns,
        })
    }

    /// Every access names its row and its column, so the compiler follows any layout.
    pub fn has_plain_accesses(&self) -> bool {
        self.sides.len() > 1 && self.escape.is_none()
    }

    /// As in `[32][33]`.
    pub fn padded_sides(&self, padding: u64) -> String {
        let file = self.function.file;
        let earlier = &self.sides[..self.sides.len() - 1];
        let mut sides: Vec<String> = earlier.iter().map(|it| file.text(*it).into()).collect();
        sides.push(self.padded_last_side(padding));
        format!("[{}]", sides.join("]["))
    }

    /// No macro or constant changes, since other code may depend on it.
    pub fn pad(&self, padding: u64) -> Result<Vec<Edit>, Obstacle> {
        let last = self.sides[self.sides.len() - 1];
        let mut edits = vec![Edit::replace(last, self.padded_last_side(padding))];
        if self.sides.len() > 1 {
            return Ok(edits);
        }
        self.check_escape()?;
        for index in self.accesses.iter().map(|indices| indices[0]) {
            let lengths: Vec<_> = products(index)
                .iter()
                .filter_map(|it| self.length_among(it))
                .collect();
            if lengths.is_empty() && !is_pure(index) {
                return Err(Obstacle::OtherUse(first_line(index)));
            } else if lengths.is_empty() {
                edits.push(Edit::replace(index, self.past_paddings(index, padding)));
            }
            for length in lengths {
                edits.push(Edit::replace(length, self.padded_factor(length, padding)));
            }
        }
        Ok(edits)
    }

    /// Each column becomes `column ^ (row & mask) << shift`.
    pub fn swizzle(&self, mask: u64, shift: i32) -> Result<Vec<Edit>, Obstacle> {
        self.check_escape()?;
        let function = &self.function;
        let file = function.file;
        // The mask would be wrong for another argument.
        let parameters = function.template_names();
        if descendants(self.row_length).any(|it| parameters.contains(&file.text(it))) {
            return Err(Obstacle::TemplateArgument);
        }
        let mut edits = Vec::new();
        for indices in &self.accesses {
            let (row, column) = self
                .row_and_column(indices)
                .filter(|(row, _)| is_pure(*row))
                .ok_or(Obstacle::OtherUse(first_line(indices[0])))?;
            let mut bits = format!("({}{}{mask})", enclosed(file, row), function.operator("&"));
            if shift != 0 {
                let sign = function.operator(if shift < 0 { ">>" } else { "<<" });
                bits = format!("({bits}{sign}{})", shift.abs());
            }
            let mut text = format!("{}{}{bits}", enclosed(file, column), function.operator("^"));
            if self.sides.len() == 1 {
                text = format!("({text})");
            }
            edits.push(Edit::replace(column, text));
        }
        Ok(edits)
    }

    fn check_escape(&self) -> Result<(), Obstacle> {
        self.escape
            .map_or(Ok(()), |it| Err(Obstacle::OtherUse(first_line(it))))
    }

    fn row_and_column(&self, indices: &[Node<'a>]) -> Option<(Node<'a>, Node<'a>)> {
        if let [.., row, column] = indices {
            return Some((*row, *column));
        }
        let [first, second] = operands(indices[0], "+")[..] else {
            return None;
        };
        [(first, second), (second, first)]
            .into_iter()
            .find_map(|(product, column)| {
                let [left, right] = operands(product, "*")[..] else {
                    return None;
                };
                let length = self.length_among(&[left, right])?;
                Some((
                    if is_field(length, "right") {
                        left
                    } else {
                        right
                    },
                    column,
                ))
            })
    }

    fn length_among(&self, factors: &[Node<'a>]) -> Option<Node<'a>> {
        let file = self.function.file;
        let length = file.spelling(self.row_length);
        factors
            .iter()
            .copied()
            .rfind(|it| file.spelling(*it) == length)
    }

    fn padded_last_side(&self, padding: u64) -> String {
        let file = self.function.file;
        let last = self.sides[self.sides.len() - 1];
        if self.sides.len() > 1 {
            return self.plus(last, padding);
        }
        if let Some(length) = self.length_among(&operands(last, "*")) {
            let before = &file.text[last.start_byte()..length.start_byte()];
            let after = &file.text[length.end_byte()..last.end_byte()];
            return format!("{before}{}{after}", self.padded_factor(length, padding));
        }
        match (self.decimal(last), self.decimal(self.row_length)) {
            (Some(size), Some(length)) => (size / length * (length + padding)).to_string(),
            _ => self.past_paddings(last, padding),
        }
    }

    /// `i + i / W`, which is right for any index.
    fn past_paddings(&self, index: Node, padding: u64) -> String {
        let function = &self.function;
        let [index, length] = [index, self.row_length].map(|it| enclosed(function.file, it));
        let [plus, over, times] = ["+", "/", "*"].map(|sign| function.operator(sign));
        match padding {
            1 => format!("{index}{plus}{index}{over}{length}"),
            _ => format!("{index}{plus}{index}{over}{length}{times}{padding}"),
        }
    }

    fn padded_factor(&self, length: Node, padding: u64) -> String {
        let inner = unwrapped(self.function.file, length).filter(|_| is_primary(length));
        match self.decimal(length) {
            Some(_) => self.plus(length, padding),
            None => format!("({})", self.plus(inner.unwrap_or(length), padding)),
        }
    }

    /// `33` for `32`, `N + 1` for `N`, and `N + 2` for `N + 1`.
    fn plus(&self, node: Node, amount: u64) -> String {
        let file = self.function.file;
        let last_term = operands(node, "+").pop().unwrap_or(node);
        if let Some(number) = self.decimal(last_term) {
            let before = &file.text[node.start_byte()..last_term.start_byte()];
            return format!("{before}{}", number + amount);
        }
        let text = if binds_as_sum(node) {
            file.text(node).into()
        } else {
            enclosed(file, node)
        };
        format!("{text}{}{amount}", self.function.operator("+"))
    }

    fn decimal(&self, node: Node) -> Option<u64> {
        let text = self.function.file.text(node);
        let number: u32 = text.parse().ok().filter(|_| !text.starts_with('0'))?;
        Some(number.into())
    }
}
