//! Installing from each project's own releases.

use std::{
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use sha2::{Digest, Sha256};

use crate::{Outcome, pki};

/// Where the releases lie: each field is the address under which the files of one version are found.
pub struct Releases {
    pub kubernetes: String,
    pub etcd: String,
    pub helm: String,
    pub opa: String,
}

impl Releases {
    pub const ETCD: &str = "v3.6.4";
    const HELM: &str = "v3.19.0";
    const OPA: &str = "v1.9.0";

    pub fn official() -> Releases {
        Releases {
            kubernetes: "https://dl.k8s.io/release".into(),
            etcd: "https://github.com/etcd-io/etcd/releases/download".into(),
            helm: "https://get.helm.sh".into(),
            opa: "https://github.com/open-policy-agent/opa/releases/download".into(),
        }
    }

    /// This machine's processor, as Go names it.
    pub fn architecture() -> &'static str {
        match std::env::consts::ARCH {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            other => other,
        }
    }

    /// Downloads the program `name` into `staging` and checks it against the published checksum.
    pub fn fetch(&self, name: &str, version: &str, staging: &Path) -> Result<Vec<PathBuf>, String> {
        let (os, arch) = (std::env::consts::OS, Releases::architecture());
        let (url, sums, member) = match name {
            "etcd" => {
                let (base, stem) = (
                    format!("{}/{}", self.etcd, Self::ETCD),
                    format!("etcd-{}-{os}-{arch}", Self::ETCD),
                );
                (
                    format!("{base}/{stem}.tar.gz"),
                    format!("{base}/SHA256SUMS"),
                    Some(format!("{stem}/etcd")),
                )
            }
            "helm" => {
                let url = format!("{}/helm-{}-{os}-{arch}.tar.gz", self.helm, Self::HELM);
                (url.clone(), url + ".sha256sum", Some(format!("{os}-{arch}/helm")))
            }
            "opa" => {
                let url = format!("{}/{}/opa_{os}_{arch}_static", self.opa, Self::OPA);
                (url.clone(), url + ".sha256", None)
            }
            _ => {
                let url = format!("{}/v{version}/bin/{os}/{arch}/{name}", self.kubernetes);
                (url.clone(), url + ".sha256", None)
            }
        };
        let mut program = staging.join(name);
        save_checked(&url, &sums, &program).map_err(|error| format!("{url}: {error}"))?;
        if let Some(member) = member {
            let tar = Outcome::of(
                Command::new("tar").arg("-xzf").arg(&program).arg("-C").arg(staging).arg(&member),
            );
            if tar.code != 0 {
                return Err(tar.to_string());
            }
            program = staging.join(member);
        }
        fs::set_permissions(&program, fs::Permissions::from_mode(0o755))
            .map_err(|error| error.to_string())?;
        Ok(vec![program])
    }
}

fn save_checked(url: &str, sums_url: &str, path: &Path) -> io::Result<()> {
    let sums = io::read_to_string(open(sums_url)?)?;
    let file_name = url.rsplit('/').next();
    // A line is a checksum alone, or a checksum and the file that it is for.
    let published = sums.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        let sum = words.next()?;
        words.next().is_none_or(|name| name.rsplit(['/', '*']).next() == file_name).then_some(sum)
    });
    let published =
        published.ok_or_else(|| io::Error::other(format!("{sums_url} has no checksum for it")))?;
    io::copy(&mut open(url)?, &mut File::create(path)?)?;
    let mut digest = Sha256::new();
    io::copy(&mut File::open(path)?, &mut digest)?;
    match format!("{:x}", digest.finalize()) {
        actual if actual.eq_ignore_ascii_case(published) => Ok(()),
        actual => Err(io::Error::other(format!(
            "its checksum is {actual}, but {published} was published"
        ))),
    }
}

fn open(url: &str) -> io::Result<impl Read> {
    let tls =
        ureq::tls::TlsConfig::builder().unversioned_rustls_crypto_provider(pki::provider()).build();
    let mut config =
        ureq::Agent::config_builder().tls_config(tls).timeout_per_read(Some(crate::wait::PATIENCE));
    if url.starts_with("http://127.0.0.1:") {
        config = config.proxy(None);
    }
    Ok(config
        .build()
        .new_agent()
        .get(url)
        .call()
        .map_err(io::Error::other)?
        .into_body()
        .into_reader())
}
