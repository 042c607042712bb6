//! A register's value in the lanes of a warp.

pub const LANES: usize = 32;

/// Loaded data is not known, so made-up data stands in for it, and is computed with like any other.
/// Values that were reached in the same way from the same addresses thus have the same bits.
#[derive(Debug, Clone, PartialEq)]
pub struct Value {
    pub bits: [u64; LANES],
    /// A bit for each lane whose value depends on no loaded data and on nothing that is not
    /// modelled.
    pub known: u32,
    /// All lanes have the same bits, so one is enough to compute.
    pub(super) is_uniform: bool,
}

impl Value {
    pub(super) const UNKNOWN: Self = Self::uniform(0, 0);

    pub(super) const fn uniform(bits: u64, known: u32) -> Self {
        Self {
            bits: [bits; LANES],
            known,
            is_uniform: true,
        }
    }

    pub(super) fn by_lane(bits: impl FnMut(usize) -> u64) -> Self {
        let bits: [u64; LANES] = std::array::from_fn(bits);
        Self {
            is_uniform: bits.iter().all(|&it| it == bits[0]),
            bits,
            known: u32::MAX,
        }
    }

    /// Of the first of these lanes, if it is known there.
    pub fn first_known(&self, lanes: u32) -> Option<u64> {
        let lane = lanes_of(lanes).next()?;
        (self.known >> lane & 1 == 1).then(|| self.bits[lane])
    }

    /// A bit for each lane in which it is not zero.
    pub fn truth(&self) -> u32 {
        if self.is_uniform {
            return if self.bits[0] == 0 { 0 } else { u32::MAX };
        }
        (0..LANES).fold(0, |mask, lane| {
            mask | u32::from(self.bits[lane] != 0) << lane
        })
    }

    pub(super) fn set_lanes(&mut self, lanes: u32, new: &Self) {
        for lane in lanes_of(lanes) {
            self.bits[lane] = new.bits[lane];
        }
        self.known = self.known & !lanes | new.known & lanes;
        self.is_uniform = false;
    }
}

/// The numbers of the set bits, from the lowest.
pub fn lanes_of(mut mask: u32) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// Parts the lanes by the mask that each gives, as the tiles of a warp do. Gives each mask, if all
/// are known, with its lanes.
pub fn teams(mut lanes: u32, masks: Option<&Value>) -> impl Iterator<Item = (Option<u32>, u32)> {
    let masks = masks.filter(|masks| lanes & !masks.known == 0);
    std::iter::from_fn(move || {
        let first = lanes_of(lanes).next()?;
        let mut team = lanes;
        if let Some(masks) = masks.filter(|masks| !masks.is_uniform) {
            let differs = |&lane: &usize| masks.bits[lane] as u32 != masks.bits[first] as u32;
            team = lanes_of(lanes)
                .filter(differs)
                .fold(lanes, |team, lane| team & !(1 << lane));
        }
        lanes &= !team;
        Some((masks.map(|masks| masks.bits[first] as u32), team))
    })
}

/// The finaliser of SplitMix64.
pub(super) fn mix(mut bits: u64) -> u64 {
    bits = bits.wrapping_add(0x9E37_79B9_7F4A_7C15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    bits ^ bits >> 31
}

/// Made-up data. Each word is a float from 1 to 2, so that roots, divisions and sines take their
/// fast way, as they do on usual data. As an index it scatters.
pub(super) fn stand_in(seed: u64) -> u64 {
    mix(seed) & 0x007F_FFFF_007F_FFFF | 0x3F80_0000_3F80_0000
}

/// The lanes that an instruction writes, and those in which unknown data decided that.
#[derive(Clone, Copy)]
pub struct Written {
    pub lanes: u32,
    pub unknown: u32,
}
