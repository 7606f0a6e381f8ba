/// Decodes the inside of a string literal as Python does. An unknown escape keeps its backslash.
pub fn unescape(literal: &str) -> Result<String, String> {
    let mut out = String::with_capacity(literal.len());
    let mut rest = literal;
    while let Some((plain, after)) = rest.split_once('\\') {
        out.push_str(plain);
        rest = escape(after, &mut out)?;
    }
    out.push_str(rest);
    Ok(out)
}

/// Decodes the escape at the start of `text`, and returns what follows it.
fn escape<'a>(text: &'a str, out: &mut String) -> Result<&'a str, String> {
    let mut chars = text.chars();
    let Some(letter) = chars.next() else { return Err("a string ends with a backslash".into()) };
    let rest = chars.as_str();
    let mut code = |digits: &'a str, count: usize, radix: u32| {
        let (digits, rest) = digits.split_at_checked(count)?;
        let code = digits
            .chars()
            .try_fold(0u32, |code, digit| code.checked_mul(radix)?.checked_add(digit.to_digit(radix)?))?;
        out.push(char::from_u32(code)?);
        Some(rest)
    };
    let bad = || format!("bad \\{letter} escape in a string");
    let decoded = match letter {
        '\n' => return Ok(rest),
        'x' => return code(rest, 2, 16).ok_or_else(bad),
        'u' => return code(rest, 4, 16).ok_or_else(bad),
        'U' => return code(rest, 8, 16).ok_or_else(bad),
        '0'..='7' => {
            let count = text.bytes().take(3).take_while(|digit| matches!(digit, b'0'..=b'7')).count();
            return code(text, count, 8).ok_or_else(bad);
        }
        'N' => return Err("\\N{name} escapes are not supported: write \\uXXXX".into()),
        '\\' | '\'' | '"' => letter,
        'a' => '\x07',
        'b' => '\x08',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'v' => '\x0b',
        _ => {
            out.push('\\');
            letter
        }
    };
    out.push(decoded);
    Ok(rest)
}
