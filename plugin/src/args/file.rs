//! Reads a file as text, however an editor or a shell has encoded it.

use anyhow::{Context, Result, bail, ensure};
use std::{fs::File, io::Read, path::Path};

/// How a message names the file.
pub fn title(path: &Path) -> String {
    if path == "-" { "standard input".into() } else { path.display().to_string() }
}

/// `-` is stdin.
pub fn read(path: &Path, limit: u64) -> Result<String> {
    let unreadable = || format!("cannot read {} (check the path)", title(path));
    let too_large = || {
        format!(
            "{} is larger than the limit of {} MiB: save only what is needed",
            title(path),
            limit >> 20
        )
    };
    let source: Box<dyn Read> = if path == "-" {
        Box::new(std::io::stdin())
    } else {
        let file = File::open(path).with_context(unreadable)?;
        ensure!(file.metadata().with_context(unreadable)?.len() <= limit, too_large());
        Box::new(file)
    };
    let mut bytes = Vec::new();
    source.take(limit + 1).read_to_end(&mut bytes).with_context(unreadable)?;
    ensure!(bytes.len() as u64 <= limit, too_large());
    decode(bytes).map(unpaste).with_context(|| format!("cannot read {}", title(path)))
}

/// Without the colours of a terminal that it was copied from, or the code fence of a ticket.
fn unpaste(mut text: String) -> String {
    if text.contains('\u{1b}') {
        text = anstream::adapter::strip_str(&text).to_string();
    }
    let fenced =
        text.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```")?.split_once('\n'));
    fenced.map(|(_language, content)| content.to_string()).unwrap_or(text)
}

/// UTF-8, or the UTF-16 of Windows PowerShell's `>`, each with or without a byte order mark.
fn decode(bytes: Vec<u8>) -> Result<String> {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = bytes.as_chunks();
        String::from_utf16(&pairs.iter().copied().map(unit).collect::<Vec<_>>())
            .ok()
            .filter(|_| odd.is_empty())
    };
    let text = match bytes[..] {
        [0xff, 0xfe, ..] | [1..=255, 0, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=255, ..] => utf16(u16::from_be_bytes),
        _ => String::from_utf8(bytes).ok(),
    };
    match text {
        Some(text) if text.contains('\0') => bail!("it is not text: save it as UTF-8"),
        // Files that were joined have a mark each.
        Some(text) if text.contains('\u{feff}') => Ok(text.replace('\u{feff}', "")),
        Some(text) => Ok(text),
        None => bail!("it is neither UTF-8 nor UTF-16 text: save it as UTF-8"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_and_a_code_fence_are_not_content() {
        assert_eq!(unpaste("```text\n\u{1b}[1mwrk-1\u{1b}[0m\n```\n".into()), "wrk-1\n");
    }

    #[test]
    fn every_encoding_gives_the_same_text() {
        for text in ["wrk-1 é", "\u{feff}wrk-1 é"] {
            let utf16 = |bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
            for bytes in
                [text.as_bytes().to_vec(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]
            {
                assert_eq!(decode(bytes).unwrap(), "wrk-1 é");
            }
        }
        assert!(
            decode(vec![0x1f, 0x8b, 0x08]).unwrap_err().to_string().contains("save it as UTF-8")
        );
    }
}
