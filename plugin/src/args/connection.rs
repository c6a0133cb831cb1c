//! kubectl's connection flags.

use crate::render::{shell_flags, terminal};
use anyhow::{Context as _, Result, bail};
use kube::config::{
    Context, KubeConfigOptions, Kubeconfig, NamedAuthInfo, NamedCluster, NamedContext,
};
use reserve_cluster::{Api, Limits, Listener, Method, Progress, observe::Source};
use reserve_model::text;
use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::Mutex,
    time::Duration,
};

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Connection (as in kubectl)", next_display_order = 900)]
pub struct Connection {
    /// The kubeconfig file [default: those in KUBECONFIG, or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The kubeconfig cluster
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    cluster: Option<String>,
    /// The kubeconfig user
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    user: Option<String>,
    /// The API server's address
    #[arg(short, long, global = true, value_name = "URL", hide_short_help = true)]
    server: Option<String>,
    /// A bearer token
    #[arg(long, global = true, hide_short_help = true)]
    token: Option<String>,
    /// The user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    as_user: Option<String>,
    /// A group to impersonate; may be repeated
    #[arg(long, global = true, value_name = "GROUP", hide_short_help = true)]
    as_group: Vec<String>,
    /// The UID to impersonate
    #[arg(long, global = true, value_name = "UID", hide_short_help = true)]
    as_uid: Option<String>,
    /// How long to wait for each request; 0 for ever [default: 60s]
    #[arg(long, global = true, value_name = "DURATION", hide_short_help = true)]
    request_timeout: Option<String>,
    /// The certificate of the cluster's CA
    #[arg(long, global = true, value_name = "FILE", hide_short_help = true)]
    certificate_authority: Option<String>,
    /// A client certificate
    #[arg(long, global = true, value_name = "FILE", hide_short_help = true)]
    client_certificate: Option<String>,
    /// The client certificate's key
    #[arg(long, global = true, value_name = "FILE", hide_short_help = true)]
    client_key: Option<String>,
    /// Do not check the server's certificate
    #[arg(long, global = true, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_short_help = true)]
    insecure_skip_tls_verify: Option<bool>,
    /// The name to expect in the server's certificate
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    tls_server_name: Option<String>,
    /// Do not ask for compressed answers
    #[arg(long, global = true, hide_short_help = true)]
    disable_compression: bool,
    /// Print each request on stderr
    #[arg(short, long = "v", alias = "verbose", global = true, value_name = "LEVEL", num_args = 0..=1, require_equals = true, default_missing_value = "6")]
    verbose: Option<u8>,
}

struct Wire {
    verbose: bool,
    warned: Mutex<HashSet<String>>,
}

impl Listener for Wire {
    fn warning(&self, text: &str) {
        if self.warned.lock().is_ok_and(|mut warned| warned.insert(text.into())) {
            terminal::warn(text);
        }
    }

    fn progress(&self, work: &'static str) -> Progress {
        let progress = terminal::Progress::new(work);
        Box::new(move |done, total| progress.set(done, total))
    }

    fn request(&self, method: &Method, path: &str, outcome: &str, took: Duration) {
        if self.verbose {
            terminal::trace(&format!("{method} {path} {outcome} in {} ms", took.as_millis()));
        }
    }
}

/// The entry called `name`, which is made if it is only implied. A name that was typed must exist.
fn entry<'a, T: Default>(
    list: &'a mut Vec<T>,
    name_of: fn(&mut T) -> &mut String,
    name: &str,
    typed: Option<&str>,
) -> Result<&'a mut T> {
    let index = match (list.iter_mut().position(|each| name_of(each) == name), typed) {
        (Some(index), _) => index,
        (None, Some(what)) => {
            let known = text::some(list.iter_mut().map(|each| name_of(each).clone()), 8);
            bail!(
                "the kubeconfig has no {what} {}: choose from [{known}]",
                reserve_model::quoted(name)
            )
        }
        (None, None) => {
            let mut made = T::default();
            *name_of(&mut made) = name.into();
            list.push(made);
            list.len() - 1
        }
    };
    Ok(&mut list[index])
}

