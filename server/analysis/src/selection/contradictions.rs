//! What a kernel's PTX rules out. A record that says otherwise is of a namesake or of another
//! build.

use profiles::Facts;
use ptx::syntax::Syntax;
use ptx::{Document, Function, Statement, StatementKind};

use crate::evidence::Contradiction;
use crate::occupancy::LaunchBounds;

/// ptxas raises a limit that is too low for any code.
const LEAST_REGISTER_LIMIT: u64 = 32;
/// What a compiler may add to the declared shared memory: alignment, old GPUs' parameters and the
/// reserved KiB.
const SHARED_SLACK_BYTES: u64 = 2048;

pub struct Bounds {
    launch: LaunchBounds,
    /// The static shared memory that the kernel declares and uses.
    shared_bytes: u64,
    /// Whether it can have more, from arrays outside it or by spilling there.
    may_share_more: bool,
}

impl Bounds {
    /// `has_outer_arrays` is [`declares_shared_outside_kernels`].
    pub fn new(document: &Document, entry: &Function, has_outer_arrays: bool) -> Self {
        let launch = LaunchBounds::of_header(document, entry);
        let mut bounds = Self {
            launch,
            shared_bytes: 0,
            may_share_more: has_outer_arrays,
        };
        let statements = || document.statements(entry.statements.clone());
        bounds.may_share_more |=
            statements().any(|it| !it.is_instruction() && it.text().contains("smem_spilling"));
        for declaration in statements().filter(is_static_shared) {
            let Syntax::Variables(arrays) = &*declaration.syntax_alone() else {
                continue;
            };
            let is_used =
                |name: &str| statements().any(|it| it.is_instruction() && it.text().contains(name));
            let sizes = arrays
                .iter()
                .filter(|array| is_used(&array.name.text))
                .filter_map(|array| array.bytes());
            bounds.shared_bytes = sizes.fold(bounds.shared_bytes, u64::saturating_add);
        }
        bounds
    }

    pub fn contradiction(&self, facts: &Facts) -> Option<Contradiction> {
        let of_launch = facts
            .launch
            .block_size
            .and_then(|threads| self.of_block_size(threads));
        of_launch
            .or_else(|| self.of_registers(facts.resources.registers?))
            .or_else(|| self.of_shared(facts.resources.shared_bytes?))
    }

    fn of_block_size(&self, recorded: u32) -> Option<Contradiction> {
        let directive = match (self.launch.required_threads, self.launch.most_threads) {
            (Some(required), _) if required != u64::from(recorded) => ".reqntid",
            (_, Some(most)) if most < u64::from(recorded) => ".maxntid",
            _ => return None,
        };
        Some(Contradiction::BlockSize {
            recorded,
            directive,
        })
    }

    fn of_registers(&self, recorded: u32) -> Option<Contradiction> {
        let most = self
            .launch
            .most_registers
            .or(self.launch.registers_by_block())?;
        let most = u32::try_from(most.max(LEAST_REGISTER_LIMIT)).ok()?;
        (recorded > most).then_some(Contradiction::Registers { recorded, most })
    }

    fn of_shared(&self, recorded: u64) -> Option<Contradiction> {
        let declared = self.shared_bytes;
        let is_too_much =
            !self.may_share_more && recorded > declared.saturating_add(SHARED_SLACK_BYTES);
        (recorded < declared || is_too_much)
            .then_some(Contradiction::SharedBytes { recorded, declared })
    }
}

/// Also true where a kernel may call code in another file.
pub fn declares_shared_outside_kernels(document: &Document) -> bool {
    let count = document.statement_count();
    let kernels = document
        .functions()
        .iter()
        .filter(|it| it.is_entry)
        .map(|entry| entry.statements.clone());
    let mut start = 0;
    let mut between = kernels
        .chain(std::iter::once(count..count))
        .flat_map(|kernel| {
            document.statements(std::mem::replace(&mut start, kernel.end)..kernel.start)
        });
    between.any(|statement| is_static_shared(&statement))
        || document.prototypes(0..count).next().is_some()
}

fn is_static_shared(statement: &Statement) -> bool {
    statement.kind() == StatementKind::Declaration && {
        let text = statement.text();
        text.contains(".shared") && !text.contains(".extern")
    }
}

#[cfg(test)]
mod tests {
    use profiles::{LaunchFacts, ResourceFacts};

    use super::*;

    fn contradiction(text: &str, facts: Facts) -> Option<Contradiction> {
        let document = Document::new(text);
        Bounds::new(
            &document,
            &document.functions()[0],
            declares_shared_outside_kernels(&document),
        )
        .contradiction(&facts)
    }

    #[test]
    fn a_launch_must_keep_the_kernels_bounds() {
        let forbids = |directive: &str, threads| {
            let facts = Facts {
                launch: LaunchFacts {
                    block_size: Some(threads),
                    ..LaunchFacts::default()
                },
                ..Facts::default()
            };
            contradiction(&format!(".entry k() {directive} {{ ret; }}"), facts).is_some()
        };
        assert!(forbids(".reqntid 16, 8", 64) && forbids(".maxntid 128", 256));
        assert!(
            !forbids(".reqntid 16, 8", 128) && !forbids(".maxntid 128", 64) && !forbids("", 1024)
        );
    }

    #[test]
    fn registers_must_fit_the_block() {
        let of = |registers| {
            contradiction(
                ".entry k() .maxntid 1024 { ret; }",
                Facts {
                    resources: ResourceFacts {
                        registers: Some(registers),
                        ..ResourceFacts::default()
                    },
                    ..Facts::default()
                },
            )
        };
        assert_eq!(
            (of(64), of(72)),
            (
                None,
                Some(Contradiction::Registers {
                    recorded: 72,
                    most: 64
                })
            )
        );
    }

    #[test]
    fn shared_memory_must_be_about_what_is_declared_and_used() {
        let kernel =
            ".entry k() { .shared .b8 tile[4096]; .shared .b8 unused[9000]; mov.u32 a, tile; }";
        let denies = |text: &str, bytes| {
            contradiction(
                text,
                Facts {
                    resources: ResourceFacts {
                        shared_bytes: Some(bytes),
                        ..ResourceFacts::default()
                    },
                    ..Facts::default()
                },
            )
            .is_some()
        };
        assert_eq!(
            [1024, 4096, 4112, 40_960].map(|bytes| denies(kernel, bytes)),
            [true, false, false, true]
        );
        assert!(!denies(
            &format!(".shared .b8 outer[36864];\n{kernel}"),
            40_960
        ));
    }
}
