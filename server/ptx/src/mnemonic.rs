//! What an opcode and its modifiers say, with no parse.

use super::characters::is_name_byte;

/// As in `ld.global.v2.f32`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Mnemonic<'a>(pub &'a str);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Space {
    Global,
    Shared,
    Local,
    Constant,
    Parameter,
    Texture,
    /// Decided by the address at run time.
    Generic,
}

impl<'a> Mnemonic<'a> {
    /// From an instruction's text, past its guard.
    pub fn of(instruction: &'a str) -> Self {
        let is_name = |c: char| u8::try_from(c).is_ok_and(is_name_byte);
        let text = match instruction.strip_prefix('@') {
            Some(guard) => guard
                .trim_start_matches(['!', ' ', '\t'])
                .trim_start_matches(is_name)
                .trim_start(),
            None => instruction,
        };
        // White space may stand before a modifier.
        let mut rest = text;
        loop {
            rest = rest.trim_start_matches(|c| is_name(c) && c != '%' || c == '.' || c == ':');
            match rest.trim_start() {
                modifier if modifier.starts_with('.') => rest = modifier,
                _ => return Self(&text[..text.len() - rest.len()]),
            }
        }
    }

    pub fn opcode(self) -> &'a str {
        self.0[..self.0.bytes().take_while(|&byte| byte != b'.').count()].trim_end()
    }

    /// Without their dots.
    pub fn modifiers(self) -> impl DoubleEndedIterator<Item = &'a str> {
        self.0[self.opcode().len()..]
            .split('.')
            .map(str::trim)
            .filter(|modifier| !modifier.is_empty())
    }

    pub fn has(self, modifier: &str) -> bool {
        self.modifiers().any(|own| own == modifier)
    }

    /// Whether a register as its first operand is written.
    pub fn may_write(self) -> bool {
        match self.opcode() {
            "bar" | "barrier" => self.has("red"),
            "tcgen05" => self.has("ld"),
            "bra" | "brx" | "nanosleep" | "pmevent" | "setmaxnreg" | "stackrestore" => false,
            _ => true,
        }
    }

    /// The memory that it reads or writes; for a copy, the destination.
    pub fn space(self) -> Option<Space> {
        match self.opcode() {
            "tex" | "tld4" | "suld" | "sust" | "sured" => return Some(Space::Texture),
            "ldmatrix" | "stmatrix" => return Some(Space::Shared),
            "ld" | "ldu" | "st" | "atom" | "red" | "cp" | "mbarrier" | "multimem" | "prefetch" => {}
            "wmma" if self.has("load") || self.has("store") => {}
            _ => return None,
        }
        let named = self
            .modifiers()
            .find_map(|modifier| match modifier.split("::").next()? {
                "global" => Some(Space::Global),
                "shared" => Some(Space::Shared),
                "local" => Some(Space::Local),
                "const" => Some(Space::Constant),
                "param" => Some(Space::Parameter),
                _ => None,
            });
        Some(named.unwrap_or(Space::Generic))
    }

    /// The bytes that each lane of a plain load, store or atomic moves.
    pub fn access_bytes(self) -> Option<u32> {
        if !matches!(self.opcode(), "ld" | "ldu" | "st" | "atom" | "red") {
            return None;
        }
        let length = self
            .modifiers()
            .find_map(|modifier| modifier.strip_prefix('v')?.parse::<u8>().ok());
        Some(self.modifiers().rev().find_map(type_bytes)? * u32::from(length.unwrap_or(1)))
    }
}

/// For a type without its dot, as in `f32` and `bf16x2`.
pub fn type_bytes(name: &str) -> Option<u32> {
    let (element, count) = name
        .strip_suffix("x2")
        .map_or((name, 1), |element| (element, 2));
    let bits = ["bf", "tf", "b", "s", "u", "f"]
        .iter()
        .find_map(|kind| element.strip_prefix(kind))?;
    bits.parse::<u32>()
        .ok()
        .filter(|bits| matches!(bits, 8 | 16 | 32 | 64 | 128))
        .map(|bits| bits / 8 * count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_space_and_width() {
        let read = |text| {
            (
                Mnemonic::of(text).space(),
                Mnemonic::of(text).access_bytes(),
            )
        };
        assert_eq!(
            read("@ !%p1 ld.global.nc.L2::128B.v4.f32 {a,b,c,d}, [p];"),
            (Some(Space::Global), Some(16))
        );
        assert_eq!(
            read("st.shared::cta .f16x2[p], a;"),
            (Some(Space::Shared), Some(4))
        );
        assert_eq!(
            read("atom.add.u64 a, [p], 1;"),
            (Some(Space::Generic), Some(8))
        );
        assert_eq!(read("cvta.to.global.u64 a, b;"), (None, None));
    }
}
