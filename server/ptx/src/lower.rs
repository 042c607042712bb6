//! From a statement's parse tree, which has no error, to its [`Syntax`].

use tree_sitter::Node;

use super::syntax::{Guard, Instruction, Name, Operand, Signature, Syntax, Tuning, Variable};

/// Deeper expressions are not looked into, which bounds every recursion over an operand.
const MAX_NESTING: u32 = 64;

pub fn lower(node: Node, text: &str) -> Syntax {
    Lowering {
        text,
        start: node.start_byte(),
    }
    .statement(node)
    .unwrap_or(Syntax::Broken)
}

/// The value of an integer literal, wrapped to 64 bits.
pub fn integer_literal(text: &str) -> Option<i64> {
    let text = text.trim_end_matches(['u', 'U']);
    let (digits, radix) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&text[2..], 16),
        [b'0', b'b' | b'B', ..] => (&text[2..], 2),
        [b'0', _, ..] => (text, 8),
        _ => (text, 10),
    };
    u64::from_str_radix(digits, radix)
        .ok()
        .map(|value| value as i64)
}

struct Lowering<'a> {
    text: &'a str,
    start: usize,
}

impl Lowering<'_> {
    fn statement(&self, node: Node) -> Option<Syntax> {
        Some(match node.kind() {
            "instruction" => Syntax::Instruction(self.instruction(node)?),
            "label" => Syntax::Label(self.name(node.child_by_field_name("name")?)),
            "variable_declaration" => Syntax::Variables(self.variables(node)),
            "function" => {
                let list = |field| {
                    node.child_by_field_name(field)
                        .map(parts)
                        .unwrap_or_default()
                };
                let variables = |field| {
                    list(field)
                        .into_iter()
                        .flat_map(|parameter| self.variables(parameter))
                        .collect()
                };
                let tunings = fields(node, "directive")
                    .into_iter()
                    .filter_map(|tuning| self.tuning(tuning))
                    .collect();
                Syntax::Function(Signature {
                    results: variables("results"),
                    parameters: variables("parameters"),
                    tunings,
                })
            }
            "branch_targets" | "call_targets" => {
                let targets = fields(node, "target")
                    .into_iter()
                    .filter(|target| target.kind() != "label_range");
                Syntax::Targets(targets.map(|target| self.name(target)).collect())
            }
            "tuning_directive" => Syntax::Tuning(self.tuning(node)?),
            _ => Syntax::Other,
        })
    }

    fn instruction(&self, node: Node) -> Option<Instruction> {
        let mut guard = None;
        let mut mnemonic = String::new();
        let mut offset = 0;
        let mut operands = Vec::new();
        for part in node
            .named_children(&mut node.walk())
            .filter(|part| !part.is_extra())
        {
            match part.kind() {
                "guard" => {
                    let predicate = self.name(part.child_by_field_name("predicate")?);
                    guard = Some(Guard {
                        predicate,
                        is_negated: part.child_by_field_name("negation").is_some(),
                    });
                }
                "opcode" => {
                    mnemonic = self.text(part).into();
                    offset = part.start_byte() - self.start;
                }
                "modifier" => mnemonic += self.text(part),
                _ => operands.push(self.operand(part, 0)),
            }
        }
        Some(Instruction {
            guard,
            name: Name {
                text: mnemonic.into(),
                offset: offset as u32,
            },
            operands,
        })
    }

    fn operand(&self, node: Node, depth: u32) -> Operand {
        let inner = || -> Vec<_> {
            if depth >= MAX_NESTING {
                return Vec::new();
            }
            let parts = parts(node)
                .into_iter()
                .filter(|part| !matches!(part.kind(), "modifier" | "type"));
            parts.map(|part| self.operand(part, depth + 1)).collect()
        };
        match node.kind() {
            "identifier" | "register" => Operand::Name(self.name(node)),
            "integer" => integer_literal(self.text(node))
                .map_or(Operand::Other(Vec::new()), Operand::Integer),
            "float" => {
                let digits = ["0f", "0F", "0d", "0D"]
                    .iter()
                    .find_map(|prefix| self.text(node).strip_prefix(prefix));
                Operand::Float(digits.and_then(|digits| u64::from_str_radix(digits, 16).ok()))
            }
            "sink" => Operand::Sink,
            "address" => Operand::Address(inner()),
            "vector" => Operand::Vector(inner()),
            "destination_pair" => Operand::Pair(inner()),
            "argument_list" => Operand::Arguments(inner()),
            "member_expression" => match parts(node)[..] {
                [object, member] => Operand::Member(self.name(object), self.text(member).into()),
                _ => Operand::Other(Vec::new()),
            },
            // The field of a sampler's initialiser is no symbol.
            "field_initializer" => Operand::Other(Vec::new()),
            "parenthesized_expression" => inner().pop().unwrap_or(Operand::Other(Vec::new())),
            _ => fold(
                node.child_by_field_name("operator")
                    .map_or("", |operator| self.text(operator)),
                inner(),
            ),
        }
    }

    fn variables(&self, node: Node) -> Vec<Variable> {
        let field = |name| node.child_by_field_name(name).map(|field| self.text(field));
        let alignment = node
            .child_by_field_name("alignment")
            .and_then(|align| self.constant(align, "value"));
        let is_extern = fields(node, "linkage")
            .into_iter()
            .any(|linkage| self.text(linkage) == ".extern");
        let variable = |declarator: Node| {
            Some(Variable {
                name: self.name(declarator.child_by_field_name("name")?),
                space: field("space")?.split([':', '[']).next()?.trim_end().into(),
                element_type: field("type")?.into(),
                vector_length: field("vector")
                    .and_then(|size| size[2..].parse().ok())
                    .unwrap_or(1),
                alignment,
                is_extern,
                count: self.constant(declarator, "count"),
                dimensions: fields(declarator, "dimension")
                    .into_iter()
                    .map(|size| self.constant(size, "size"))
                    .collect(),
                initializer: declarator
                    .child_by_field_name("initializer")
                    .map(|value| self.operand(value, 0)),
            })
        };
        fields(node, "declarator")
            .into_iter()
            .filter_map(variable)
            .collect()
    }

    fn tuning(&self, node: Node) -> Option<Tuning> {
        let values = fields(node, "value")
            .into_iter()
            .filter_map(|value| integer_literal(self.text(value)));
        Some(Tuning {
            name: self.text(node.child_by_field_name("name")?).into(),
            values: values.map(|v| v as u64).collect(),
        })
    }

    fn constant(&self, node: Node, field: &str) -> Option<u64> {
        match self.operand(node.child_by_field_name(field)?, 0) {
            Operand::Integer(value) => Some(value as u64),
            _ => None,
        }
    }

    fn name(&self, node: Node) -> Name {
        Name {
            text: self.text(node).into(),
            offset: (node.start_byte() - self.start) as u32,
        }
    }

    fn text(&self, node: Node) -> &str {
        &self.text[node.byte_range()]
    }
}

