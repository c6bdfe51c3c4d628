//! Namespaces, and the keys that reach them.

use hookrun_client::{Client, api::*};
use tonic::{Code, Status};
use tonic_types::StatusExt;

use super::{Finished, Redis, Stack, finish};

pub struct Key {
    pub text: String,
    pub client: Client,
}

impl<R: Redis> Stack<R> {
    /// Runs a command whose words are separated by single spaces.
    pub async fn line(&self, line: &str) -> Finished {
        self.line_as(&self.api_key, line).await
    }

    pub async fn line_as(&self, key: &str, line: &str) -> Finished {
        finish(self.command(&line.split(' ').collect::<Vec<_>>()).env("HOOKRUN_API_KEY", key)).await
    }

    /// `options` follow `key create`.
    pub async fn key(&self, options: &str) -> Key {
        let text = self.line(&format!("key create {options}")).await.ok().trim_end().to_owned();
        Key { client: Client::new(&self.dispatcher.url, &text).unwrap(), text }
    }

    /// A new namespace's admin. `options` follow its name.
    pub async fn tenant(&self, name: &str, options: &str) -> Key {
        self.line(format!("namespace create {name} {options}").trim_end()).await.ok();
        self.key(&format!("{name}-admin --role admin -n {name}")).await
    }
}

/// Creates or replaces a trigger from the lines of a trigger file.
pub async fn apply_as(client: &Client, name: &str, settings: &str) -> Result<Trigger, Status> {
    let file = format!("name: any\n{settings}");
    let spec = hookrun_core::file::read(file.as_bytes(), |_| None).unwrap().remove(0).spec;
    let request = UpdateTriggerRequest {
        trigger: Some(Trigger { name: name.into(), spec: Some(spec), ..Trigger::default() }),
        update_mask: Some(prost_types::FieldMask { paths: vec!["*".into()] }),
        allow_missing: true,
        ..Default::default()
    };
    Ok(client.triggers().update_trigger(request).await?.into_inner())
}

impl Key {
    /// In the key's own namespace.
    pub async fn apply(&self, name: &str, settings: &str) -> Result<Trigger, Status> {
        apply_as(&self.client, &format!("namespaces/~/triggers/{name}"), settings).await
    }
}

#[track_caller]
pub fn assert_status<T: std::fmt::Debug>(result: Result<T, Status>, code: Code, reason: &str) -> Status {
    let status = result.unwrap_err();
    assert_eq!((status.code(), status.get_details_error_info().unwrap().reason.as_str()), (code, reason), "{status}");
    status
}
