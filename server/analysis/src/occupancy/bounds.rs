//! What a kernel's own PTX fixes about its launch and its registers.

use ptx::syntax::Syntax;
use ptx::{Document, Function, Mnemonic};

/// No GPU gives a block more.
const REGISTERS_PER_BLOCK: u64 = 65_536;

#[derive(Debug, Clone, Default)]
pub struct LaunchBounds {
    pub required_threads: Option<u64>,
    pub most_threads: Option<u64>,
    pub most_registers: Option<u64>,
    pub has_least_blocks: bool,
    /// It moves registers between warps, or multiplies by warpgroup. Few warps are then its design.
    pub is_warp_specialised: bool,
    pub moves_registers: bool,
    /// The largest allocation of tensor memory, in columns. 0 where the size is not a constant.
    pub tensor_columns: Option<u64>,
}

impl LaunchBounds {
    /// From the directives alone.
    pub fn of_header(document: &Document, entry: &Function) -> Self {
        let header = document.statement(entry.statements.start);
        let is_tuned = ["ntid", "maxnreg", "nctapersm"]
            .iter()
            .any(|word| header.text().contains(word));
        let syntax = is_tuned.then(|| header.syntax_alone());
        let Some(Syntax::Function(signature)) = syntax.as_deref() else {
            return Self::default();
        };
        let product = |name: &str| {
            let tuning = signature
                .tunings
                .iter()
                .find(|tuning| &*tuning.name == name)?;
            tuning
                .values
                .iter()
                .try_fold(1_u64, |product, &value| product.checked_mul(value))
        };
        Self {
            required_threads: product(".reqntid"),
            most_threads: product(".maxntid"),
            most_registers: product(".maxnreg"),
            has_least_blocks: product(".minnctapersm").is_some_and(|blocks| blocks > 1),
            ..Self::default()
        }
    }

    pub fn of_kernel(document: &Document, entry: &Function) -> Self {
        const MAX_SEARCHED_STATEMENTS: usize = 50_000;
        let mut bounds = Self::of_header(document, entry);
        // Only a target for one architecture or family has these instructions.
        let target = document.module_of(entry.statements.start).target;
        if target.is_some_and(|target| target.suffix.is_some()) {
            for statement in document
                .statements(entry.statements.clone())
                .take(MAX_SEARCHED_STATEMENTS)
            {
                let text = statement.text();
                let opcode = Mnemonic::of(&text).opcode();
                if opcode == "tcgen05" && Mnemonic::of(&text).has("alloc") {
                    let columns = text
                        .rsplit(',')
                        .next()
                        .and_then(|last| last.trim_matches([';', ' ', '\t']).parse().ok());
                    bounds.tensor_columns = bounds.tensor_columns.max(Some(columns.unwrap_or(0)));
                }
                bounds.moves_registers |= opcode == "setmaxnreg";
                bounds.is_warp_specialised |= matches!(opcode, "setmaxnreg" | "wgmma" | "tcgen05");
            }
        }
        bounds
    }

    /// The most registers that each thread of its largest block can have.
    pub fn registers_by_block(&self) -> Option<u64> {
        REGISTERS_PER_BLOCK.checked_div(self.required_threads.or(self.most_threads)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_directives_and_instructions() {
        let document = Document::new(
            ".target sm_90a\n.entry k() .maxntid 128, 3 { setmaxnreg.dec.sync.aligned.u32 24; }",
        );
        let bounds = LaunchBounds::of_kernel(&document, &document.functions()[0]);
        assert_eq!(
            (bounds.most_threads, bounds.registers_by_block()),
            (Some(384), Some(170))
        );
        assert!(bounds.moves_registers && bounds.is_warp_specialised && !bounds.has_least_blocks);
        let document = Document::new(
            ".target sm_100a\n.entry k() { tcgen05.alloc.cta_group::1.sync.aligned.b32 [a], 256; }",
        );
        assert_eq!(
            LaunchBounds::of_kernel(&document, &document.functions()[0]).tensor_columns,
            Some(256)
        );
    }
}
