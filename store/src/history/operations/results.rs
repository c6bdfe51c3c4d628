//! What became of each run of an operation, kept for whoever waits for it.

use hookrun_proto::v1::RepairResult;
use prost::Message;

use super::StoredOperation;
use crate::{
    Error, Result, RunId, Store,
    format::{
        keys::Scope,
        records::{pack, unpack_into},
    },
    redis::link::With,
};

const STEPS_PER_READ: u64 = 32;
/// With one more step's, they stay under the 4 MiB that clients accept.
const FULL_READ_BYTES: usize = 1024 * 1024;

/// Those of one step. A stored format.
#[derive(Message)]
pub struct Results {
    #[prost(message, repeated, tag = "1")]
    stretches: Vec<Stretch>,
}

/// Runs that follow one another, and have the same result.
#[derive(Message)]
struct Stretch {
    #[prost(message, required, tag = "1")]
    first: RepairResult,
    #[prost(uint64, tag = "2")]
    count: u64,
}

impl Results {
    /// The results are without their runs' ids.
    pub fn of(results: impl IntoIterator<Item = (RunId, RepairResult)>) -> Self {
        let results: Vec<_> = results.into_iter().collect();
        let stretches = results.chunk_by(|a, b| a.0.after(1) == b.0 && a.1 == b.1).map(|stretch| Stretch {
            first: RepairResult { run_id: stretch[0].0.to_string(), ..stretch[0].1.clone() },
            count: stretch.len() as u64,
        });
        Self { stretches: stretches.collect() }
    }

    pub(super) fn pack(&self) -> Vec<u8> {
        if self.stretches.is_empty() { Vec::new() } else { pack(self) }
    }
}

impl Store {
    /// The next that are kept, and the cursor that follows them.
    pub async fn operation_results(
        &self,
        operation: &StoredOperation,
        cursor: u64,
    ) -> Result<(Vec<RepairResult>, u64)> {
        let mut cursor = cursor.max(operation.results.start);
        let numbers = cursor..operation.results.end.min(cursor.saturating_add(STEPS_PER_READ));
        let fields: Vec<_> = numbers.map(|number| format!("{}:{number}", operation.id.as_str())).collect();
        let (mut results, mut bytes) = (Vec::new(), 0);
        if fields.is_empty() {
            return Ok((results, cursor));
        }
        let read = redis::cmd("HMGET").with(Scope::Directory.key("operations")).with(fields);
        for packed in self.0.reads.read::<Vec<Option<Vec<u8>>>>(read).await? {
            let mut step = Results::default();
            packed.map_or(Ok(()), |packed| unpack_into(&mut step, &packed))?;
            for Stretch { first, count } in step.stretches {
                let id = RunId::parse(&first.run_id).ok_or(Error::Damaged("operation"))?;
                bytes += first.encoded_len() * count as usize;
                results.extend(
                    (0..count).map(|place| RepairResult { run_id: id.after(place).to_string(), ..first.clone() }),
                );
            }
            cursor += 1;
            if bytes >= FULL_READ_BYTES {
                break;
            }
        }
        Ok((results, cursor))
    }
}
