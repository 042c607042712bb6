//! The modifiers that came later than instructions that take them.

use super::entries::{Instruction, Requirement};

/// The version and the target before which no instruction has any of these. One instruction may
/// need more.
const LATER_MODIFIERS: [(&str, &str, &str); 21] = [
    ("1.0", "sm_13", "f64"),
    ("4.2", "sm_53", "f16x2"),
    ("5.0", "sm_60", "gpu"),
    ("6.0", "sm_70", "relaxed acquire release acq_rel sc"),
    ("6.3", "sm_75", "s4 u4 b1"),
    ("7.0", "sm_80", "bf16 bf16x2 tf32 relu NaN"),
    ("7.2", "sm_86", "xorsign"),
    (
        "7.4",
        "sm_70",
        "L1::evict_normal L1::evict_unchanged L1::evict_first L1::evict_last L1::no_allocate",
    ),
    ("7.4", "sm_75", "L2::64B L2::128B"),
    ("7.4", "sm_80", "L2::256B L2::cache_hint"),
    ("7.8", "sm_10", "shared::cta"),
    ("7.8", "sm_89", "e4m3 e5m2 e4m3x2 e5m2x2"),
    ("7.8", "sm_90", "cluster shared::cluster"),
    ("8.0", "sm_90", "s16x2 u16x2"),
    ("8.2", "sm_70", "mmio"),
    ("8.3", "sm_10", "param::entry param::func"),
    ("8.3", "sm_70", "b128"),
    ("8.6", "sm_100", "f32x2"),
    (
        "8.6",
        "sm_100",
        "e2m1 e2m3 e3m2 e2m1x2 e2m3x2 e3m2x2 ue8m0 ue8m0x2",
    ),
    ("8.7", "sm_100", "rs"),
    ("8.7", "sm_100", "e2m1x4 e2m3x4 e3m2x4 e4m3x4 e5m2x4"),
];

impl Instruction {
    /// What a mnemonic needs at least, if that is more than the instruction's oldest form needs.
    pub fn later_requirement(&self, mnemonic: &str) -> Option<Requirement> {
        let oldest = self.description.requires?;
        let applies = |modifiers: &str| {
            modifiers
                .split(' ')
                .any(|late| mnemonic.split('.').any(|own| own.trim() == late))
        };
        let mut least = oldest;
        for (version, target, modifiers) in LATER_MODIFIERS {
            if !applies(modifiers) {
                continue;
            }
            least.version = least.version.max(version);
            if number(target) > number(least.target) {
                least.target = target;
            }
        }
        ((least.version, least.target) != (oldest.version, oldest.target)).then_some(least)
    }

    /// Whether the example, which has the oldest form, has all of a mnemonic's modifiers.
    pub fn is_oldest_form(&self, mnemonic: &str) -> bool {
        let example = self.description.example.as_deref().unwrap_or_default();
        mnemonic.split('.').all(|word| {
            example
                .split(['.', ' ', ';', '\n'])
                .any(|known| known == word.trim())
        })
    }
}

fn number(target: &str) -> u32 {
    target
        .trim_matches(|c: char| !c.is_ascii_digit())
        .parse()
        .unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use crate::isa::instruction;

    #[test]
    fn the_latest_modifier_decides() {
        let needs = |mnemonic| {
            instruction(mnemonic)
                .unwrap()
                .later_requirement(mnemonic)
                .map(|it| (it.version, it.target))
        };
        assert_eq!(needs("cvt.rn.bf16x2.f32"), Some(("7.0", "sm_80")));
        assert_eq!(
            needs("ld.relaxed.cluster.global.b128"),
            Some(("8.3", "sm_90"))
        );
        assert_eq!(needs("cvt.rn.f32.s32"), None);
    }
}
