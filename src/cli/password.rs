//! Keeps a password out of messages. Errors quote what they are about, so a URL in the wrong place is stopped first.

use std::env;

use clap::Command;

use super::exit::WrongInput;

const FLAG: &str = "--redis-url";
const VARIABLE: &str = "SIDEFLAKE_REDIS_URL";

/// Refuses what looks like a URL with a login, in any argument or variable of `command` that is not meant for one.
pub fn check_placement(command: &Command) -> Result<(), WrongInput> {
    let misplaced = |place: String| {
        WrongInput(format!(
            "{place} looks like a URL with a password, so it is not shown; a Redis URL goes in {VARIABLE} or after {FLAG}"
        ))
    };
    // What follows `run --` is another program's, and no message quotes its arguments.
    let parsed = command.clone().try_get_matches().ok();
    let foreign = parsed.as_ref().and_then(|all| all.subcommand_matches("run")?.get_raw("command"));
    let mut own = arguments();
    own.truncate(own.len() - foreign.map_or(0, |words| words.len() - 1));
    if let Some(index) = own.iter().position(|(text, is_url)| !is_url && has_login(text)) {
        return Err(misplaced(format!("argument {}", index + 1)));
    }
    let flags = command.get_subcommands().chain([command]).flat_map(Command::get_arguments);
    let mut names = flags.filter_map(|flag| flag.get_env()).filter(|name| *name != VARIABLE);
    match names.find(|name| env::var_os(name).is_some_and(|value| has_login(&value.to_string_lossy()))) {
        Some(name) => Err(misplaced(name.display().to_string())),
        None => Ok(()),
    }
}

/// This command's arguments as a shell takes them. A Redis URL with a login is replaced by its variable.
pub fn arguments_to_paste() -> Vec<String> {
    let paste = |(text, is_url): (String, bool)| match is_url && has_login(&text) {
        true if text.starts_with(FLAG) => format!("{FLAG}=\"${VARIABLE}\""),
        true => format!("\"${VARIABLE}\""),
        false => shlex::try_quote(&text).expect("an argument holds no NUL").into_owned(),
    };
    arguments().into_iter().map(paste).collect()
}

/// Each argument, and whether it is the value of `FLAG`.
fn arguments() -> Vec<(String, bool)> {
    let (mut is_after_flag, mut flags_have_ended) = (false, false);
    let classify = |text: String| {
        let is_url = is_after_flag || text.strip_prefix(FLAG).is_some_and(|rest| rest.starts_with('='));
        is_after_flag = text == FLAG;
        flags_have_ended |= text == "--";
        (text, is_url && !flags_have_ended)
    };
    env::args_os().skip(1).map(|text| text.to_string_lossy().into_owned()).map(classify).collect()
}

/// As in `redis://:PASSWORD@HOST`, `USER:PASSWORD@HOST` and `unix:///PATH?pass=PASSWORD`.
fn has_login(text: &str) -> bool {
    let is_path = text.starts_with(['/', '.']) && !text.contains("://");
    !is_path && text.split_once(':').is_some_and(|(_, rest)| rest.contains('@') || rest.contains("pass="))
}
