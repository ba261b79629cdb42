//! Error replies.

use crate::refusal::Refusal;

/// Room for any reply but a batch or an echo.
pub const REPLY_ROOM: usize = 1024;

pub fn write_refusal(out: &mut Vec<u8>, refusal: &Refusal) {
    write_error(out, &refusal.code.as_str().to_ascii_uppercase(), &refusal.detail);
}

/// A line break in the text would be read as a second reply.
pub fn write_error(out: &mut Vec<u8>, code: &str, text: &str) {
    let text = &text[..text.floor_char_boundary(REPLY_ROOM - 32)];
    out.extend(format!("-{code} {}\r\n", text.replace(['\r', '\n'], " ")).bytes());
}
