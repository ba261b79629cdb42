//! Scrambled codes and the denylist.

use sideflake::id::code::{Coder, Pace, Scramble};
use sideflake::id::denylist::Denylist;
use sideflake::id::key::PoolKey;
use sideflake::time::UnixMs;

use crate::given::{code_of, coder, kind};

/// The codes are decimal, so each is its own index among all codes.
fn assert_one_to_one(settings: &str, space: u64) {
    let coder = coder(&kind(&format!("kind: code, alphabet: digits, {settings}")), "pin");
    let (mut seen, mut value) = (vec![false; space as usize], 0);
    coder.write(0..space, |code| {
        let code = str::from_utf8(code).unwrap();
        assert_eq!(code.len(), space.ilog10() as usize);
        assert!(!std::mem::replace(&mut seen[code.parse::<usize>().unwrap()], true), "{code} repeats");
        assert_eq!(coder.read(code), Ok(value));
        value += 1;
    });
    assert_eq!(value, space);
}

#[test]
fn ff1_maps_a_whole_space_one_to_one_and_back() {
    assert_one_to_one("length: 6", 1_000_000);
}

#[test]
fn multiply_maps_a_whole_space_one_to_one_and_back() {
    assert_one_to_one("length: 5, scramble: multiply, multiplier: 1580030173", 100_000);
    assert_one_to_one("length: 1, scramble: multiply, multiplier: 7", 10);
}

#[test]
fn a_code_depends_on_the_key_and_on_the_generator() {
    let kind = kind("kind: code");
    let (shape, _) = kind.shape_and_deny().unwrap();
    let code = code_of(&coder(&kind, "link"), 1);
    assert_ne!(code, code_of(&coder(&kind, "invite"), 1));
    assert_ne!(code, code_of(&Coder::new(shape, Scramble::Ff1, &PoolKey([0; 32]), "link"), 1));
}

#[test]
fn a_code_that_no_counter_reaches_does_not_decode() {
    let coder = coder(&kind("kind: code, length: 20"), "code");
    assert_eq!(coder.read(&code_of(&coder, (1 << 63) - 1)), Ok((1 << 63) - 1));
    assert!(coder.read(&code_of(&coder, 1 << 63)).is_err());
}

#[test]
fn crockford_forgives_case_look_alikes_and_hyphens() {
    let coder = coder(&kind("kind: code, length: 8, alphabet: crockford32"), "voucher");
    let value = coder.read("AB01XY10").unwrap();
    for typed in ["ab01xy10", "ABO1XYIO", "aboLxyio", "ABolXY10", "AB01-XY10"] {
        assert_eq!(coder.read(typed), Ok(value), "{typed}");
    }
    for wrong in ["AB01XY1U", "AB01XY1", "AB01XY100", "AB01 XY10"] {
        assert!(coder.read(wrong).is_err(), "{wrong}");
    }
}

#[test]
fn other_alphabets_forgive_nothing() {
    let base62 = coder(&kind("kind: code"), "code");
    assert_ne!(base62.read("abcdef0"), base62.read("Abcdef0"));
    assert_ne!(base62.read("abcdef0"), base62.read("abcdefO"));
    assert!(coder(&kind("kind: code, alphabet: base58"), "code").read("abcdef0").is_err());
}

fn denylist(settings: &str) -> Denylist {
    let kind = kind(&format!("kind: code, {settings}"));
    let (shape, deny) = kind.shape_and_deny().unwrap();
    Denylist::new(shape, deny)
}

#[test]
fn a_denied_word_is_found_anywhere_in_any_case() {
    let denylist = denylist("deny: [Free]");
    for code in ["free222", "22FREE2", "222fReE", "ffreee2", "22Shit2"] {
        assert!(denylist.denies(code.as_bytes()), "{code}");
    }
    for code in ["fre2e22", "ee222fr", "2222222"] {
        assert!(!denylist.denies(code.as_bytes()), "{code}");
    }
}

#[test]
fn a_reserved_word_is_denied_only_as_a_whole_code() {
    assert!(denylist("length: 5").denies(b"admin") && denylist("length: 5").denies(b"AdMin"));
    assert!(!denylist("length: 6").denies(b"admin2"));
}

#[test]
fn the_denylist_agrees_with_a_plain_search_over_a_whole_space() {
    let settings = "length: 5, alphabet: abcABC, scramble: multiply, multiplier: 1, deny: [abc, cc, abab]";
    let (denylist, mut denied) = (denylist(settings), 0);
    coder(&kind(&format!("kind: code, {settings}")), "code").write(0..6u64.pow(5), |code| {
        let text = str::from_utf8(code).unwrap().to_lowercase();
        let holds_word = ["abc", "cc", "abab"].iter().any(|word| text.contains(word));
        assert_eq!(denylist.denies(code), holds_word || denylist.denies_built_in(code), "{text}");
        denied += u32::from(holds_word);
    });
    assert!(denied > 1000);
}

#[test]
fn the_pace_spends_a_space_in_a_hundred_years() {
    let (pace, half) = (Pace { space: 1_000_000 }, Pace::LIFETIME / 2);
    let times = [UnixMs(0), UnixMs::ORIGIN, UnixMs::ORIGIN + half, UnixMs(i64::MAX)];
    assert_eq!(times.map(|time| pace.at(time)), [0, 0, 500_000, 1_000_000]);
    assert_eq!(pace.lead(500_000, UnixMs::ORIGIN), half);
    assert!(pace.lead(400_000, UnixMs::ORIGIN + half).is_zero());
}
