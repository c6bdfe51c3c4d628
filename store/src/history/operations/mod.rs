//! Operations: repairs of many runs, which any dispatcher can claim and carry on.

mod claims;
mod records;
mod results;
mod steps;

use std::ops::Range;

use futures_util::future::try_join_all;
use hookrun_core::{keyword::Keyword, names::ANY_NAMESPACE};
use hookrun_proto::v1::OperationState;
use prost::Message;

pub use self::{
    claims::Claim,
    records::{BatchPlace, Horizon, OperationId, Plan, Progress, Visit},
    results::Results,
    steps::Step,
};
use crate::{
    Error, Result, Store,
    format::keys::Scope,
    redis::{lexical, link::With, script},
};

pub struct StoredOperation {
    pub id: OperationId,
    /// `None` is every one.
    pub namespace: Option<String>,
    pub state: OperationState,
    pub changed_ms: u64,
    pub plan: Plan,
    pub progress: Progress,
    /// The numbers of the steps whose results are kept.
    results: Range<u64>,
}

/// What became of starting or resuming one.
#[derive(Debug, PartialEq)]
pub enum Begun {
    Yes,
    /// It is not in a state to be resumed.
    Unchanged,
    TooMany,
    NoNamespace,
}

type Row = (String, String, u64, Vec<u8>, Vec<u8>, u64, u64);

impl Store {
    /// For each partition, what has happened in it so far.
    pub async fn horizons(&self) -> Result<Vec<Horizon>> {
        let calls: Vec<_> = self.partitions().map(|it| script::READ_HORIZON.call(Scope::Partition(it))).collect();
        let (count, mut replies) = (calls.len(), self.0.reads.read_all(calls).await);
        (0..count).map(|_| replies.take().map(|(position, time_ms)| Horizon { position, time_ms })).collect()
    }

    pub async fn start_operation(&self, id: &OperationId, namespace: Option<&str>, plan: &Plan) -> Result<Begun> {
        let call = script::START_OPERATION.call(Scope::Directory);
        self.set_going(call.with((id.as_str(), namespace.unwrap_or(ANY_NAMESPACE), plan.encode_to_vec()))).await
    }

    pub async fn resume_operation(&self, id: &OperationId) -> Result<Begun> {
        self.set_going(steer(id, "resume")).await
    }

    /// False unless it was running.
    pub async fn cancel_operation(&self, id: &OperationId) -> Result<bool> {
        Ok(self.0.writes.write::<String>(Scope::Directory, steer(id, "cancel")).await? == "changed")
    }

    async fn set_going(&self, call: redis::Cmd) -> Result<Begun> {
        Ok(match &self.0.writes.write::<String>(Scope::Directory, call).await?[..] {
            "too_many" => Begun::TooMany,
            "no_namespace" => Begun::NoNamespace,
            "unchanged" => Begun::Unchanged,
            _ => Begun::Yes,
        })
    }

    pub async fn get_operation(&self, id: &OperationId) -> Result<Option<StoredOperation>> {
        let row: Option<Row> =
            self.0.reads.read(script::READ_OPERATION.call(Scope::Directory).with(id.as_str())).await?;
        let Some((namespace, state, changed_ms, plan, progress, first, next)) = row else { return Ok(None) };
        Ok(Some(StoredOperation {
            id: id.clone(),
            namespace: Some(namespace).filter(|namespace| namespace != ANY_NAMESPACE),
            state: parse_state(&state)?,
            changed_ms,
            plan: decode(&plan)?,
            progress: decode(&progress)?,
            results: first..next,
        }))
    }

    /// Newest first, of one namespace or of all; and the next page's `before`.
    pub async fn list_operations(
        &self,
        namespace: Option<&str>,
        before: Option<OperationId>,
        count: usize,
    ) -> Result<(Vec<StoredOperation>, Option<String>)> {
        let words = format!("all {}", namespace.unwrap_or("*"));
        let newest = before.map_or(format!("({words}!"), |id| format!("({words} {}", id.as_str()));
        let range = (Scope::Directory.key("operation_index"), newest, format!("[{words} "), "BYLEX", "REV");
        let members: Vec<String> =
            self.0.reads.read(redis::cmd("ZRANGE").with(range).with(("LIMIT", 0, count + 1))).await?;
        let mut ids: Vec<String> = members.iter().map(|member| lexical::last_word(member).into()).collect();
        let next = lexical::cut(&mut ids, count);
        let ids: Vec<_> = ids.iter().filter_map(|id| OperationId::parse(id)).collect();
        Ok((try_join_all(ids.iter().map(|id| self.get_operation(id))).await?.into_iter().flatten().collect(), next))
    }
}

fn steer(id: &OperationId, verb: &str) -> redis::Cmd {
    script::STEER_OPERATION.call(Scope::Directory).with((id.as_str(), verb))
}

fn parse_state(text: &str) -> Result<OperationState> {
    OperationState::from_keyword(text).map_err(|_| Error::Damaged("operation"))
}

fn decode<T: Message + Default>(bytes: &[u8]) -> Result<T> {
    T::decode(bytes).map_err(|_| Error::Damaged("operation"))
}
