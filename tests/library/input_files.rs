//! Files named on the command line.

use std::process::{Command, Output};

use crate::pool_file::SAMPLE;

/// Runs the binary on a new local pool, with `bytes` as the file that ends each command.
fn run_with_file(commands: &[(&str, &[u8])]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    let outputs = commands.iter().map(|(command, bytes)| {
        std::fs::write(folder.path().join("file"), bytes).unwrap();
        let arguments = command.split(' ').chain(["file", "--store", "./store"]);
        Command::new(env!("CARGO_BIN_EXE_sideflake")).env_clear().current_dir(&folder).args(arguments).output().unwrap()
    });
    Vec::from_iter(outputs).pop().unwrap()
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn the_commands_read_files_from_windows_and_spreadsheets() {
    let pool_file = utf16(&SAMPLE.replace('\n', "\r\n"));
    for ids in [
        b"1200\n9000\n1300".to_vec(),
        b"\xef\xbb\xbf9000\r\n\r\n1300\r\n".to_vec(),
        b"1200\r9000\r".to_vec(),
        b"\"1200\",\n \"9000\";;\n".to_vec(),
        utf16("1200\r\n9000\r\n"),
    ] {
        let output = run_with_file(&[("apply --config", &pool_file), ("advance row --past-ids", &ids)]);
        assert_eq!(output.stdout, b"row: next is 9001 (was 1000)\n", "{output:?}");
    }
}

#[test]
fn the_commands_refuse_files_that_they_could_misread() {
    let apply = ("apply --config", SAMPLE.as_bytes());
    for (commands, cause) in [
        (vec![("apply --config", &b"\n"[..])], "is empty"),
        (vec![apply, ("advance row --past-ids", b"1200\n1.2E+06\n")], "line 2: \"1.2E+06\""),
        (vec![apply, ("advance row --past-ids", b"1,200\n")], "line 1: \"1,200\""),
        (vec![apply, ("advance row --past-ids", b"")], "no IDs"),
    ] {
        let output = run_with_file(&commands);
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains(cause), "{output:?}");
    }
}
