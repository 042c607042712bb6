//! A fatbin in the shape of a library.

use crate::TOUR_CUBIN;

const HEADER_BYTES: usize = 64;
const CUBIN: u64 = 2;

/// Each of the units has the tour's cubin, padded to `image_bytes`, under each of the
/// architectures.
pub fn library(units: usize, architectures: &[u64], image_bytes: usize) -> Vec<u8> {
    let mut entries = Vec::new();
    for &architecture in architectures {
        let mut entry = vec![0; HEADER_BYTES];
        let fields = [
            (0, CUBIN | (HEADER_BYTES as u64) << 32),
            (8, image_bytes as u64),
            (28, architecture),
        ];
        for (at, value) in fields {
            entry[at..at + 8].copy_from_slice(&value.to_le_bytes());
        }
        entry.extend(TOUR_CUBIN);
        entry.resize(HEADER_BYTES + image_bytes, 0);
        entries.extend(entry);
    }
    let start = [0x50, 0xED, 0x55, 0xBA, 1, 0, 16, 0];
    let length = (entries.len() as u64).to_le_bytes();
    [&start[..], &length, &entries].concat().repeat(units)
}
