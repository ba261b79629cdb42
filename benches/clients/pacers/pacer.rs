//! The pacer for Rust; see ../main.py.

use std::cell::Cell;
use std::hint::black_box;
use std::time::{Duration, Instant};

use sideflake::client::Generator;

fn main() {
    let (keys, slow_keys) = (Generator::new("snowflake"), Generator::new("js53"));
    let peer = snowflaked::sync::Generator::new(1);
    let calls = Cell::new(0);
    let mixed_count = || match calls.replace(calls.get() + 1) {
        call if call % 100 == 0 => 1000,
        call if call % 10 == 0 => 10,
        _ => 1,
    };
    for line in std::io::stdin().lines().map(Result::unwrap) {
        let (name, numbers) = line.split_once(' ').unwrap();
        let numbers: Vec<u64> = numbers.split(' ').map(|word| word.parse().unwrap()).collect();
        let numbers = numbers.try_into().unwrap();
        match name {
            "peer" => pace(numbers, || peer.generate()),
            "mixed" => pace(numbers, || match mixed_count() {
                1 => keys.blocking_next().unwrap(),
                count => black_box(keys.blocking_batch(count).unwrap())[0],
            }),
            "mixed-peer" => pace(numbers, || match mixed_count() {
                1 => peer.generate(),
                count => black_box((0..count).map(|_| peer.generate()).collect::<Vec<u64>>())[0],
            }),
            "js53" => pace(numbers, || slow_keys.blocking_next().unwrap()),
            _ => pace(numbers, || keys.blocking_next().unwrap()),
        }
    }
}

fn pace([burst, gap, millis]: [u64; 3], next: impl Fn() -> u64) {
    let (mut count, mut spent, mut due) = (0, Duration::ZERO, Instant::now());
    let end = due + Duration::from_millis(millis);
    while let start = Instant::now()
        && start < end
    {
        if start >= due {
            for _ in 0..burst {
                black_box(next());
            }
            spent += start.elapsed();
            (count, due) = (count + burst, start + Duration::from_micros(gap));
        }
    }
    println!("{count} {}", spent.as_nanos());
}
