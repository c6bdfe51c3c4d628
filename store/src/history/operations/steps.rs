//! An operation's changes to a trigger, each of which moves its mark there. See `marks.lua`.

use prost::Message;

use super::{Claim, Progress, decode};
use crate::{
    Append, Appended, Result, Store, TriggerId,
    format::{keys::Scope, packing::Value},
    redis::{link::With, script},
};

/// Goes with a write, which is made only if no other dispatcher has opened the mark since.
pub struct Step(Vec<u8>);

impl Step {
    pub(crate) fn pack(&self) -> &[u8] {
        &self.0
    }
}

impl Claim {
    /// From now on no step of an earlier claim is taken, and `progress` has all those that were. False if the trigger is
    /// gone. The claim must be found to hold after this and before a step, or it may have opened a mark that was closed.
    pub async fn open_mark(&self, trigger: TriggerId, progress: &mut Progress) -> Result<bool> {
        let call = script::OPEN_MARK.call(Scope::Trigger(trigger)).with((self.id.as_str(), &self.token));
        let mark: Option<(Vec<u8>, u64, u64)> = self.store.0.writes.write(Scope::Trigger(trigger), call).await?;
        let Some((marked, done, left)) = mark else { return Ok(false) };
        let marked: Progress = decode(&marked)?;
        if marked.steps > progress.steps {
            *progress = Progress { done: marked.done + done, left: marked.left + left, ..marked };
        }
        Ok(true)
    }

    /// Only once its progress has been saved.
    pub async fn close_mark(&self, trigger: TriggerId) -> Result<()> {
        let call = script::CLOSE_MARK.call(Scope::Trigger(trigger)).with((self.id.as_str(), &self.token));
        self.store.0.writes.write(Scope::Trigger(trigger), call).await
    }

    /// `progress` is as it will be once the step is taken, but for the runs that a repair's script counts.
    pub fn step(&self, progress: &Progress) -> Step {
        Step(
            Value::list([Value::from(self.id.as_str()), self.token.as_str().into(), progress.encode_to_vec().into()])
                .pack(),
        )
    }
}

impl Store {
    /// Stores all of the batch, or if any result is other than `Stored`, none of it.
    pub async fn append_step(
        &self,
        trigger: TriggerId,
        mut batch: Vec<Append>,
        step: Step,
    ) -> Result<Vec<Result<Appended>>> {
        batch[0].step = Some(step.0);
        self.append(trigger, &batch).await
    }
}
