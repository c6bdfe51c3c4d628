//! How a delivery's runs ended, for a sender that waits.

use hookrun_proto::v1::HttpReply;
use prost::Message;

use super::runs::by_trigger;
use crate::{
    Error, Result, Store,
    format::{ids::RunId, keys::Scope},
    redis::{link::With, script},
};

/// Each may have a reply of 512 KiB.
const ENDINGS_PER_CALL: usize = 16;

#[derive(Debug)]
pub enum Ending {
    /// All of them did. With an executor's reply, if one was given.
    Succeeded(Option<HttpReply>),
    /// One failed for good, or was cancelled.
    Failed,
    /// They are gone, or were filtered out.
    Unknown,
}

impl RunId {
    /// What `Channel::Ended` gives for the delivery that starts with this run.
    pub fn ending_notice(self) -> String {
        format!("{}:{}", self.trigger, self.position)
    }
}

impl Store {
    /// For the delivery of each of these runs. `None` while it has unfinished ones.
    pub async fn endings(&self, runs: &[RunId]) -> Result<Vec<Result<Option<Ending>>>> {
        let groups = by_trigger(runs, ENDINGS_PER_CALL);
        let call = |runs: &&[RunId]| {
            runs.iter()
                .fold(script::READ_ENDINGS.call(Scope::Trigger(runs[0].trigger)), |call, run| call.with(run.position))
        };
        let (mut replies, mut endings) =
            (self.0.reads.read_all(Vec::from_iter(groups.iter().map(call))).await, Vec::new());
        for runs in groups {
            match replies.take::<Vec<(String, Vec<u8>)>>() {
                Ok(read) => endings.extend(read.iter().map(|(ending, reply)| Ending::parse(ending, reply))),
                Err(error) => endings.extend(runs.iter().map(|_| Err(error.clone()))),
            }
        }
        Ok(endings)
    }
}

impl Ending {
    fn parse(ending: &str, reply: &[u8]) -> Result<Option<Self>> {
        Ok(Some(match ending {
            "unfinished" => return Ok(None),
            "succeeded" if reply.is_empty() => Self::Succeeded(None),
            "succeeded" => Self::Succeeded(Some(HttpReply::decode(reply).map_err(|_| Error::Damaged("reply"))?)),
            "failed" => Self::Failed,
            _ => Self::Unknown,
        }))
    }
}
