//! A YAML document as a tree, with aliases and merges resolved. A copy shares all that neither side has changed.

use std::sync::{Arc, LazyLock};

use serde_json::Value;

#[derive(Clone, Debug, Eq)]
pub struct Node {
    pub(super) content: Content,
    /// Those of a mapping's entry are on its key.
    pub(super) comments: Option<Arc<Comments>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Content {
    Scalar(Scalar),
    List(Arc<Vec<Node>>),
    Mapping(Arc<Vec<(Node, Node)>>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Scalar {
    pub text: Arc<str>,
    pub is_quoted: bool,
    pub tag: Option<Arc<str>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Comments {
    pub above: Vec<String>,
    pub right: Option<String>,
}

static MISSING: LazyLock<Node> = LazyLock::new(|| Node::plain(""));

impl Node {
    pub(super) fn scalar(text: &str, is_quoted: bool, tag: Option<&str>) -> Self {
        let scalar = Scalar { text: text.into(), is_quoted, tag: tag.map(Arc::from) };
        Self { content: Content::Scalar(scalar), comments: None }
    }

    pub(super) fn list(mut items: Vec<Self>) -> Self {
        items.shrink_to_fit();
        Self { content: Content::List(items.into()), comments: None }
    }

    pub(super) fn mapping(mut entries: Vec<(Self, Self)>) -> Self {
        entries.shrink_to_fit();
        Self { content: Content::Mapping(entries.into()), comments: None }
    }

    /// Without quotes, such as a number.
    pub fn plain(text: &str) -> Self {
        Self::scalar(text, false, None)
    }

    /// Text, in quotes unless it is a word that means the same without them.
    pub fn string(text: &str) -> Self {
        const KEYWORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
        let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
            && !KEYWORDS.iter().any(|keyword| keyword.eq_ignore_ascii_case(text));
        Self::scalar(text, !is_word, None)
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.content, Content::Scalar(Scalar { text, is_quoted: false, tag: None })
            if matches!(&**text, "" | "~" | "null" | "Null" | "NULL"))
    }

    pub fn is_true(&self) -> bool {
        ["true", "yes", "y", "on"].iter().any(|word| word.eq_ignore_ascii_case(self.text()))
    }

    /// A scalar as it was typed. Anything else, and null, is empty.
    pub fn text(&self) -> &str {
        match &self.content {
            Content::Scalar(scalar) if !self.is_null() => &scalar.text,
            _ => "",
        }
    }

    pub fn items(&self) -> &[Node] {
        if let Content::List(items) = &self.content { items } else { &[] }
    }

    pub fn entries(&self) -> &[(Node, Node)] {
        if let Content::Mapping(entries) = &self.content { entries } else { &[] }
    }

    /// Null if it is missing.
    pub fn get(&self, key: &str) -> &Node {
        self.entries().iter().find(|(name, _)| name.text() == key).map_or(&MISSING, |(_, value)| value)
    }

    /// The value under `key`, which is added if it is missing.
    pub fn get_mut(&mut self, key: &str) -> Result<&mut Node, String> {
        if self.is_null() {
            self.content = Content::Mapping(Arc::default());
        }
        let Content::Mapping(entries) = &mut self.content else {
            return Err(format!("expected a mapping around `{key}`"));
        };
        let entries = Arc::make_mut(entries);
        let index = entries.iter().position(|(name, _)| name.text() == key).unwrap_or_else(|| {
            entries.push((Self::string(key), MISSING.clone()));
            entries.len() - 1
        });
        Ok(&mut entries[index].1)
    }

    /// The list under `key`, which is added if it is missing.
    pub fn list_mut(&mut self, key: &str) -> Result<&mut Vec<Node>, String> {
        let value = self.get_mut(key)?;
        if value.is_null() {
            value.content = Content::List(Arc::default());
        }
        let Content::List(items) = &mut value.content else { return Err(format!("`{key}` is not a list")) };
        Ok(Arc::make_mut(items))
    }

    /// The values of a mapping, each with its key, or the items of a list, each with none.
    pub fn children_mut(&mut self) -> Box<dyn Iterator<Item = (Option<&str>, &mut Node)> + '_> {
        match &mut self.content {
            Content::Scalar(_) => Box::new(std::iter::empty()),
            Content::List(items) => Box::new(Arc::make_mut(items).iter_mut().map(|item| (None, item))),
            Content::Mapping(entries) => {
                Box::new(Arc::make_mut(entries).iter_mut().map(|(key, value)| (Some(key.text()), value)))
            }
        }
    }

    pub fn remove(&mut self, key: &str) {
        if let Content::Mapping(entries) = &mut self.content {
            Arc::make_mut(entries).retain(|(name, _)| name.text() != key);
        }
    }

    pub(super) fn comments_above(&self) -> &[String] {
        self.comments.as_ref().map_or(&[], |comments| &comments.above)
    }
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.content == other.content
    }
}

impl From<Value> for Node {
    fn from(value: Value) -> Self {
        match value {
            Value::String(text) => Self::string(&text),
            Value::Array(items) => Self::list(items.into_iter().map(Self::from).collect()),
            Value::Object(fields) => {
                Self::mapping(fields.into_iter().map(|(key, value)| (Self::string(&key), value.into())).collect())
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => Self::plain(&value.to_string()),
        }
    }
}