/// Operators whose result depends on signedness are folded only where it cannot matter.
fn fold(operator: &str, mut parts: Vec<Operand>) -> Operand {
    use Operand::{Integer, Not, Offset};
    match (operator, &parts[..]) {
        ("-", &[Integer(a)]) => Integer(a.wrapping_neg()),
        ("+", &[Integer(a)]) => Integer(a),
        ("~", &[Integer(a)]) => Integer(!a),
        ("!", &[Integer(a)]) => Integer((a == 0).into()),
        ("!", [_]) => Not(Box::new(parts.remove(0))),
        ("+", &[Integer(a), Integer(b)]) => Integer(a.wrapping_add(b)),
        ("-", &[Integer(a), Integer(b)]) => Integer(a.wrapping_sub(b)),
        ("*", &[Integer(a), Integer(b)]) => Integer(a.wrapping_mul(b)),
        ("&", &[Integer(a), Integer(b)]) => Integer(a & b),
        ("|", &[Integer(a), Integer(b)]) => Integer(a | b),
        ("^", &[Integer(a), Integer(b)]) => Integer(a ^ b),
        ("<<", &[Integer(a), Integer(b @ 0..64)]) => Integer(a << b),
        (">>", &[Integer(a @ 0..), Integer(b @ 0..64)]) => Integer(a >> b),
        ("/", &[Integer(a @ 0..), Integer(b @ 1..)]) => Integer(a / b),
        ("+", &[_, Integer(offset)]) => Offset(Box::new(parts.remove(0)), offset),
        ("-", &[_, Integer(offset)]) => Offset(Box::new(parts.remove(0)), offset.wrapping_neg()),
        _ => Operand::Other(parts),
    }
}

fn parts(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk())
        .filter(|part| !part.is_extra())
        .collect()
}

fn fields<'tree>(node: Node<'tree>, name: &str) -> Vec<Node<'tree>> {
    node.children_by_field_name(name, &mut node.walk())
        .filter(Node::is_named)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Document;

    fn syntax(text: &str) -> Syntax {
        (*Document::new(text).statement(0).syntax()).clone()
    }

    #[test]
    fn an_instruction_tells_reads_from_writes() {
        let effects = |text| {
            let Syntax::Instruction(instruction) = syntax(text) else {
                panic!("{text}")
            };
            let joined = |names: Vec<&Name>| {
                names
                    .iter()
                    .map(|name| &*name.text)
                    .collect::<Vec<_>>()
                    .join(" ")
            };
            format!(
                "{} <- {}",
                joined(instruction.writes()),
                joined(instruction.reads())
            )
        };
        assert_eq!(
            effects("@!p shfl.sync.down.b32 a|q, /* x */ b, 1, 31, -1;"),
            "a q <- p b"
        );
        assert_eq!(effects("st.global.v2.u32 [p+-4], {a, b};"), " <- p a b");
        assert_eq!(effects("call.uni (r), f, (x);"), "r <- f x");
        assert_eq!(effects("bar.sync id;"), " <- id");
        assert_eq!(effects("mov.b64 {a, _}, %tid.x;"), "a <- %tid");
    }

    #[test]
    fn constants_are_folded() {
        let Syntax::Instruction(instruction) = syntax("or.b64 a, ((128 >> 4) << 16), 017, 0b11U;")
        else {
            panic!()
        };
        assert_eq!(
            instruction.operands[1..],
            [8 << 16, 15, 3].map(Operand::Integer)
        );
    }

    #[test]
    fn variables_know_their_size() {
        let Syntax::Variables(variables) =
            syntax(".shared .align 16 .v2 .b16 t[64][16], s[], r<4000000000>;")
        else {
            panic!()
        };
        assert_eq!(
            variables.iter().map(Variable::bytes).collect::<Vec<_>>(),
            [Some(4096), None, Some(4)]
        );
        assert_eq!(
            (variables[0].alignment, variables[2].count),
            (Some(16), Some(4_000_000_000))
        );
    }

    #[test]
    fn deep_nesting_does_not_overflow_the_stack() {
        let text = format!("mov.u32 a, {}1{};", "(".repeat(50_000), ")".repeat(50_000));
        assert!(matches!(syntax(&text), Syntax::Instruction(_)));
    }
}
