//! Which memory an instruction touches, and how.

use ptx::syntax::{Instruction, Operand};
use ptx::{Mnemonic, Space};

use super::memory::{Memory, Transfer};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Access {
    /// `None` for a generic address.
    pub memory: Option<Memory>,
    pub transfer: Transfer,
    pub bytes: u32,
    /// The lanes that give an address.
    pub lanes: u32,
    pub merging: Merging,
    /// The warp gives one address, of a matrix.
    pub fragment: Option<Fragment>,
}

/// Whether ptxas joins an access with its neighbours.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Merging {
    Never,
    Allowed,
    /// The width is that of the joined access, and the address lies within it.
    Done,
}

/// How a warp's lanes lie over a matrix in one of the machine instructions that move it. The others
/// are shifted copies.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Fragment {
    layout: Layout,
    pub element_bytes: u32,
    /// In elements, where the instruction gives none.
    pub default_stride: u32,
}

/// As ptxas 13.2 builds them for sm_75 and later.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Layout {
    /// `ldmatrix`: each of eight lanes gives a row.
    EightRows,
    /// Four lanes to a row, each with two elements.
    Pairs,
    /// Four lanes to a column, two rows apart.
    TransposedPairs,
}

impl Access {
    fn plain(memory: Option<Memory>, transfer: Transfer, bytes: u32) -> Self {
        Self {
            memory,
            transfer,
            bytes,
            lanes: u32::MAX,
            merging: Merging::Never,
            fragment: None,
        }
    }

    fn of_fragment(fragment: Fragment, transfer: Transfer) -> Self {
        let (transfer, bytes, lanes) = match fragment.layout {
            Layout::EightRows => (Transfer::Matrix, 16, 0xff),
            Layout::Pairs => (transfer, 2 * fragment.element_bytes, u32::MAX),
            Layout::TransposedPairs => (transfer, fragment.element_bytes, u32::MAX),
        };
        Self {
            lanes,
            fragment: Some(fragment),
            ..Self::plain(Some(Memory::Shared), transfer, bytes)
        }
    }

    /// Of the write that a `cp.async` makes.
    pub fn shared_side(self) -> Self {
        Self::plain(Some(Memory::Shared), Transfer::Store, self.bytes)
    }
}

impl Fragment {
    /// `wgmma` reads rows of 16 bytes that are packed or swizzled, so that eight of them always cover the banks.
    const CORE_MATRIX: Self = Self {
        layout: Layout::EightRows,
        element_bytes: 1,
        default_stride: 16,
    };

    /// In bytes, for rows that are `stride` elements apart.
    pub fn offset(self, lane: usize, stride: i64) -> i64 {
        let lane = lane as i64;
        let (row, column) = match self.layout {
            Layout::EightRows => (lane % 8, 0),
            Layout::Pairs => (lane / 4, lane % 4 * 2),
            Layout::TransposedPairs => (lane % 4 * 2, lane / 4),
        };
        stride
            .wrapping_mul(row)
            .wrapping_add(column)
            .wrapping_mul(self.element_bytes.into())
    }

    fn of_wmma(mnemonic: Mnemonic) -> Option<Self> {
        let shapes = [
            ("m16n16k16", [16, 16, 16]),
            ("m32n8k16", [32, 8, 16]),
            ("m8n32k16", [8, 32, 16]),
        ];
        let mut shapes = shapes.into_iter().chain([("m16n16k8", [16, 16, 8])]);
        let (_, [m, n, k]) = shapes.find(|(name, _)| mnemonic.has(name))?;
        let matrix = mnemonic
            .modifiers()
            .find(|modifier| matches!(*modifier, "a" | "b" | "c" | "d"))?;
        let (rows, columns) = match matrix {
            "a" => (m, k),
            "b" => (k, n),
            _ => (m, n),
        };
        let is_row_major = mnemonic.has("row");
        // ptxas computes a wide and flat result as its transpose.
        let pairs_are_adjacent = is_row_major != (m == 8);
        let (layout, element_bytes) = match (matrix, mnemonic.modifiers().next_back()?) {
            ("a" | "b", "f16" | "bf16") => (Layout::EightRows, 2),
            ("a" | "b", "s8" | "u8") if is_row_major == (matrix == "a") => (Layout::EightRows, 1),
            ("c" | "d", "f16") if m == n => (Layout::Pairs, 2),
            ("c" | "d", "f32" | "s32") if pairs_are_adjacent => (Layout::Pairs, 4),
            ("c" | "d", "f32" | "s32") => (Layout::TransposedPairs, 4),
            _ => return None,
        };
        Some(Self {
            layout,
            element_bytes,
            default_stride: if is_row_major { columns } else { rows },
        })
    }
}

/// Before sm_75 there is no `ldmatrix`, and `wmma` has other layouts.
pub fn access(instruction: &Instruction, has_ldmatrix: bool) -> Option<Access> {
    let mnemonic = instruction.mnemonic();
    if mnemonic.opcode() == "wgmma" {
        return mnemonic
            .has("mma_async")
            .then(|| Access::of_fragment(Fragment::CORE_MATRIX, Transfer::Load));
    }
    let is_remote =
        mnemonic.has("shared::cluster") || mnemonic.has("async") && mnemonic.opcode() != "cp";
    let memory = match mnemonic.space().filter(|_| !is_remote)? {
        Space::Global => Some(Memory::Global),
        Space::Shared => Some(Memory::Shared),
        Space::Generic => None,
        _ => return None,
    };
    let is_ordered = ["volatile", "relaxed", "acquire", "release"]
        .iter()
        .any(|order| mnemonic.has(order));
    let merging = if memory == Some(Memory::Shared) && !is_ordered {
        Merging::Allowed
    } else {
        Merging::Never
    };
    let access = match mnemonic.opcode() {
        "ld" | "ldu" => Access {
            merging,
            ..Access::plain(memory, Transfer::Load, mnemonic.access_bytes()?)
        },
        "st" => Access {
            merging,
            ..Access::plain(memory, Transfer::Store, mnemonic.access_bytes()?)
        },
        "atom" | "red" => Access::plain(memory, Transfer::Atomic, mnemonic.access_bytes()?),
        "ldmatrix" | "stmatrix" if mnemonic.has("m8n8") => {
            let counts = [("x1", 0xff), ("x2", 0xffff), ("x4", u32::MAX)];
            let (_, lanes) = counts.into_iter().find(|(count, _)| mnemonic.has(count))?;
            Access {
                lanes,
                ..Access::plain(memory, Transfer::Matrix, 16)
            }
        }
        "wmma" if has_ldmatrix && memory == Some(Memory::Shared) => {
            let transfer = if mnemonic.has("store") {
                Transfer::Store
            } else {
                Transfer::Load
            };
            Access::of_fragment(Fragment::of_wmma(mnemonic)?, transfer)
        }
        "cp" if mnemonic.has("ca") || mnemonic.has("cg") => {
            let &Operand::Integer(bytes @ (4 | 8 | 16)) = instruction.operands.get(2)? else {
                return None;
            };
            Access::plain(Some(Memory::Global), Transfer::Load, bytes as u32)
        }
        _ => return None,
    };
    (access.bytes.is_power_of_two() && access.bytes <= 32).then_some(access)
}

/// Whether ptxas keeps every shared access on its own side of the instruction.
pub fn is_fence(mnemonic: Mnemonic) -> bool {
    matches!(
        mnemonic.opcode(),
        "bar" | "barrier" | "membar" | "fence" | "mbarrier" | "call" | "cp" | "wmma" | "wgmma"
    )
}
