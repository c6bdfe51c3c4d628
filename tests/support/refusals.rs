//! Looks at kept refusals, and readmits them.

use hookrun_client::api::KeptRefusals;
use serde_json::Value;

use super::{Request, SECRET, Stack, eventually};

/// Returns its request id.
pub async fn refused(request: Request) -> String {
    let answer = request.send().await;
    assert!(answer.status >= 400, "{answer:?}");
    answer.header("hookrun-request-id").into()
}

impl Stack {
    pub async fn kept_now(&self, name: &str) -> KeptRefusals {
        self.activity(name).await.kept_refusals.unwrap()
    }

    /// Once the trigger keeps this many.
    pub async fn kept(&self, name: &str, count: u64) -> KeptRefusals {
        eventually("refusals to be kept", async || Some(self.kept_now(name).await).filter(|it| it.count == count)).await
    }

    /// Gives the trigger the secret that its sender has.
    pub async fn set_secret(&self, name: &str) {
        self.line(&format!("trigger rotate-secret {name} --secret {SECRET}")).await.ok();
    }

    /// The totals.
    pub async fn readmit(&self, arguments: &str) -> Value {
        self.line(&format!("trigger readmit {arguments} --json")).await.rows().remove(0)
    }
}