impl Connection {
    fn files(&self) -> Result<Kubeconfig> {
        let mut paths: Vec<_> = match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty())
        {
            Some(list) => std::env::split_paths(&list).collect(),
            None => std::env::home_dir()
                .map(|home| home.join(".kube").join("config"))
                .into_iter()
                .collect(),
        };
        // As in kubectl, only a file that was named by flag has to exist.
        paths.retain(|path| path.exists());
        self.kubeconfig.clone().map_or(paths, |path| vec![path]).iter().try_fold(Kubeconfig::default(), |merged, path| {
            let next = Kubeconfig::read_from(path).and_then(|next| merged.merge(next));
            next.map_err(|error| anyhow::anyhow!("cannot use the kubeconfig {}: {error}. Check it with `kubectl config view`", path.display()))
        })
    }

    /// The kubeconfig with the flags applied to its current context. `None` if it names no server.
    fn kubeconfig(&self) -> Result<Option<Kubeconfig>> {
        let mut config = self.files()?;
        let name = self.context.clone().or(config.current_context.take()).unwrap_or_default();
        let named = entry(
            &mut config.contexts,
            |each: &mut NamedContext| &mut each.name,
            &name,
            (!name.is_empty()).then_some("context"),
        )?;
        let context = named.context.get_or_insert_with(Context::default);
        context.cluster = self.cluster.clone().unwrap_or(context.cluster.clone());
        let user = self.user.clone().or(context.user.take()).unwrap_or_default();
        context.user = Some(user.clone());

        let named = entry(
            &mut config.clusters,
            |each: &mut NamedCluster| &mut each.name,
            &context.cluster,
            self.cluster.as_ref().map(|_| "cluster"),
        )?;
        let cluster = named.cluster.get_or_insert_default();
        let with_scheme = |server: &String| {
            if server.contains("://") { server.clone() } else { format!("https://{server}") }
        };
        cluster.server = self.server.as_ref().map(with_scheme).or(cluster.server.take());
        cluster.tls_server_name = self.tls_server_name.clone().or(cluster.tls_server_name.take());
        cluster.disable_compression =
            self.disable_compression.then_some(true).or(cluster.disable_compression);
        if self.certificate_authority.is_some() || self.insecure_skip_tls_verify == Some(true) {
            (cluster.certificate_authority, cluster.certificate_authority_data) =
                (self.certificate_authority.clone(), None);
            cluster.insecure_skip_tls_verify = None;
        }
        cluster.insecure_skip_tls_verify =
            self.insecure_skip_tls_verify.or(cluster.insecure_skip_tls_verify);
        let has_server = cluster.server.is_some();

        let named = entry(
            &mut config.auth_infos,
            |each: &mut NamedAuthInfo| &mut each.name,
            &user,
            self.user.as_ref().map(|_| "user"),
        )?;
        let auth = named.auth_info.get_or_insert_default();
        if let Some(token) = &self.token {
            (auth.token, auth.token_file, auth.exec, auth.auth_provider, auth.username) =
                (Some(token.clone().into()), None, None, None, None);
        }
        if self.client_certificate.is_some() {
            (auth.client_certificate, auth.client_certificate_data) =
                (self.client_certificate.clone(), None);
        }
        if self.client_key.is_some() {
            (auth.client_key, auth.client_key_data) = (self.client_key.clone(), None);
        }
        config.current_context = Some(name);
        Ok(has_server.then_some(config))
    }

    /// A command that we suggest, aimed at the same cluster as this one and made as the same user.
    /// Credentials are left out, since the line may end up in a ticket.
    pub fn aimed(&self, command: impl ToString) -> String {
        let kubeconfig = self.kubeconfig.as_ref().map(|path| path.display().to_string());
        let flags = [
            ("--kubeconfig", kubeconfig.as_ref()),
            ("--context", self.context.as_ref()),
            ("--cluster", self.cluster.as_ref()),
            ("--server", self.server.as_ref()),
            ("--user", self.user.as_ref()),
            ("--as", self.as_user.as_ref()),
        ];
        let groups = self.as_group.iter().map(|group| ("--as-group", Some(group)));
        command.to_string() + &shell_flags(flags.into_iter().chain(groups))
    }

    /// The cluster, or else the saved copy of one in the file `from`.
    pub async fn source(&self, from: Option<&Path>) -> Result<Source> {
        Ok(match from {
            Some(path) => Source::Saved(super::file::documents(path)?),
            None => Source::Live(self.connect().await?),
        })
    }

    pub async fn connect(&self) -> Result<Api> {
        let mut config = match self.kubeconfig()? {
            Some(file) => kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await.context("cannot use the kubeconfig")?,
            None => kube::Config::incluster().ok().context("no cluster is configured: set KUBECONFIG, pass --kubeconfig, or choose one with `kubectl config use-context`")?,
        };
        let auth = &mut config.auth_info;
        auth.impersonate = self.as_user.clone().or(auth.impersonate.take());
        auth.impersonate_groups = Some(self.as_group.clone())
            .filter(|groups| !groups.is_empty())
            .or(auth.impersonate_groups.take());
        let uid = self.as_uid.clone().or(auth.impersonate_uid.take());
        if auth.impersonate.is_none() && (uid.is_some() || auth.impersonate_groups.is_some()) {
            bail!("--as-group and --as-uid need a user to impersonate: add --as");
        }
        if let Some(uid) = uid {
            config.headers.push((
                http::HeaderName::from_static("impersonate-uid"),
                uid.parse().context("--as-uid is not a valid UID")?,
            ));
        }
        config.connect_timeout = Some(Duration::from_secs(10));
        let timeout = match self.request_timeout.as_deref() {
            None => Duration::from_secs(60),
            // kubectl takes a bare number as seconds.
            Some(seconds) if seconds.parse::<u32>().is_ok() => {
                super::timeout(&format!("{seconds}s"))?
            }
            Some(text) => super::timeout(text)?,
        };
        let wire =
            Wire { verbose: self.verbose.is_some_and(|level| level > 0), warned: Mutex::default() };
        let api = Api::new(
            config,
            concat!("kubectl-reserve/", env!("CARGO_PKG_VERSION")),
            Limits { timeout, page: 1000 },
            wire,
        );
        api.map_err(|error| anyhow::anyhow!("cannot get credentials for the cluster: {error}. Check that `kubectl get nodes` works"))
    }
}
