//! What every page has: its head, style sheet, policy and notices.

use crate::words;
use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::{Timestamp, tz::TimeZone};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use reserve_model::text;
use sha2::{Digest, Sha256};
use std::sync::LazyLock;

const SHEETS: [&str; 3] = [
    include_str!("styles/page.css"),
    include_str!("styles/calendar.css"),
    include_str!("styles/usage.css"),
];

/// A browser drops carriage returns before it hashes, and a checkout on Windows may have them.
static STYLE: LazyLock<String> = LazyLock::new(|| SHEETS.concat().replace('\r', ""));

/// The part of the policy that a file can carry itself.
static FILE_POLICY: LazyLock<String> = LazyLock::new(|| {
    let hash = STANDARD.encode(Sha256::digest(STYLE.as_bytes()));
    format!("default-src 'none'; style-src 'sha256-{hash}'; base-uri 'none'; form-action 'none'")
});

static SERVED_POLICY: LazyLock<String> =
    LazyLock::new(|| format!("{}; frame-ancestors 'none'", *FILE_POLICY));

/// The value of the `Content-Security-Policy` header to serve a page with.
pub fn content_security_policy() -> &'static str {
    &SERVED_POLICY
}

pub struct Document {
    pub heading: String,
    /// The days that it is about.
    pub period: String,
    /// Short statements under the heading, such as the zone.
    pub facts: Vec<Markup>,
    pub body: Markup,
}

impl Document {
    pub fn into_html(self) -> String {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(*FILE_POLICY);
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.heading) ", " (self.period) }
                    style { (PreEscaped(&*STYLE)) }
                }
                body {
                    (patterns())
                    header {
                        h1 { (self.heading) }
                        p.period { (self.period) }
                        ul.facts { @for fact in &self.facts { li { (fact) } } }
                    }
                    main { (self.body) }
                    footer { "Made by kubectl-reserve " (env!("CARGO_PKG_VERSION")) }
                }
            }
        };
        page.into_string() + "\n"
    }
}

/// Hatching, so that what is closed or unknown differs by more than its colour.
fn patterns() -> Markup {
    html! {
        svg.patterns aria-hidden="true" {
            @for id in ["closed-hatch", "unknown-hatch"] {
                pattern id=(id) width="6" height="6" patternUnits="userSpaceOnUse"
                    patternTransform="rotate(45)" {
                    rect.ground width="6" height="6" {}
                    rect.stripe width="2" height="6" {}
                }
            }
        }
    }
}

/// The fact of when a page was made.
pub fn made(at: Timestamp, zone: &TimeZone) -> Markup {
    html! { "Made " time datetime=(at.strftime("%FT%TZ")) { (words::moment(at, zone)) } }
}

/// A box of sentences that must be read before the figures. With no sentences, there is no box.
pub fn notice(class: &str, heading: &str, sentences: &[String]) -> Markup {
    html! {
        @if !sentences.is_empty() {
            section.notice.(class) {
                h2 { (heading) }
                ul { @for sentence in sentences { li { (text::inert(sentence)) } } }
            }
        }
    }
}

/// A sample of how things of `class` are drawn.
pub fn swatch(class: &str) -> Markup {
    html! {
        svg.swatch.(class) aria-hidden="true" {
            rect.mark x="1" y="1" width="16" height="11" rx="2" {}
        }
    }
}
