//! A stream of documents, cut where kubectl cuts it. Only one is held as a tree at a time.

use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value};

use super::node::Node;
use super::read::read;
use super::write::write;

/// Kubernetes stores no object of over 1.5 MiB, so only a `List` gets near this.
const MAX_DOCUMENT_BYTES: usize = 8 << 20;

type Edit<'a> = &'a mut dyn FnMut(&mut Node) -> Result<(), String>;

/// Passes each document to `edit`, and keeps the very bytes of those that it leaves as they are. JSON becomes YAML.
pub fn edit_documents(stream: &str, edit: Edit) -> Result<String, String> {
    match json_objects(stream) {
        Some(objects) => edit_json(&objects, edit),
        None => edit_yaml(stream, edit),
    }
}

/// `None` unless the stream has nothing else.
fn json_objects(stream: &str) -> Option<Vec<&str>> {
    let (mut values, mut objects, mut start) = (Deserializer::from_str(stream).into_iter::<IgnoredAny>(), vec![], 0);
    while let Some(value) = values.next() {
        let text = stream[start..values.byte_offset()].trim_start();
        objects.push(value.ok().map(|_| text).filter(|text| text.starts_with('{'))?);
        start = values.byte_offset();
    }
    Some(objects)
}

fn edit_json(objects: &[&str], edit: Edit) -> Result<String, String> {
    let mut out = String::new();
    for (number, text) in (1..).zip(objects) {
        check_size(text, format_args!("object {number}"))?;
        let parsed = serde_json::from_str::<Value>(text);
        let mut object = parsed.map_err(|error| format!("object {number} is not valid JSON: {error}"))?.into();
        edit(&mut object)?;
        out.push_str(if number > 1 { "---\n" } else { "" });
        write(&mut out, &object)?;
    }
    Ok(out)
}

fn edit_yaml(stream: &str, edit: Edit) -> Result<String, String> {
    let (mut out, mut aliased_bytes) = (String::new(), 0);
    let (mut start, mut end, mut first_line) = (0, 0, 1);
    // The empty line ends the last document.
    for (index, line) in stream.split_inclusive('\n').chain([""]).enumerate() {
        if line.is_empty() || is_separator(line) {
            let text = &stream[start..end];
            check_size(text, format_args!("the document at line {first_line}"))?;
            let before = read(text, first_line, &mut aliased_bytes)?;
            let mut after = before.clone();
            edit(&mut after)?;
            if after == before {
                out.push_str(text);
            } else {
                rewrite(&mut out, text, first_line, &after)?;
            }
            out.push_str(line);
            (start, first_line) = (end + line.len(), index + 2);
        }
        end += line.len();
    }
    Ok(out)
}

fn is_separator(line: &str) -> bool {
    line.strip_prefix("---").map(str::trim).is_some_and(|rest| rest.is_empty() || rest.starts_with('#'))
}

fn check_size(document: &str, name: std::fmt::Arguments) -> Result<(), String> {
    if document.len() > MAX_DOCUMENT_BYTES {
        let limit = MAX_DOCUMENT_BYTES >> 20;
        return Err(format!("{name} is larger than the limit of {limit} MiB; if it is a List, split it"));
    }
    Ok(())
}

/// Writes `document` in place of `text`, with the same line ends.
fn rewrite(out: &mut String, text: &str, first_line: usize, document: &Node) -> Result<(), String> {
    // Kubernetes takes these for line breaks, and the parser does not.
    if let Some(index) = text.lines().position(|line| line.contains(['\u{85}', '\u{2028}', '\u{2029}'])) {
        let line = first_line + index;
        return Err(format!("line {line} has a Unicode line separator; write it as \\N, \\L or \\P in double quotes"));
    }
    let start = out.len();
    write(out, document)?;
    if text.contains("\r\n") {
        let written = out.split_off(start);
        out.push_str(&written.replace('\n', "\r\n"));
    }
    Ok(())
}
