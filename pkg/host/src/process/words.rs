use crate::{Error, Result};

/// Splits a command line at white space, honouring quotes and backslashes as Python's `shlex.split` does.
/// Unlike a shell it expands nothing, and `#` starts no comment.
pub fn split_words(line: &str) -> Result<Vec<String>> {
    let unfinished = || Error::Refused("the command line ends inside a quotation or after a backslash".into());
    let (mut words, mut word) = (Vec::new(), None::<String>);
    let mut quote = None;
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        if quote.is_none() && matches!(character, ' ' | '\t' | '\r' | '\n') {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match (quote, character) {
            (None, '\'' | '"') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            (None | Some('"'), '\\') => {
                let escaped = characters.next().ok_or_else(unfinished)?;
                if quote.is_some() && !matches!(escaped, '"' | '\\') {
                    word.push('\\');
                }
                word.push(escaped);
            }
            _ => word.push(character),
        }
    }
    if quote.is_some() {
        return Err(unfinished());
    }
    words.extend(word);
    Ok(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_group_words_and_nothing_is_expanded() {
        let words = split_words(r##" grep  #x 'a \ b'"c" "" "\$1 \"q\"" d\ e | $é"##).unwrap();
        assert_eq!(words, ["grep", "#x", r"a \ bc", "", r#"\$1 "q""#, "d e", "|", "$é"]);
        assert!(split_words("echo 'open").is_err());
        assert!(split_words("echo \\").is_err());
    }
}
