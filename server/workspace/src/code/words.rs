//! Splits a command into its arguments. Nothing is expanded or run.

/// As this system would. `None` if a quote is not closed.
pub fn split(command: &str) -> Option<Vec<String>> {
    let command = command.replace('\r', "");
    if cfg!(windows) {
        return Some(split_as_on_windows(&command));
    }
    // Under WSL a project may have been configured from the other side.
    let has_drive = command.contains(":\\") || command.contains(":/");
    shlex::split(&command).or_else(|| has_drive.then(|| split_as_on_windows(&command)))
}

/// There an apostrophe is a letter, and backslashes escape only before a quote.
fn split_as_on_windows(command: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut is_quoted = false;
    let mut backslashes = 0;
    for character in command.chars() {
        if character == '"' {
            let word = word.get_or_insert_default();
            let is_escaped = backslashes % 2 == 1;
            word.truncate(word.len() - usize::div_ceil(backslashes, 2));
            if is_escaped {
                word.push('"');
            } else {
                is_quoted = !is_quoted;
            }
        } else if character.is_ascii_whitespace() && !is_quoted {
            words.extend(word.take());
        } else {
            word.get_or_insert_default().push(character);
        }
        backslashes = if character == '\\' {
            backslashes + 1
        } else {
            0
        };
    }
    words.extend(word);
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_has_its_own_rules() {
        let command = r#"nvcc -IC:\O'Neil\inc "-IC:\my files\\" -DN=\"x\" "" \\host\O'Neil\#k.cu"#;
        let expected = [
            "nvcc",
            r"-IC:\O'Neil\inc",
            r"-IC:\my files\",
            "-DN=\"x\"",
            "",
            r"\\host\O'Neil\#k.cu",
        ];
        assert_eq!(split_as_on_windows(command), expected);
        assert_eq!(
            split(r"nvcc C:\O'Neil\k.cu").unwrap(),
            ["nvcc", r"C:\O'Neil\k.cu"]
        );
    }
}
