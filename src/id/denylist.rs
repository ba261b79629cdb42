//! Codes that are never issued.

use std::sync::LazyLock;

use aho_corasick::automaton::Automaton;
use aho_corasick::dfa::DFA;
use aho_corasick::nfa::contiguous::NFA;
use aho_corasick::{Anchored, StartKind};

use super::alphabet::Alphabet;
use super::code::Shape;

/// Paths that a link shortener is likely to need for itself. These are denied as whole codes only.
const RESERVED: &str = "about account admin api app assets auth blog config contact dashboard docs download false favicon \
    health healthz help home images index legal livez login logout metrics new null password pricing privacy profile \
    readyz register robots root search security settings signin signout signup sitemap static status support terms true \
    undefined user users www";

/// `decode` rejects these words, so a longer list would disown issued codes. That is why the crate's version is pinned.
/// One table for all generators, since it takes half a megabyte.
static OFFENSIVE_ANYWHERE: LazyLock<DFA> = LazyLock::new(|| {
    let words = sqids::default_blocklist();
    DFA::builder()
        .ascii_case_insensitive(true)
        .prefilter(false)
        .start_kind(StartKind::Unanchored)
        .build(words.iter().filter(|word| word.chars().all(Alphabet::can_be_digit)))
        .expect("the list is short")
});

pub struct Denylist {
    offensive: &'static DFA,
    reserved: Vec<&'static str>,
    /// The pool file's words. This form is slower than a table, and a tenth of its size.
    extra: Option<NFA>,
}

impl Denylist {
    /// The built-in words and `extra`, for codes of this shape.
    pub fn new(shape: &Shape, extra: &[String]) -> Self {
        let build = || NFA::builder().ascii_case_insensitive(true).prefilter(false).build(extra);
        Self {
            offensive: &OFFENSIVE_ANYWHERE,
            reserved: RESERVED.split_whitespace().filter(|word| word.len() == shape.length).collect(),
            extra: (!extra.is_empty()).then(|| build().expect("the pool file limits the words")),
        }
    }

    #[inline]
    pub fn denies(&self, code: &[u8]) -> bool {
        self.denies_built_in(code) || self.extra.as_ref().is_some_and(|words| finds(words, code))
    }

    /// Whether `code` is denied whatever the pool file says.
    #[inline]
    pub fn denies_built_in(&self, code: &[u8]) -> bool {
        finds(self.offensive, code) || self.reserved.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(code))
    }
}

/// Stepping by hand spares the set-up of a search, which costs more than a short code does.
#[inline]
fn finds(words: &impl Automaton, code: &[u8]) -> bool {
    let mut state = words.start_state(Anchored::No).expect("it was built for unanchored searches");
    let mut found = false;
    for &byte in code {
        state = words.next_state(Anchored::No, state, byte);
        found |= words.is_match(state);
    }
    found
}
