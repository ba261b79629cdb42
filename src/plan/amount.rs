//! Totals and rates as people type and read them.

use super::YEAR;
use crate::pool::value;
use crate::refusal::quoted;

const SCALES: [(f64, &str, &[&str]); 4] = [
    (1e12, "trillion", &["t", "tn"]),
    (1e9, "billion", &["b", "bn", "g"]),
    (1e6, "million", &["m", "mn", "mio"]),
    (1e3, "thousand", &["k"]),
];
const YEAR_SECONDS: f64 = YEAR.as_secs() as f64;
const PERIODS: [(f64, &str, &[&str]); 7] = [
    (YEAR_SECONDS, "year", &["y", "yr"]),
    (YEAR_SECONDS / 12.0, "month", &["mo"]),
    (604_800.0, "week", &["w"]),
    (86_400.0, "day", &["d"]),
    (3600.0, "hour", &["h", "hr"]),
    (60.0, "minute", &["min"]),
    (1.0, "second", &["s", "sec"]),
];
const LARGEST: f64 = 1e24;

/// `6e9`, `6B`, `6 billion` or `6,000,000,000`.
pub fn total(text: &str) -> Result<f64, String> {
    match amount(text)? {
        total if total >= 1.0 => Ok(total.round()),
        _ => Err(format!("{} is less than one ID", quoted(text))),
    }
}

/// IDs a second, from `500`, `10k/s` or `2M per day`.
pub fn rate(text: &str) -> Result<f64, String> {
    let (count, period) = text.split_once('/').or_else(|| text.split_once(" per ")).unwrap_or((text, "s"));
    let seconds = look_up(&PERIODS, period).ok_or_else(|| {
        format!("{} is ambiguous or not a period: write s, min, h, day, month or year", quoted(period))
    })?;
    Ok(amount(count)? / seconds)
}

fn amount(text: &str) -> Result<f64, String> {
    let text = text.trim();
    let (number, suffix) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let scale = if suffix.is_empty() { Some(1.0) } else { look_up(&SCALES, suffix) };
    let amount = value::decimal(number.trim_end())?.zip(scale).map(|((digits, exponent), scale)| {
        let power = 10f64.powi(exponent.abs());
        if exponent < 0 { digits as f64 * scale / power } else { digits as f64 * scale * power }
    });
    amount
        .filter(|amount| (1e-6..=LARGEST).contains(amount))
        .ok_or_else(|| format!("{} is not an amount above 0 and up to 1e24, such as 5000, 1.5M or 6e9", quoted(text)))
}

fn look_up(units: &[(f64, &str, &[&str])], text: &str) -> Option<f64> {
    let text = text.trim().to_lowercase();
    units.iter().find(|(_, name, others)| *name == text || others.contains(&text.as_str())).map(|(size, ..)| *size)
}

/// To three significant digits: `238,000`, `56.8 billion`, `9.2e18`.
pub fn in_words(amount: f64) -> String {
    let amount = rounded(amount);
    match SCALES[..3].iter().find(|(size, ..)| amount >= *size) {
        _ if amount >= 1e15 || amount < 1e-3 && amount > 0.0 => format!("{amount:.1e}"),
        Some((size, name, _)) => format!("{} {name}", rounded(amount / size)),
        None if amount >= 1e3 => format!("{},{:03}", amount as u32 / 1000, amount as u32 % 1000),
        None => amount.to_string(),
    }
}

pub fn seconds_in_words(seconds: f64) -> String {
    let mut periods = PERIODS.iter().filter(|(_, name, _)| !["month", "week"].contains(name));
    let (size, name, _) = periods.find(|(size, ..)| seconds >= *size).unwrap_or(&PERIODS[PERIODS.len() - 1]);
    let count = in_words(seconds / size);
    format!("{count} {name}{}", if count == "1" { "" } else { "s" })
}

fn rounded(amount: f64) -> f64 {
    format!("{amount:.2e}").parse().unwrap_or(amount)
}
