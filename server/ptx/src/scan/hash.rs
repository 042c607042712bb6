//! The hash of a statement's text without its white space. It is most of the scan's work, so it has
//! no branch per word.

/// A random number for each byte; 0 for blanks, and [`SPECIAL`] for the bytes that the scan must
/// look at.
const PLAIN: [u64; 256] = {
    let mut table = [SPECIAL; 256];
    let mut byte = b' ' + 1;
    while byte != 0 {
        if !matches!(byte, b';' | b'{' | b'}' | b'(' | b')' | b'/' | b'"' | b'=') {
            table[byte as usize] = value(byte);
        }
        byte = byte.wrapping_add(1);
    }
    table[b' ' as usize] = 0;
    table[b'\t' as usize] = 0;
    table
};
const SPECIAL: u64 = 1;

/// A polynomial hash. The small base makes it quick, and the random value of each byte makes
/// collisions rare.
pub fn add(hash: u64, byte: u8) -> u64 {
    hash.wrapping_mul(5).wrapping_add(value(byte))
}

/// Adds bytes up to the first that means something to the scan, and says how many that were.
#[inline]
pub fn add_plain(hash: &mut u64, bytes: &[u8]) -> usize {
    let mut sum = *hash;
    let mut length = 0;
    for &byte in bytes {
        let value = PLAIN[usize::from(byte)];
        if value == SPECIAL {
            break;
        }
        sum = std::hint::select_unpredictable(
            value == 0,
            sum,
            sum.wrapping_mul(5).wrapping_add(value),
        );
        length += 1;
    }
    *hash = sum;
    length
}

const fn value(byte: u8) -> u64 {
    let spread = (byte as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = (spread ^ spread >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    mixed ^ mixed >> 31
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operands_in_another_order_give_another_hash() {
        let hash = |text: String| {
            let mut hash = 0;
            assert_eq!(add_plain(&mut hash, text.as_bytes()), text.len());
            assert_eq!(hash, text.bytes().filter(|&byte| byte != b' ').fold(0, add));
            hash
        };
        let texts = (0..200)
            .flat_map(|a| (0..200).map(move |b| format!("add.s32 %r{a}, %r{b}, %r{}", a ^ b)));
        assert_eq!(
            texts
                .map(hash)
                .collect::<std::collections::HashSet<_>>()
                .len(),
            200 * 200
        );
    }
}
