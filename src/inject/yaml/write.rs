//! From a tree to text in block style.

use super::node::{Content, Node, Scalar};

/// Indentation can make a deep document hundreds of times larger.
const MAX_BYTES: usize = 256 << 20;

pub fn write(out: &mut String, document: &Node) -> Result<(), String> {
    write_comments(out, document, "")?;
    write_children(out, document, "", false)
}

/// With `follows_dash`, the first child goes on the line that a list's dash has begun.
fn write_children(out: &mut String, parent: &Node, indent: &str, mut follows_dash: bool) -> Result<(), String> {
    let inner = format!("{indent}  ");
    let items = parent.items().iter().map(|item| (None, item));
    for (key, value) in items.chain(parent.entries().iter().map(|(key, value)| (Some(key), value))) {
        let commented = key.unwrap_or(value);
        if std::mem::take(&mut follows_dash) {
            out.push(' ');
        } else {
            write_comments(out, commented, indent)?;
            begin_line(out, indent)?;
        }
        out.push_str(&key.map_or("-".into(), |key| format!("{}:", inline(key))));
        let right =
            commented.comments.as_ref().and_then(|it| Some(format!(" #{}", it.right.as_ref()?))).unwrap_or_default();
        if let Some(first) = value.items().first().or(value.entries().first().map(|(key, _)| key)) {
            let shares_line = key.is_none() && right.is_empty() && first.comments_above().is_empty();
            if !shares_line {
                out.push_str(&format!("{right}\n"));
            }
            write_children(out, value, &inner, shares_line)?;
        } else if let Some((header, lines)) = literal(value) {
            out.push_str(&format!(" {header}{right}\n"));
            for line in lines.split('\n') {
                begin_line(out, if line.is_empty() { "" } else { &inner })?;
                out.extend([line, "\n"]);
            }
        } else {
            out.push_str(&format!(" {}{right}\n", inline(value)));
        }
    }
    Ok(())
}

fn write_comments(out: &mut String, node: &Node, indent: &str) -> Result<(), String> {
    node.comments_above().iter().try_for_each(|text| begin_line(out, indent).map(|()| out.extend(["#", text, "\n"])))
}

fn begin_line(out: &mut String, indent: &str) -> Result<(), String> {
    if out.len() > MAX_BYTES {
        return Err(format!("the result would be larger than the limit of {} MiB; split the input", MAX_BYTES >> 20));
    }
    out.push_str(indent);
    Ok(())
}

/// The header and the lines of a script or a file, where a literal block holds it exactly.
fn literal(node: &Node) -> Option<(&str, &str)> {
    let Content::Scalar(Scalar { text, tag: None, .. }) = &node.content else { return None };
    let (header, lines) = text.strip_suffix('\n').map_or(("|-", &**text), |lines| ("|", lines));
    let is_exact = !lines.is_empty() && lines == lines.trim() && !lines.contains(|c| c != '\n' && needs_escape(c));
    (text.contains('\n') && is_exact).then_some((header, lines))
}

/// A scalar, or an empty collection.
fn inline(node: &Node) -> String {
    match &node.content {
        Content::List(_) => "[]".into(),
        Content::Mapping(_) => "{}".into(),
        Content::Scalar(Scalar { text, is_quoted, tag }) => {
            let text = if *is_quoted { quoted(text) } else { text.to_string() };
            tag.as_ref().map(|tag| format!("{tag} ")).unwrap_or_default() + &text
        }
    }
}

fn quoted(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".into(),
        '\t' => "\\t".into(),
        _ if needs_escape(c) => format!("\\u{:04x}", u32::from(c)),
        _ => c.into(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

/// YAML 1.1 forbids these, or takes them for line breaks.
fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}
