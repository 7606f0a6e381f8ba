use zester_state::prelude::*;

/// A boxed comment for the top of a managed file. The default text is Salt's, so that a file stays the same.
#[function("slsutil.banner")]
fn banner(
    _: &Context,
    #[param(default = 72)] width: u16,
    #[param(default = "#")] commentchar: String,
    #[param(default = "#")] borderchar: String,
    blockstart: Option<String>,
    blockend: Option<String>,
    #[param(default = "THIS FILE IS MANAGED BY SALT - DO NOT EDIT")] title: String,
    text: Option<String>,
    #[param(default)] newline: bool,
) -> Result<String> {
    let text = text.as_deref().unwrap_or(
        "The contents of this file are managed by Salt. Any changes to this file may be overwritten automatically and without warning.",
    );
    let (width, left, right) = (usize::from(width), commentchar.trim_end(), commentchar.trim());
    let Some(room) = width.checked_sub(length(left) + length(right) + 2).filter(|room| *room > 0) else {
        fail!("Width is too small to render banner");
    };
    let border = format!("{commentchar}{}{right}", borderchar.chars().take(1).collect::<String>().repeat(room + 2));
    let spacer = format!("{commentchar}{}{commentchar}", " ".repeat(width.saturating_sub(2 * length(&commentchar))));
    let framed = |line: String| format!("{left} {line:room$} {right}");
    let centred = |line: String| {
        // Python gives the odd space to the left only when the width is odd.
        let spare = room - length(&line);
        " ".repeat(spare / 2 + (spare & room & 1)) + &line
    };
    let mut lines = Vec::from_iter(blockstart);
    lines.extend([border.clone(), spacer.clone()]);
    lines.extend(wrapped(&title, room).into_iter().map(centred).map(framed));
    lines.push(spacer);
    lines.extend(wrapped(text, room).into_iter().map(framed));
    lines.push(border);
    lines.extend(blockend.into_iter().chain(newline.then(String::new)));
    Ok(lines.join("\n"))
}

fn length(text: &str) -> usize {
    text.chars().count()
}

fn wrapped(text: &str, room: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if length(line) + 1 + length(word) <= room => line.extend([" ", word]),
            _ => lines.extend(word.chars().collect::<Vec<_>>().chunks(room).map(String::from_iter)),
        }
    }
    lines
}
