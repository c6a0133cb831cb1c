//! Words that several pages share.

use reserve_model::{drain::DrainOptions, reservation::StoredDrain, text};

/// What a stored drain may do, in a sentence.
pub fn stored_drain(drain: &StoredDrain) -> String {
    let options = DrainOptions::of(drain);
    let mut flags: Vec<_> = options.consents.iter().map(ToString::to_string).collect();
    if drain.stop_notebooks {
        flags.push("--stop-notebooks".into());
    }
    if drain.requeue_jobs {
        flags.push("--requeue-jobs".into());
    }
    if let Some(namespaces) = text::listed(&drain.namespaces, 5) {
        flags.push(format!("-n {namespaces}"));
    }
    if let Some(seconds) = options.grace_period {
        flags.push(format!("--grace-period {seconds}"));
    }
    let flags = if flags.is_empty() { "no flag".into() } else { flags.join(" ") };
    let notice = text::length(drain.notice());
    format!("The controller evicts as `drain` with {flags} would, after a notice of {notice}.")
}

pub fn no_show(length: jiff::SignedDuration) -> String {
    format!("A window is given up if no admitted pod has come for {}.", text::length(length))
}

/// For the end of a title.
pub fn suffix(dry_run: bool) -> &'static str {
    if dry_run { " (dry run)" } else { "" }
}
