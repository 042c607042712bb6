//! A GPU architecture, such as `sm_90a`.

use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};

/// Sorts from the oldest to the newest, and `sm_90` before `sm_90a`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Arch {
    /// The compute capability times ten, as in 90.
    pub number: u32,
    pub suffix: Option<ArchSuffix>,
}

/// Code with a suffix may use instructions that later GPUs lack.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ArchSuffix {
    /// `a`: for this architecture alone.
    Specific,
    /// `f`: for its family.
    Family,
}

impl Arch {
    pub const fn new(number: u32) -> Self {
        Self {
            number,
            suffix: None,
        }
    }

    pub fn from_capability(major: u64, minor: u64) -> Option<Self> {
        let number = major.checked_mul(10)?.checked_add(minor)?;
        Some(Self::new(number.try_into().ok()?))
    }

    /// From a name as the CUDA tools write it: `sm_90a`, `compute_90a` or `lto_90a`.
    pub fn from_name(name: &str) -> Option<Self> {
        match name.split_once('_')? {
            ("sm" | "compute" | "lto", version) => Self::from_version(version),
            _ => None,
        }
    }

    fn from_version(version: &str) -> Option<Self> {
        let digits = version.trim_end_matches(char::is_alphabetic);
        let suffix = match &version[digits.len()..] {
            "" => None,
            "a" => Some(ArchSuffix::Specific),
            "f" => Some(ArchSuffix::Family),
            _ => return None,
        };
        let number = digits.parse().ok()?;
        Some(Self { number, suffix })
    }

    /// Profilers and people say `sm_90` for the GPU that runs `sm_90a`.
    pub fn is_same_gpu(self, other: Self) -> bool {
        self.number == other.number
    }

    /// As in `compute_90a`.
    pub fn virtual_name(self) -> String {
        self.to_string().replace("sm_", "compute_")
    }
}

/// Reads what a user may write: `sm_80`, `80`, `8.0` or `compute_80`.
impl FromStr for Arch {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().to_ascii_lowercase().replace('.', "");
        let version = text
            .trim_start_matches("compute")
            .trim_start_matches("sm")
            .trim_start_matches('_');
        Self::from_version(version)
            .filter(|arch| (10..=999).contains(&arch.number))
            .ok_or("expected an architecture, as in sm_80")
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let suffix = match self.suffix {
            None => "",
            Some(ArchSuffix::Specific) => "a",
            Some(ArchSuffix::Family) => "f",
        };
        write!(out, "sm_{}{suffix}", self.number)
    }
}

impl Serialize for Arch {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn users_may_write_it_in_several_ways() {
        for text in ["sm_80", "80", " 8.0", "compute_80", "SM80"] {
            assert_eq!(text.parse(), Ok(Arch::new(80)), "{text}");
        }
        for text in ["", "8", "ampere", "sm_90x", "sm_1000"] {
            assert!(text.parse::<Arch>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_tools_name_needs_its_prefix() {
        assert_eq!(Arch::from_name("lto_120"), Arch::from_capability(12, 0));
        assert_eq!(Arch::from_name("80"), None);
        assert_eq!(Arch::from_name("texmode_unified"), None);
    }

    #[test]
    fn the_order_is_by_number_and_then_suffix() {
        let mut all = ["sm_100f", "sm_90a", "sm_100", "sm_90"].map(|it| it.parse().unwrap());
        all.sort();
        assert!(Arch::is_same_gpu(all[0], all[1]));
        assert!(!Arch::is_same_gpu(all[1], all[2]));
        assert_eq!(
            serde_json::to_string(&all).unwrap(),
            r#"["sm_90","sm_90a","sm_100","sm_100f"]"#
        );
    }
}
