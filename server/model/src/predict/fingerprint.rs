//! A quick hash, for telling values apart.

use std::hash::{BuildHasher, Hash};

pub fn fingerprint(value: impl Hash) -> u64 {
    rustc_hash::FxBuildHasher.hash_one(value)
}
