//! Writes triggers' activity. All that happens is counted, but in a flood only a sample gets an entry.

use std::{
    collections::HashMap,
    convert::Infallible,
    sync::{Mutex, MutexGuard},
    time::Duration,
};

use futures_util::future::join_all;
use hookrun_store::{Counter, Note, Partition, Result, Store, TriggerId};

use crate::batch::{Batcher, Work};

const PERIOD: Duration = Duration::from_secs(1);
/// In one period, for each counter of each trigger.
const SAMPLES_PER_COUNTER: u32 = 10;
const SAMPLES_IN_ALL: u32 = 500;

pub struct Activity {
    notes: Batcher<Partition, WriteNotes>,
    period: Mutex<Period>,
}

#[derive(Default)]
struct Period {
    tallies: HashMap<(TriggerId, Counter), Tally>,
    samples: u32,
}

#[derive(Default)]
struct Tally {
    samples: u32,
    unwritten: u64,
}

impl Activity {
    pub fn start(store: Store) -> Self {
        Self { notes: Batcher::new(&store, |store, _| WriteNotes(store)), period: Mutex::default() }
    }

    /// Whether the caller is to `write` this. If not, it is counted.
    pub fn samples(&self, trigger: TriggerId, counter: Counter, count: u64) -> bool {
        let Period { tallies, samples } = &mut *self.period();
        let tally = tallies.entry((trigger, counter)).or_default();
        let is_sample = tally.samples < SAMPLES_PER_COUNTER && *samples < SAMPLES_IN_ALL;
        if is_sample {
            (tally.samples, *samples) = (tally.samples + 1, *samples + 1);
        } else {
            tally.unwritten += count;
        }
        is_sample
    }

    /// For what has no entries.
    pub fn count(&self, trigger: TriggerId, counter: Counter) {
        self.period().tallies.entry((trigger, counter)).or_default().unwritten += 1;
    }

    /// `None` if the store failed, which has been logged.
    pub async fn write(&self, note: Note) -> Option<()> {
        self.notes.ask(note.trigger.partition(), note).await
    }

    pub async fn keep_flushing(&self) -> Infallible {
        loop {
            tokio::time::sleep(PERIOD).await;
            self.flush().await;
        }
    }

    /// Writes the counts, and starts a new period.
    pub async fn flush(&self) {
        let tallies = std::mem::take(&mut *self.period()).tallies.into_iter().filter(|(_, it)| it.unwritten > 0);
        let notes =
            tallies.map(|((trigger, counter), it)| Note { trigger, counter, count: it.unwritten, entries: Vec::new() });
        join_all(notes.map(|note| self.write(note))).await;
    }

    fn period(&self) -> MutexGuard<'_, Period> {
        self.period.lock().expect("nothing panics under this lock")
    }
}

struct WriteNotes(Store);

impl Work for WriteNotes {
    type Question = Note;
    type Answer = ();
    const PURPOSE: &str = "write a trigger's activity";

    async fn run(&self, batch: &[Note]) -> Result<Vec<Result<()>>> {
        Ok(self.0.note_activity(batch).await)
    }
}
