//! The certificate that is served, and its two sources.

mod files;
mod managed;
mod material;

pub use files::Files;
pub use managed::manage;

use anyhow::{Context, Result};
use jiff::Timestamp;
use rustls::{
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use std::sync::{Arc, PoisonError, RwLock};

/// The last good pair. New connections get it; open ones are not disturbed.
#[derive(Debug, Default)]
pub struct Current(RwLock<Option<(Arc<CertifiedKey>, Timestamp)>>);

impl Current {
    /// Serves this pair from now on, unless it is unusable.
    fn set(&self, certificate: &[u8], key: &[u8]) -> Result<()> {
        let expiry =
            reserve_cluster::expiry(certificate).context("the certificate is not X.509 in PEM")?;
        let chain = CertificateDer::pem_slice_iter(certificate)
            .collect::<Result<_, _>>()
            .context("the certificate chain is damaged")?;
        let key =
            PrivateKeyDer::from_pem_slice(key).context("the key is not a private key in PEM")?;
        let pair =
            CertifiedKey::from_der(chain, key, &rustls::crypto::aws_lc_rs::default_provider());
        let pair = Arc::new(pair.context("the key does not belong to the certificate")?);
        let old =
            self.0.write().unwrap_or_else(PoisonError::into_inner).replace((pair.clone(), expiry));
        if old.is_none_or(|(old, _)| old.cert != pair.cert) {
            tracing::info!(%expiry, "serving a new certificate");
        }
        Ok(())
    }

    fn get(&self) -> Option<(Arc<CertifiedKey>, Timestamp)> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn expiry(&self) -> Option<Timestamp> {
        self.get().map(|(_, expiry)| expiry)
    }
}

impl ResolvesServerCert for Current {
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        self.get().map(|(pair, _)| pair)
    }
}
