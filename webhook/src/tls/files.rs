//! A certificate that someone else keeps in files.

use super::Current;

use anyhow::{Context, Result};
use std::{path::PathBuf, sync::Arc, time::Duration};

pub struct Files {
    paths: [PathBuf; 2],
    /// What they held at the last look, good or bad, so that each change is reported once.
    seen: [Vec<u8>; 2],
}

impl Files {
    pub fn open(certificate: PathBuf, key: PathBuf, current: &Current) -> Result<Self> {
        let mut files = Self { paths: [certificate, key], seen: [vec![0], vec![0]] };
        files.load(current).context("cannot use --tls-cert and --tls-key")?;
        Ok(files)
    }

    fn load(&mut self, current: &Current) -> Result<()> {
        let read = |path: &PathBuf| {
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
        };
        let contents = [read(&self.paths[0])?, read(&self.paths[1])?];
        if contents == self.seen {
            return Ok(());
        }
        self.seen = contents;
        current.set(&self.seen[0], &self.seen[1])
    }

    /// Compares contents, since the kubelet swaps a symlink and a watch on the file would miss that.
    pub async fn follow(mut self, current: Arc<Current>) {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            if let Err(error) = self.load(&current) {
                tracing::warn!("keeping the last good certificate: {error:#}");
            }
        }
    }
}
