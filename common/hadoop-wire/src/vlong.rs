//! Hadoop's integers of variable length, which its `Writable` formats are built of.

/// The length of a whole VLong, given its first byte.
#[inline]
pub fn vlong_length(first: u8) -> usize {
    match first as i8 {
        -112.. => 1,
        first @ -120.. => (-111 - first) as usize,
        first => (-119 - first) as usize,
    }
}

#[inline]
pub fn take_vlong(bytes: &mut &[u8]) -> Option<i64> {
    let whole = bytes.split_off(..vlong_length(*bytes.first()?))?;
    let digits = whole[1..].iter().fold(0, |value: i64, &byte| value << 8 | i64::from(byte));
    Some(match whole[0] as i8 {
        small @ -112.. => small.into(),
        -120.. => digits,
        _ => !digits,
    })
}

#[inline]
pub fn push_vlong(output: &mut Vec<u8>, value: i64) {
    if (-112..=127).contains(&value) {
        return output.push(value as u8);
    }
    let (digits, base) = if value < 0 { (!value, -120) } else { (value, -112) };
    let skipped = digits.leading_zeros() as usize / 8;
    output.push((base - (8 - skipped) as i8) as u8);
    output.extend(&digits.to_be_bytes()[skipped..]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variable_integers_have_hadoops_bytes() {
        for (value, bytes) in [
            (127, "7f"),
            (128, "8f80"),
            (256, "8e0100"),
            (1_000_000, "8d0f4240"),
            (-1, "ff"),
            (-112, "90"),
            (-113, "8770"),
            (-257, "860100"),
            (i64::MAX, "887fffffffffffffff"),
            (i64::MIN, "807fffffffffffffff"),
        ] {
            let mut written = Vec::new();
            push_vlong(&mut written, value);
            assert_eq!((hex::encode(&written).as_str(), take_vlong(&mut &written[..])), (bytes, Some(value)));
        }
    }
}
