//! The characters that names are made of.

#[inline(always)]
pub fn is_name_byte(byte: u8) -> bool {
    const IS_NAME: [bool; 256] = {
        let mut table = [false; 256];
        let mut byte = 0u8;
        while byte < 128 {
            table[byte as usize] =
                byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%');
            byte += 1;
        }
        table
    };
    IS_NAME[usize::from(byte)]
}
