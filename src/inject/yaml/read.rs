//! From the parser's events to a tree.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StrInput, options};

use super::node::{Comments, Content, Node};

/// A few lines of aliases can stand for gigabytes.
const MAX_ALIASED_BYTES: usize = 16 << 20;
/// What a value counts for, beside its text.
const BYTES_OF_A_VALUE: usize = 16;
/// The parser allows as much, and aliases must not go deeper: all that walks the tree recurses.
const MAX_DEPTH: usize = 510;
/// How many events after a key its line's comment may come.
const LOOKAHEAD: usize = 256;

/// Reads one document, which starts at `first_line` of its file. `aliased_bytes` is the sum for the whole file.
/// Errors quote nothing, since it may be a Secret.
pub fn read(text: &str, first_line: usize, aliased_bytes: &mut usize) -> Result<Node, String> {
    let mut reader = Reader {
        parser: Parser::new_from_str_with_options(text, options! { max_buffered_comment_events: usize::MAX }),
        first_line,
        events: VecDeque::new(),
        comments: VecDeque::new(),
        anchors: HashMap::new(),
        bytes: 0,
        aliased_bytes,
        depth: 0,
        deepest: 0,
    };
    reader.look_ahead()?;
    let mut document = if reader.events.is_empty() { Node::plain("") } else { reader.node()? };
    if let Some((line, _)) = reader.events.front() {
        return Err(format!("line {line} is in a new document: put `---` on a line of its own before it"));
    }
    // The comments at the end belong to no entry, and move to the top.
    let above = reader.comments.into_iter().map(|(_, text)| text).collect();
    document.comments = Some(Arc::new(Comments { above, right: None }));
    Ok(document)
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    first_line: usize,
    /// The next ones, each after its line.
    events: VecDeque<(usize, Event<'a>)>,
    comments: VecDeque<(usize, String)>,
    anchors: HashMap<usize, Anchored>,
    /// The size of all that has been read, with each alias written out.
    bytes: usize,
    aliased_bytes: &'a mut usize,
    depth: usize,
    /// The greatest depth within the node that is being read.
    deepest: usize,
}

#[derive(Clone)]
struct Anchored {
    node: Node,
    bytes: usize,
    height: usize,
}

impl<'a> Reader<'a> {
    fn node(&mut self) -> Result<Node, String> {
        let (line, event) = self.next_event()?;
        let (anchor, bytes_before) = (event.anchor_id(), self.bytes);
        self.depth += 1;
        let deepest_outside = std::mem::replace(&mut self.deepest, self.depth);
        let node = match event {
            Event::Scalar(text, style, _, tag) => {
                let tag = tag.map(|tag| tag.original());
                self.bytes += text.len() + tag.as_ref().map_or(0, String::len);
                // Only text can span lines.
                match style != ScalarStyle::Plain || text.contains('\n') {
                    true if tag.is_none() => Node::string(&text),
                    is_quoted => Node::scalar(&text, is_quoted, tag.as_deref()),
                }
            }
            Event::SequenceStart(..) => self.list()?,
            Event::MappingStart(..) => self.mapping()?,
            Event::Alias(anchor) => self.alias(anchor, line)?,
            _ => return Err(format!("line {line} is not valid YAML")),
        };
        self.bytes += BYTES_OF_A_VALUE;
        let (bytes, height) = (self.bytes - bytes_before, self.deepest - self.depth);
        self.anchors.extend(anchor.map(|anchor| (anchor, Anchored { node: node.clone(), bytes, height })));
        (self.depth, self.deepest) = (self.depth - 1, self.deepest.max(deepest_outside));
        Ok(node)
    }

    fn list(&mut self) -> Result<Node, String> {
        let mut items = Vec::new();
        while !self.ends_collection()? {
            items.push(self.commented_node()?);
        }
        Ok(Node::list(items))
    }

    /// As in Kubernetes, a later key replaces an earlier one, even when it comes from a merge.
    fn mapping(&mut self) -> Result<Node, String> {
        let (mut entries, mut places) = (Vec::new(), HashMap::new());
        while !self.ends_collection()? {
            let line = self.events.front().map_or(0, |(line, _)| *line);
            let (key, value) = (self.commented_node()?, self.node()?);
            let is_merge = key.text() == "<<" && key == Node::plain("<<");
            let given = if is_merge { self.merged(&value, line)? } else { vec![(key, value)] };
            for (key, value) in given {
                let Content::Scalar(name) = &key.content else {
                    return Err(format!("line {line}: a key must be text; is a template not rendered yet?"));
                };
                let place = *places.entry(name.clone()).or_insert(entries.len());
                match entries.get_mut(place) {
                    Some(earlier) => *earlier = (key, value),
                    None => entries.push((key, value)),
                }
            }
        }
        Ok(Node::mapping(entries))
    }

    fn merged(&mut self, value: &Node, line: usize) -> Result<Vec<(Node, Node)>, String> {
        let entries: Vec<_> = match &value.content {
            Content::Mapping(entries) => entries.to_vec(),
            Content::List(mappings) => mappings.iter().rev().flat_map(Node::entries).cloned().collect(),
            Content::Scalar(_) => return Err(format!("line {line}: `<<` takes a mapping, or a list of them")),
        };
        self.count_as_aliased(entries.iter().map(|(key, _)| BYTES_OF_A_VALUE + key.text().len()).sum(), line)?;
        Ok(entries)
    }

    fn alias(&mut self, anchor: usize, line: usize) -> Result<Node, String> {
        let Some(Anchored { node, bytes, height }) = self.anchors.get(&anchor).cloned() else {
            return Err(format!("line {line}: an alias is inside its own anchor"));
        };
        (self.bytes, self.deepest) = (self.bytes + bytes, self.depth + height);
        if self.deepest > MAX_DEPTH {
            return Err(format!("line {line}: the aliases nest deeper than {MAX_DEPTH} levels"));
        }
        self.count_as_aliased(bytes, line)?;
        Ok(node)
    }

    fn count_as_aliased(&mut self, bytes: usize, line: usize) -> Result<(), String> {
        *self.aliased_bytes += bytes;
        if *self.aliased_bytes > MAX_ALIASED_BYTES {
            return Err(format!("line {line}: the aliases expand too far, past {} MiB", MAX_ALIASED_BYTES >> 20));
        }
        Ok(())
    }

    /// The next item or key, with its comments.
    fn commented_node(&mut self) -> Result<Node, String> {
        let (line, event) = self.events.front().ok_or("the document ends early")?;
        let mut comments = Comments::default();
        while let Some((_, text)) = self.comments.pop_front_if(|(at, _)| *at < *line) {
            comments.above.push(text);
        }
        // After `- key: value`, the comment is the key's.
        if matches!(event, Event::Scalar(..)) {
            comments.right = self.comments.pop_front_if(|(at, _)| at == line).map(|(_, text)| text);
        }
        self.bytes += comments.above.iter().chain(&comments.right).map(|text| text.len() + 1).sum::<usize>();
        Ok(Node { comments: (comments != Comments::default()).then(|| comments.into()), ..self.node()? })
    }

    fn ends_collection(&mut self) -> Result<bool, String> {
        let is_end = matches!(self.events.front(), Some((_, Event::SequenceEnd | Event::MappingEnd)));
        if is_end {
            self.next_event()?;
        }
        Ok(is_end)
    }

    fn next_event(&mut self) -> Result<(usize, Event<'a>), String> {
        let next = self.events.pop_front().ok_or("the document ends early")?;
        self.look_ahead()?;
        Ok(next)
    }

    fn look_ahead(&mut self) -> Result<(), String> {
        while self.events.len() < LOOKAHEAD
            && let Some(event) = self.parser.next()
        {
            let (event, span) = event.map_err(|error| {
                format!("line {} is not valid YAML: {}", self.first_line + error.marker().line() - 1, error.info())
            })?;
            let line = self.first_line + span.start.line() - 1;
            match event {
                Event::Comment(text, _) => self.comments.push_back((line, text.into_owned())),
                Event::StreamStart | Event::StreamEnd | Event::DocumentStart(..) | Event::DocumentEnd => {}
                event => self.events.push_back((line, event)),
            }
        }
        Ok(())
    }
}
