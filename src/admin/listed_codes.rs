//! `advance` for the kinds that are unique by check: it claims each listed code.

use super::advance::{AdvanceOptions, Advanced, Draft, Target};
use super::list::{Line, Lines};
use super::{Admin, AdminError, Result, until_settled};
use crate::id::alphabet::Alphabet;
use crate::pool::GeneratorSpec;
use crate::record::{Address, Amendment, Call, Claim, Reply, StoreError};
use crate::store::Store;

const CODES_AT_ONCE: usize = 10_000;

impl<S: Store> Admin<'_, S> {
    pub(super) async fn advance_claims(
        &self,
        mut draft: Draft<'_>,
        target: Target<'_>,
        options: AdvanceOptions,
    ) -> Result<Advanced> {
        let (name, address) = (draft.name, draft.address.clone());
        let lines = match target {
            Target::PastIds(lines) => Some(lines),
            Target::To { value: 0, day: None } => None,
            Target::To { .. } => {
                Err(AdminError::Invalid(format!("{name} has no counter; list its codes with --past-ids")))?
            }
        };
        draft.check(options)?;
        let Reply { history, time, claims, .. } =
            self.store.call(&Call::Claim(address.clone(), Claim::default())).await?;
        // All in one history, or the mend would vouch for codes that are lost again.
        let list = async |codes, mended| {
            let call = Call::Amend(address.clone(), Amendment::List { history: history.clone(), codes, mended });
            self.store.call(&call).await.map_err(|error| match error {
                StoreError::Conflict => {
                    StoreError::Unavailable("Redis restarted or failed over; run this again".into())
                }
                error => error,
            })
        };
        let write = async |codes| if options.dry_run { Ok(()) } else { list(codes, None).await.map(drop) };
        let codes = match lines {
            Some(lines) => claim_listed(&mut draft, lines, write).await?,
            None => 0,
        };
        // Only now, so that a list that breaks off mends nothing. It must pass for the latest, whatever the clock says.
        if !options.dry_run {
            self.outdate(&address).await?;
            let marked = self.read(&Address::Mark(name.clone())).await?.mark().map(|(mark, _)| mark.seen);
            let last = marked.into_iter().chain(claims.map(|claims| claims.seen)).map(|seen| seen.mended).max();
            let mended = (time.0 as u64).max(last.unwrap_or(0) + 1);
            self.raise_mark(name, list(Vec::new(), Some(mended)).await?).await?;
        }
        Ok(Advanced { codes: Some(codes), ..self.carry_out(draft, options).await? })
    }

    /// Writes a record as it is. A freeze that a stopped sidecar sent may still be on its way, and then conflicts.
    async fn outdate(&self, address: &Address) -> Result<()> {
        until_settled(async || {
            let Some((record, version)) = self.read(address).await?.found else { return Ok(()) };
            Ok(self.swap(address, Some(version), record).await.map(drop)?)
        })
        .await
    }
}

async fn claim_listed(
    draft: &mut Draft<'_>,
    lines: Lines<'_>,
    write: impl AsyncFn(Vec<String>) -> Result<(), StoreError>,
) -> Result<u64> {
    let name = draft.name;
    let (mut codes, mut count) = (Vec::new(), 0);
    for line in lines {
        let line = line.map_err(AdminError::Invalid)?;
        if let Some(code) = code_in(&line.text, &draft.spec) {
            codes.push(code);
            count += 1;
        } else {
            check_cannot_collide(&line, &draft.spec)?;
            codes.extend(with_zeros_restored(&line.text, &draft.spec));
            draft.passed_over.add(line);
        }
        if codes.len() == CODES_AT_ONCE {
            write(std::mem::take(&mut codes)).await?;
        }
    }
    let advice = format!("if {name} never issued one, use --to 0");
    match &draft.passed_over.first {
        _ if count > 0 => Ok(write(codes).await.map(|()| count)?),
        None => Err(AdminError::Invalid(format!("the file lists no IDs; {advice}"))),
        Some(line) => Err(AdminError::Invalid(format!(
            "{line} is not a code of {name}, and nor is any other line: {}; {advice}",
            draft.spec.read_id(&line.text, None).expect_err("it was passed over")
        ))),
    }
}

/// What the store holds for an ID: its core.
fn code_in(text: &str, spec: &GeneratorSpec) -> Option<String> {
    let id = spec.read_id(text, None).ok()?.id;
    Some(spec.wrapping.core_of(&id[spec.wrapping.prefix.len()..]).into())
}

/// A line that is no code is harmless, unless it holds one or once was one.
fn check_cannot_collide(line: &Line, spec: &GeneratorSpec) -> Result<()> {
    let text = line.text.as_str();
    let is_separator = |c| !Alphabet::can_be_digit(c) && !spec.wrapping.prefix.contains(c);
    let cause = if text.contains(['+', '.']) && text.parse::<f64>().is_ok() {
        "is a code that a spreadsheet took for a number; export the column as text"
    } else if text.split(is_separator).any(|part| code_in(part, spec).is_some()) {
        "has a code among other text; give one bare code a line"
    } else {
        return Ok(());
    };
    Err(AdminError::Invalid(format!("{line} {cause}")))
}

/// A spreadsheet or an integer column drops leading zeros. Claiming one code too many costs less than missing one.
fn with_zeros_restored(text: &str, spec: &GeneratorSpec) -> Option<String> {
    let id = format!("{text:0>width$}", width = spec.wrapping.length(spec.kind.checked_shape()?.length));
    code_in(&id, spec).filter(|_| text.bytes().all(|byte| byte.is_ascii_digit()))
}
