//! The options that client commands share: which server, as whom, and in which namespace.

use std::ffi::OsString;

use anyhow::{Result, bail};
use clap::Args;
use hookrun_client::{Client, DEFAULT_SERVER};
use hookrun_core::names::{DEFAULT_NAMESPACE, TriggerName, check_name};
use tonic::{Response, Status};

use crate::dev_dir::{self, DevDir};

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
    /// The namespace to work in
    #[arg(long, env = "HOOKRUN_NAMESPACE", default_value = DEFAULT_NAMESPACE, global = true)]
    pub namespace: String,
}

impl Connection {
    pub fn client(&self) -> Result<Client> {
        let given = |value: &Option<String>| value.clone().filter(|value| !value.is_empty());
        let server = given(&self.server);
        if let Some(key) = given(&self.api_key) {
            return Ok(Client::new(server.as_deref().unwrap_or(DEFAULT_SERVER), &key)?);
        }
        match (self.dev_dir.read(dev_dir::SERVER)?.zip(self.dev_dir.read(dev_dir::OWNER_KEY)?), server) {
            // The dev server's key is sent to no other server.
            (Some((dev_server, key)), server) if server.as_ref().is_none_or(|server| *server == dev_server) => {
                Ok(Client::new(&dev_server, &key)?)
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
        Ok(given.chain([("HOOKRUN_DATA_DIR", std::path::absolute(&self.dev_dir.path)?.into())]).collect())
    }

    pub fn parent(&self) -> String {
        format!("namespaces/{}", self.namespace)
    }

    /// The resource name of a trigger.
    pub fn trigger(&self, name: &str) -> Result<String> {
        check_name("the trigger's name", name)?;
        Ok(TriggerName::new(&self.namespace, name).to_string())
    }
}

/// A call's message, or its error in plain words.
pub fn reply<T>(result: Result<Response<T>, Status>) -> Result<T> {
    Ok(result.map_err(hookrun_client::Error::from)?.into_inner())
}

/// The last part of a resource name.
pub fn short_name(resource: &str) -> &str {
    resource.rsplit('/').next().unwrap_or(resource)
}
