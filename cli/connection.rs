//! The options that client commands share: which server, as whom, and in which namespace.

use std::{ffi::OsString, path::PathBuf};

use anyhow::{Result, bail, ensure};
use clap::Args;
use hookrun_client::{Client, DEFAULT_SERVER, TlsFiles};
use hookrun_core::names::{ANY_NAMESPACE, OWN_NAMESPACE, TriggerName, check_name, namespace_name};
use tonic::{Response, Status};

use crate::{
    dev_dir::{self, DevDir},
    print::Column,
};

#[derive(Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The dispatcher's address [default: http://127.0.0.1:50051]
    #[arg(long, env = "HOOKRUN_SERVER", value_name = "URL", global = true)]
    server: Option<String>,
    /// Without one, the `hookrun dev` server of the data directory is used
    #[arg(long, env = "HOOKRUN_API_KEY", hide_env_values = true, value_name = "KEY", global = true)]
    api_key: Option<String>,
    #[command(flatten)]
    dev_dir: DevDir,
    /// The namespace to work in, or - for all [default: the key's own, else default]
    #[arg(short, long, env = "HOOKRUN_NAMESPACE", allow_hyphen_values = true, global = true)]
    namespace: Option<String>,
    /// The PEM certificates to trust for an https server, in place of the system's
    #[arg(long, env = "HOOKRUN_SERVER_CA", value_name = "FILE", global = true)]
    server_ca: Option<PathBuf>,
    /// A PEM certificate to show to the server
    #[arg(long, env = "HOOKRUN_CLIENT_CERT", requires = "client_key", value_name = "FILE", global = true)]
    client_cert: Option<PathBuf>,
    /// The key of that certificate
    #[arg(long, env = "HOOKRUN_CLIENT_KEY", requires = "client_cert", value_name = "FILE", global = true)]
    client_key: Option<PathBuf>,
}

impl Connection {
    pub fn client(&self) -> Result<Client> {
        let given = |value: &Option<String>| value.clone().filter(|value| !value.is_empty());
        let server = given(&self.server);
        let tls = TlsFiles {
            server_ca: self.server_ca.clone(),
            identity: self.client_cert.clone().zip(self.client_key.clone()),
        };
        if let Some(key) = given(&self.api_key) {
            return Ok(Client::with_tls(server.as_deref().unwrap_or(DEFAULT_SERVER), &key, &tls)?);
        }
        match (self.dev_dir.read(dev_dir::SERVER)?.zip(self.dev_dir.read(dev_dir::OWNER_KEY)?), server) {
            // The dev server's key is sent to no other server.
            (Some((dev_server, key)), server) if server.as_ref().is_none_or(|server| *server == dev_server) => {
                Ok(Client::with_tls(&dev_server, &key, &tls)?)
            }
            (_, Some(_)) => bail!("set HOOKRUN_API_KEY to a key of that server"),
            (_, None) => bail!(
                "no `hookrun dev` has run with the data directory {}; start one, set HOOKRUN_DATA_DIR to its directory, \
                 or set HOOKRUN_SERVER and HOOKRUN_API_KEY",
                self.dev_dir.path.display()
            ),
        }
    }

    /// What leads a `hookrun` that this process starts to the same server, from any directory.
    pub fn variables(&self) -> Result<Vec<(&'static str, OsString)>> {
        let given = [("HOOKRUN_SERVER", &self.server), ("HOOKRUN_API_KEY", &self.api_key)];
        let given = given.into_iter().filter_map(|(name, value)| Some((name, value.as_ref()?.into())));
        let paths = [
            ("HOOKRUN_DATA_DIR", Some(&self.dev_dir.path)),
            ("HOOKRUN_SERVER_CA", self.server_ca.as_ref()),
            ("HOOKRUN_CLIENT_CERT", self.client_cert.as_ref()),
            ("HOOKRUN_CLIENT_KEY", self.client_key.as_ref()),
        ];
        let paths = paths.into_iter().filter_map(|(name, path)| Some((name, path?)));
        given.map(Ok).chain(paths.map(|(name, path)| Ok((name, std::path::absolute(path)?.into())))).collect()
    }

    /// `None` if it was not given.
    pub fn given_namespace(&self) -> Option<&str> {
        self.namespace.as_deref().filter(|namespace| !namespace.is_empty())
    }

    pub fn namespace(&self) -> &str {
        self.given_namespace().unwrap_or(OWN_NAMESPACE)
    }

    pub fn parent(&self) -> String {
        namespace_name(Some(self.namespace()))
    }

    /// For commands that cover all that the key reaches, unless they are given a namespace.
    pub fn parent_or_all(&self) -> String {
        namespace_name(self.given_namespace())
    }

    /// A table's columns, led by the namespace if the rows can be of several.
    pub fn columns(&self, columns: &[Column]) -> Vec<Column> {
        let namespace = (self.namespace() == ANY_NAMESPACE).then_some(("NAMESPACE", "/namespace"));
        namespace.into_iter().chain(columns.iter().copied()).collect()
    }

    /// The resource name of a trigger.
    pub fn trigger(&self, name: &str) -> Result<String> {
        check_name("the trigger's name", name)?;
        ensure!(self.namespace() != ANY_NAMESPACE, "a trigger is in one namespace; name it with --namespace");
        Ok(TriggerName::new(self.namespace(), name).to_string())
    }
}

/// A call's message, or its error in plain words.
pub fn reply<T>(result: Result<Response<T>, Status>) -> Result<T> {
    Ok(result.map_err(hookrun_client::Error::from)?.into_inner())
}

/// Gives each item of a list to `each`, for as many pages as it has.
pub async fn each_page<T>(
    mut page: impl AsyncFnMut(String) -> Result<(Vec<T>, String)>,
    mut each: impl FnMut(T) -> std::io::Result<()>,
) -> Result<()> {
    let mut token = String::new();
    loop {
        let items;
        (items, token) = page(token).await?;
        items.into_iter().try_for_each(&mut each)?;
        if token.is_empty() {
            return Ok(());
        }
    }
}
