//! The limits of real SMs, and the rule by which blocks fill one.

use base::{Arch, Limiter, Occupancy};

pub const MAX_BLOCK_SIZE: u32 = 1024;
pub const MAX_REGISTERS: u32 = 255;
const REGISTERS_PER_SM: u64 = 65536;
/// From sm_70 on, a block can have all that its SM has.
const OLD_BLOCK_SHARED_BYTES: u64 = 48 << 10;
const REGISTER_ALLOCATION_UNIT: u64 = 256;

/// The figures of Nsight Compute 2026.1's occupancy calculator, in the order of [`Architecture`]'s
/// fields. Those of sm_52, sm_53 and sm_62 are the programming guide's. sm_88 has the limits of
/// sm_86, and sm_101 is sm_110's old name.
const ARCHITECTURES: &[(u32, [u64; 8])] = &[
    (50, [64, 32, 64, 65536, 4, 65536, 256, 0]),
    (52, [64, 32, 64, 65536, 4, 98304, 256, 0]),
    (53, [64, 32, 64, 32768, 4, 65536, 256, 0]),
    (60, [64, 32, 64, 65536, 2, 65536, 256, 0]),
    (61, [64, 32, 64, 65536, 4, 98304, 256, 0]),
    (62, [64, 32, 64, 32768, 4, 65536, 256, 0]),
    (70, [64, 32, 64, 65536, 4, 98304, 256, 0]),
    (72, [64, 32, 64, 65536, 4, 98304, 256, 0]),
    (75, [32, 16, 32, 65536, 4, 65536, 256, 0]),
    (80, [64, 32, 64, 65536, 4, 167936, 128, 1024]),
    (86, [48, 16, 16, 65536, 4, 102400, 128, 1024]),
    (87, [48, 16, 16, 65536, 4, 167936, 128, 1024]),
    (88, [48, 16, 16, 65536, 4, 102400, 128, 1024]),
    (89, [48, 24, 24, 65536, 4, 102400, 128, 1024]),
    (90, [64, 32, 64, 65536, 4, 233472, 128, 1024]),
    (100, [64, 32, 64, 65536, 4, 233472, 128, 1024]),
    (101, [48, 24, 24, 65536, 4, 233472, 128, 1024]),
    (103, [64, 32, 64, 65536, 4, 233472, 128, 1024]),
    (110, [48, 24, 24, 65536, 4, 233472, 128, 1024]),
    (120, [48, 24, 24, 65536, 4, 102400, 128, 1024]),
    (121, [48, 24, 24, 65536, 4, 102400, 128, 1024]),
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Architecture {
    version: u32,
    warps: u64,
    blocks: u64,
    barriers: u64,
    registers_per_block: u64,
    register_partitions: u64,
    shared_bytes: u64,
    shared_allocation_unit: u64,
    reserved_shared_bytes: u64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct LaunchShape {
    pub block_size: u32,
    pub registers: u32,
    /// Static and dynamic.
    pub shared_bytes: u64,
    pub barriers: u32,
}

/// The new value of the one thing that changes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Change {
    Registers(u32),
    SharedBytes(u64),
    Barriers(u32),
    BlockSize(u32),
}

impl LaunchShape {
    pub fn with(self, change: Change) -> Self {
        match change {
            Change::Registers(registers) => Self { registers, ..self },
            Change::SharedBytes(shared_bytes) => Self {
                shared_bytes,
                ..self
            },
            Change::Barriers(barriers) => Self { barriers, ..self },
            Change::BlockSize(block_size) => Self { block_size, ..self },
        }
    }
}

impl Architecture {
    /// `sm_90a` and `sm_100f` have their base's limits. One that is not in the table gets no neighbour's.
    pub fn of(arch: Arch) -> Option<Self> {
        let version = arch.number;
        let [
            warps,
            blocks,
            barriers,
            registers_per_block,
            register_partitions,
            shared_bytes,
            shared_allocation_unit,
            reserved_shared_bytes,
        ] = ARCHITECTURES.iter().find(|known| known.0 == version)?.1;
        Some(Self {
            version,
            warps,
            blocks,
            barriers,
            registers_per_block,
            register_partitions,
            shared_bytes,
            shared_allocation_unit,
            reserved_shared_bytes,
        })
    }

    pub fn names() -> impl Iterator<Item = Arch> {
        ARCHITECTURES.iter().map(|known| Arch::new(known.0))
    }

    pub fn shared_bytes_per_block(&self) -> u64 {
        if self.version >= 70 {
            self.shared_bytes - self.reserved_shared_bytes
        } else {
            OLD_BLOCK_SHARED_BYTES
        }
    }

    /// With the largest shared-memory carve-out.
    pub fn occupancy(&self, launch: LaunchShape) -> Option<Occupancy> {
        let warps = u64::from(launch.block_size.div_ceil(32));
        let warp_registers =
            (u64::from(launch.registers) * 32).next_multiple_of(REGISTER_ALLOCATION_UNIT);
        let registers_fit = launch.registers <= MAX_REGISTERS
            && warp_registers * warps.next_multiple_of(4) <= self.registers_per_block;
        let by_registers = (REGISTERS_PER_SM / self.register_partitions)
            .checked_div(warp_registers)
            .and_then(|partition_warps| {
                (partition_warps * self.register_partitions).checked_div(warps)
            });
        let shared_bytes = launch.shared_bytes.min(1 << 40) + self.reserved_shared_bytes;
        let shared_fits = self.version >= 70 || shared_bytes <= OLD_BLOCK_SHARED_BYTES;
        let by_shared = self
            .shared_bytes
            .checked_div(shared_bytes.next_multiple_of(self.shared_allocation_unit));
        let limits = [
            (Limiter::Blocks, Some(self.blocks)),
            (
                Limiter::Registers,
                if registers_fit { by_registers } else { Some(0) },
            ),
            (
                Limiter::SharedMemory,
                if shared_fits { by_shared } else { Some(0) },
            ),
            (
                Limiter::Warps,
                if launch.block_size <= MAX_BLOCK_SIZE {
                    self.warps.checked_div(warps)
                } else {
                    Some(0)
                },
            ),
            (
                Limiter::Barriers,
                self.barriers
                    .checked_div(launch.barriers.into())
                    .filter(|_| self.version >= 90),
            ),
        ];
        let limits: Vec<_> = limits
            .into_iter()
            .filter_map(|(limiter, blocks)| Some((limiter, blocks? as u32)))
            .collect();
        Occupancy::from_limits(&limits, launch.block_size, self.warps as u32)
    }
}
