//! How many IDs `TAKE` gives.

use std::time::Duration;

use sideflake::engine::{Consumption, Portion};

use crate::given::spec;

fn portion(settings: &str, used: u32, micros: u64, waiting: u32) -> Portion {
    portion_after(None, settings, used, micros, waiting)
}

fn portion_after(after: Option<u64>, settings: &str, used: u32, micros: u64, waiting: u32) -> Portion {
    let consumption = Consumption { used, elapsed: Duration::from_micros(micros), waiting, after };
    Portion::of(&spec(&format!("kind: {settings}")), consumption)
}

#[test]
fn a_portion_follows_the_rate_of_use() {
    for (settings, used, micros, waiting, count) in [
        ("snowflake", 0, 0, 1, 1),
        ("snowflake", 3840, 60_000_000, 1, 1),
        ("snowflake", 8, 0, 1, 16),
        ("snowflake", 1024, 0, 1, 2048),
        ("snowflake", 20, 5000, 1, 20),
        ("snowflake", 1, 5000, 30, 30),
        ("snowflake", u32::MAX, 0, u32::MAX, 3840),
        ("snowflake", 0, u64::MAX, 0, 1),
        ("code", 10, 1_000_000, 1, 10),
    ] {
        let portion = portion(settings, used, micros, waiting);
        assert_eq!((portion.count, portion.asks_ahead), (count, false), "{used} in {micros} µs");
    }
}

#[test]
fn a_steady_client_asks_ahead_for_a_third_of_a_lifetime() {
    for (settings, used, micros, count) in [
        ("snowflake", 50, 5000, 33),
        ("snowflake", 3840, 3840, 3333),
        ("snowflake", 3840, 1, 3840),
        ("code", 100, 1_000_000, 66),
    ] {
        let portion = portion(settings, used, micros, 0);
        assert_eq!((portion.count, portion.asks_ahead), (count, true), "{used} in {micros} µs");
    }
    assert!(!portion("snowflake, layout: js53", 100, 10_000, 0).asks_ahead);
}

#[test]
fn a_client_with_a_strip_asks_ahead_only_if_it_outgrows_that() {
    for (used, micros, count, asks_ahead) in
        [(1, 60_000_000, 1, false), (500, 5_000_000, 32, false), (100, 5000, 100, false), (500, 5000, 333, true)]
    {
        let portion = portion_after(Some(1), "snowflake", used, micros, 1);
        assert_eq!((portion.count, portion.asks_ahead), (count, asks_ahead), "{used} in {micros} µs");
    }
}

#[test]
fn scarce_ids_go_only_to_callers_that_wait() {
    for settings in ["snowflake, layout: js53", "snowflake, layout: sonyflake", "mulsid", "random"] {
        assert_eq!(portion(settings, 100, 1, 3).count, 3, "{settings}");
    }
    for settings in ["objectid", "mulsid, mode: monotonic", "uuid7", "counter"] {
        assert_eq!(portion(settings, 100, 1, 3).count, 200, "{settings}");
    }
}

#[test]
fn ids_that_bear_a_time_are_kept_for_less() {
    let lifetime = |settings| portion(settings, 0, 0, 1).lifetime.as_millis();
    assert_eq!(["snowflake", "uuid7", "typeid", "dated"].map(lifetime), [10; 4]);
    assert_eq!(["code", "counter", "uuid4", "random"].map(lifetime), [2000; 4]);
}
