//! Each partition's capped stream of changes to runs, for watchers.

use std::fmt;

use hookrun_core::{keyword::Keyword, names::TriggerName};
use hookrun_proto::v1::RunState;

use crate::{
    Error, Result, Store,
    ids::{Partition, RunId, TriggerId, slice_at},
    keys::Scope,
    link::With,
    tokens::digest,
};

/// As `report` in `lua/lib/tally.lua` packs one: position, tag, state and attempt.
const EVENT_BYTES: usize = 8 + 3 + 3 + 2;
const TAG_DIGEST_BYTES: usize = 6;
const ENTRIES_PER_READ: usize = 128;

pub(crate) fn tag_digest(tag: &str) -> [u8; TAG_DIGEST_BYTES] {
    slice_at(&digest(tag), 0)
}

/// For each partition, the last event that was seen.
#[derive(Debug, Clone, PartialEq)]
pub struct Cursor(Vec<Place>);

#[derive(Debug, Clone, PartialEq)]
struct Place {
    entry_id: String,
    /// Tells the entry from one that got its id after a failover.
    stamp: u64,
    /// How many of the entry's events were seen.
    seen: usize,
}

impl Cursor {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let place = |text: &str| match text.split('.').collect::<Vec<_>>()[..] {
            [id, stamp, seen] => {
                let (ms, sequence) = id.split_once('-')?;
                let entry_id = format!("{}-{}", ms.parse::<u64>().ok()?, sequence.parse::<u64>().ok()?);
                Some(Place { entry_id, stamp: u64::from_str_radix(stamp, 16).ok()?, seen: seen.parse().ok()? })
            }
            _ => None,
        };
        text.split('_').map(place).collect::<Option<_>>().map(Self)
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places: Vec<_> = self.0.iter().map(|it| format!("{}.{:x}.{}", it.entry_id, it.stamp, it.seen)).collect();
        f.write_str(&places.join("_"))
    }
}

#[derive(Default)]
pub struct EventFilter {
    pub namespace: Option<String>,
    pub trigger: Option<String>,
    pub tag: Option<String>,
}

impl EventFilter {
    fn matches(&self, trigger: &TriggerName, tag_digests: &[u8]) -> bool {
        trigger.is_in(self.namespace.as_deref())
            && self.trigger.as_ref().is_none_or(|name| *name == trigger.name)
            && self.tag.as_deref().map(tag_digest).is_none_or(|tag| tag_digests.as_chunks().0.contains(&tag))
    }
}

pub struct RunChange {
    pub run: RunId,
    pub trigger: TriggerName,
    /// `None` if the run was discarded.
    pub state: Option<RunState>,
    pub attempt: u32,
    pub time_ms: u64,
    /// Resumes after this change.
    pub cursor: String,
}

struct Entry {
    id: String,
    stamp: u64,
    trigger_id: String,
    trigger_name: String,
    tag_digests: Vec<u8>,
    events: Vec<u8>,
}

impl Entry {
    fn parse((id, fields): (String, Vec<Vec<u8>>)) -> Result<Self> {
        let damaged = Error::Damaged("event");
        let Ok([_, stamp, _, trigger_id, _, name, _, tag_digests, _, events]) = <[Vec<u8>; 10]>::try_from(fields)
        else {
            return Err(damaged);
        };
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        let stamp = text(stamp).parse().map_err(|_| damaged)?;
        Ok(Self { id, stamp, trigger_id: text(trigger_id), trigger_name: text(name), tag_digests, events })
    }

    fn place(&self, seen: usize) -> Place {
        Place { entry_id: self.id.clone(), stamp: self.stamp, seen }
    }

    fn events(&self) -> &[[u8; EVENT_BYTES]] {
        self.events.as_chunks().0
    }
}

impl Store {
    pub fn parse_cursor(&self, text: &str) -> Option<Cursor> {
        Cursor::parse(text).filter(|cursor| cursor.0.len() <= self.partitions().count())
    }

    /// Just after the latest event.
    pub async fn cursor_now(&self) -> Result<Cursor> {
        let newest = |it| redis::cmd("XREVRANGE").with((Scope::Partition(it).key("events"), "+", "-", "COUNT", 1));
        let partitions: Vec<_> = self.partitions().collect();
        let mut replies = self.0.reads.read_all(partitions.iter().copied().map(newest)).await;
        let places = partitions.iter().map(|it| {
            let entry = Entry::parse(replies.take::<Vec<_>>()?.pop().ok_or(Scope::Partition(*it).missing())?)?;
            Ok(entry.place(entry.events().len()))
        });
        Ok(Cursor(places.collect::<Result<_>>()?))
    }

    /// Moves the cursor on in one partition. Also says whether more may be waiting there.
    pub async fn next_changes(
        &self,
        partition: Partition,
        cursor: &mut Cursor,
        filter: &EventFilter,
    ) -> Result<(Vec<RunChange>, bool)> {
        let index = usize::from(partition.0);
        // A partition that is newer than the cursor is read from the empty entry that it began with.
        cursor.0.resize(cursor.0.len().max(index + 1), Place { entry_id: "0-1".into(), stamp: 0, seen: 0 });
        let start = cursor.0[index].clone();
        let range = (Scope::Partition(partition).key("events"), &start.entry_id, "+", "COUNT", ENTRIES_PER_READ);
        let entries = self.0.reads.read::<Vec<_>>(redis::cmd("XRANGE").with(range)).await?;
        let entries: Vec<Entry> = entries.into_iter().map(Entry::parse).collect::<Result<_>>()?;
        // Trimming goes from the front, so while the cursor's own entry is there, all after it are.
        if entries.first().is_none_or(|first| first.place(start.seen) != start) {
            return Err(Error::CursorExpired);
        }

        let mut changes = Vec::new();
        for (number, entry) in entries.iter().enumerate() {
            let (namespace, name) = entry.trigger_name.split_once('/').unwrap_or_default();
            let trigger = TriggerName::new(namespace, name);
            let events = if filter.matches(&trigger, &entry.tag_digests) { entry.events() } else { &[] };
            for (earlier, event) in events.iter().enumerate().skip(if number == 0 { start.seen } else { 0 }) {
                cursor.0[index] = entry.place(earlier + 1);
                let position = f64::from_be_bytes(slice_at(event, 0)) as u64;
                changes.push(RunChange {
                    run: RunId { position, trigger: TriggerId::parse(&entry.trigger_id)?, tag: slice_at(event, 8) },
                    trigger: trigger.clone(),
                    state: RunState::all().find(|state| state.keyword().as_bytes().starts_with(&event[11..14])),
                    attempt: u16::from_be_bytes(slice_at(event, 14)).into(),
                    time_ms: entry.stamp / 1000,
                    cursor: cursor.to_string(),
                });
            }
            cursor.0[index] = entry.place(entry.events().len());
        }
        Ok((changes, entries.len() == ENTRIES_PER_READ))
    }
}
