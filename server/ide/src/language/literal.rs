//! The value of a literal, in the spellings that it does not show.

use ptx::integer_literal;

/// Markdown. `is_negated` where a minus sign belongs to it, and `mnemonic` is that of its
/// instruction, if any.
pub fn describe(literal: &str, is_negated: bool, mnemonic: &str) -> Option<String> {
    let sign = if is_negated { -1.0 } else { 1.0 };
    let hex = || u64::from_str_radix(&literal[2..], 16).ok();
    match (literal.get(..2), literal.len()) {
        (Some("0f" | "0F"), 10) => {
            return Some(format!(
                "`{:?}` as `.f32`",
                sign as f32 * f32::from_bits(hex()? as u32)
            ));
        }
        (Some("0d" | "0D"), 18) => {
            return Some(format!("`{:?}` as `.f64`", sign * f64::from_bits(hex()?)));
        }
        _ => {}
    }
    let Some(magnitude) = integer_literal(literal) else {
        if !literal.contains(['.', 'e', 'E']) {
            return None;
        }
        let value = sign * literal.parse::<f64>().ok()?;
        return Some(format!(
            "`0f{:08X}` as `.f32`, `0d{:016X}` as `.f64`",
            (value as f32).to_bits(),
            value.to_bits()
        ));
    };
    let value = if is_negated {
        -i128::from(magnitude as u64)
    } else {
        i128::from(magnitude as u64)
    };
    let is_narrow = [".b32", ".s32", ".u32"]
        .iter()
        .any(|suffix| mnemonic.ends_with(suffix))
        && (i128::from(i32::MIN)..=i128::from(u32::MAX)).contains(&value);
    let bits = if is_narrow {
        u64::from(value as u32)
    } else {
        value as u64
    };
    let mut text = format!("`{value}` = `0x{bits:X}`");
    if bits < 1 << 16 {
        text += &format!(" = `0b{bits:b}`");
    }
    // Compilers write floats as the integers of their bits where the type is untyped.
    let float = f32::from_bits(bits as u32);
    if is_narrow
        && mnemonic.ends_with(".b32")
        && ((1e-12..1e12).contains(&float.abs()) || float.is_infinite())
    {
        text += &format!(", the bits of `{float:?}` as `.f32`");
    }
    Some(text)
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;

    #[test]
    fn gives_the_other_spellings() {
        let literals = "0f3F800000 0fFF800000 0F3fb8aa3b 0d400921FB54442D18 -0.5 1e3 017 0xFFU -8 1065353216 \
                        0xFFFFFFFFFFFFFFFF 0f3F80 99999999999999999999";
        let row = |literal: &str| {
            let described = describe(
                literal.trim_start_matches('-'),
                literal.starts_with('-'),
                "mov.b32",
            );
            format!("{literal}: {}\n", described.as_deref().unwrap_or("nothing"))
        };
        expect![[r#"
            0f3F800000: `1.0` as `.f32`
            0fFF800000: `-inf` as `.f32`
            0F3fb8aa3b: `1.442695` as `.f32`
            0d400921FB54442D18: `3.141592653589793` as `.f64`
            -0.5: `0fBF000000` as `.f32`, `0dBFE0000000000000` as `.f64`
            1e3: `0f447A0000` as `.f32`, `0d408F400000000000` as `.f64`
            017: `15` = `0xF` = `0b1111`
            0xFFU: `255` = `0xFF` = `0b11111111`
            -8: `-8` = `0xFFFFFFF8`
            1065353216: `1065353216` = `0x3F800000`, the bits of `1.0` as `.f32`
            0xFFFFFFFFFFFFFFFF: `18446744073709551615` = `0xFFFFFFFFFFFFFFFF`
            0f3F80: nothing
            99999999999999999999: nothing
        "#]]
        .assert_eq(&literals.split_whitespace().map(row).collect::<String>());
    }
}
