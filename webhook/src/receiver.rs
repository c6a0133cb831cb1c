//! The chat hook that takes the controller's messages. Its URL is a secret, and is in no error.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};
use ureq::tls::{PemItem, RootCerts, TlsConfig};

const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Receiver {
    pub url_file: PathBuf,
    pub ca_file: Option<PathBuf>,
}

fn read(path: &Path) -> Result<String, String> {
    std::fs::read_to_string(path).map_err(|why| format!("cannot read {}: {why}", path.display()))
}

impl Receiver {
    fn agent(&self) -> Result<ureq::Agent, String> {
        let certificate =
            |item| if let Ok(PemItem::Certificate(it)) = item { Some(it) } else { None };
        let roots = match self.ca_file.as_deref().map(read).transpose()? {
            Some(pem) => ureq::tls::parse_pem(pem.as_bytes()).filter_map(certificate).into(),
            None => RootCerts::WebPki,
        };
        let provider = rustls::crypto::aws_lc_rs::default_provider().into();
        let tls =
            TlsConfig::builder().unversioned_rustls_crypto_provider(provider).root_certs(roots);
        let config =
            ureq::Agent::config_builder().tls_config(tls.build()).timeout_global(Some(TIMEOUT));
        Ok(config.max_redirects(0).http_status_as_error(false).build().into())
    }

    /// Blocks. The files are read each time, so a new Secret needs no restart, and a bad one stops no review.
    pub fn post(&self, json: &str) -> Result<(), String> {
        let (path, url) = (self.url_file.display(), read(&self.url_file)?);
        let request = self.agent()?.post(url.trim_start_matches('\u{feff}').trim());
        match request.content_type("application/json").send(json) {
            Ok(answer) if answer.status().is_success() => Ok(()),
            Ok(answer) => Err(format!("the receiver answered {}", answer.status())),
            Err(ureq::Error::Timeout(_)) => {
                Err(format!("the receiver gave no answer in {TIMEOUT:?}"))
            }
            Err(ureq::Error::BadUri(_) | ureq::Error::Http(_)) => {
                Err(format!("{path} does not hold one http or https URL"))
            }
            Err(ureq::Error::Io(error)) if error.kind() != std::io::ErrorKind::InvalidData => {
                Err(format!("the receiver cannot be reached ({})", error.kind()))
            }
            Err(_) => {
                Err("the receiver cannot be reached, or its certificate is not trusted".into())
            }
        }
    }
}
