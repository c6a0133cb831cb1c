//! The board's pages, each drawn once for all who read it in the same few seconds.

use crate::replica::Replica;
use axum::body::Bytes;
use flate2::{Compression, write::GzEncoder};
use jiff::ToSpan;
use reserve_model::{
    reservation::Span,
    status::calendar::{Calendar, Scope},
    timeline::Inventory,
};
use reserve_pages::CalendarOptions;
use std::{
    collections::HashMap,
    io::Write,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};
use tokio::time::Instant;

const FRESH_FOR: Duration = Duration::from_secs(10);
const MOST_BYTES_KEPT: usize = 4 << 20;
const MOST_PAGES_KEPT: usize = 256;
/// After drawing a page it rests this many times as long, so that drawing takes a tenth of a core.
const REST_PER_DRAWING: u32 = 9;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Format {
    Html,
    Ics,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    TimesAndAmounts,
    Everything,
}

#[derive(Clone)]
pub struct Page {
    pub plain: Bytes,
    pub gzipped: Bytes,
    drawn_at: Instant,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Address {
    format: Format,
    account: Option<String>,
}

pub struct Pages {
    replica: Arc<Replica>,
    detail: Detail,
    kept: Mutex<HashMap<Address, Page>>,
    /// When the next may be drawn. Those who wait for it are served in turn.
    easel: tokio::sync::Mutex<Instant>,
}

impl Pages {
    pub fn new(replica: Arc<Replica>, detail: Detail) -> Self {
        Self { replica, detail, kept: Mutex::default(), easel: Instant::now().into() }
    }

    /// `None` until the watches have brought the cluster.
    pub async fn get(&self, format: Format, account: Option<String>) -> Option<Page> {
        let cache = &self.replica.cache;
        if !cache.is_synced() || !cache.read().has_asked_for_slices() {
            return None;
        }
        let address = Address { format, account };
        if let Some(page) = self.fresh(&address) {
            return Some(page);
        }
        let mut rested = self.easel.lock().await;
        if let Some(page) = self.fresh(&address) {
            return Some(page);
        }
        tokio::time::sleep_until(*rested).await;
        let began = Instant::now();
        let page = packed(self.draw(&address));
        *rested = Instant::now() + began.elapsed() * REST_PER_DRAWING;
        self.keep(address, page.clone());
        Some(page)
    }

    fn fresh(&self, address: &Address) -> Option<Page> {
        let kept = self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        kept.get(address).filter(|page| page.drawn_at.elapsed() < FRESH_FOR).cloned()
    }

    /// Where there is no room, the pages of single accounts go first.
    fn keep(&self, address: Address, page: Page) {
        let mut kept = self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        kept.retain(|_, page| page.drawn_at.elapsed() < FRESH_FOR);
        let bytes: usize = kept.values().map(|page| page.plain.len()).sum();
        if bytes > MOST_BYTES_KEPT || kept.len() > MOST_PAGES_KEPT {
            kept.retain(|address, _| address.account.is_none());
        }
        kept.insert(address, page);
    }

    fn draw(&self, Address { format, account }: &Address) -> String {
        // The lock is held only to copy pointers, since admission waits behind whoever waits for it.
        let (nodes, reservations) = {
            let index = self.replica.cache.read();
            (index.nodes().cloned().collect::<Vec<_>>(), index.reservations().clone())
        };
        let now = self.replica.api.second();
        let zone = self.replica.ledger.zone.clone();
        let until = now.to_zoned(zone.clone()).saturating_add(4.weeks()).timestamp();
        let inventory = Inventory::new(nodes.iter().map(Arc::as_ref), &reservations, now);
        let span = Span { from: now, until };
        let mut calendar =
            Calendar::with_pools(&inventory, &inventory.nodes, Scope::Everything, span);
        if let Some(account) = account {
            calendar.keep_account(account);
        }
        if self.detail == Detail::TimesAndAmounts {
            calendar.hide_details();
        }
        if *format == Format::Ics {
            return reserve_pages::ics(&calendar, now);
        }
        let feed = Some(feed_of(account.as_deref()));
        let options = CalendarOptions { zone, made_at: now, account: account.clone(), feed };
        reserve_pages::calendar(&calendar, &options)
    }
}

/// Relative, so that it holds behind a proxy that adds a prefix.
fn feed_of(account: Option<&str>) -> String {
    let Some(account) = account else { return "calendar.ics".into() };
    let query =
        form_urlencoded::Serializer::new(String::new()).append_pair("account", account).finish();
    format!("calendar.ics?{query}")
}

fn packed(text: String) -> Page {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    // A Vec takes any write.
    _ = encoder.write_all(text.as_bytes());
    let gzipped = encoder.finish().unwrap_or_default().into();
    Page { plain: text.into(), gzipped, drawn_at: Instant::now() }
}
