//! Lists and searches the names of triggers.
//!
//! Redis has no index for text inside a name. So a search that the first few hundred names do not satisfy goes through
//! a copy of them all, which is read again once a trigger has been created or deleted.

use std::sync::Arc;

use hookrun_core::{
    cache::{self, SizedCache},
    names::TriggerName,
    units::MIB,
};
use memchr::memmem;

use crate::{
    Error, Result, Store,
    format::{ids::TriggerId, keys::Scope},
    redis::{lexical, link::With, script},
};

/// About half a million names.
const CACHE_BYTES: usize = 64 * MIB;
const NAMES_PER_READ: usize = 2000;

/// By what their members start with.
pub(crate) struct NameCache(SizedCache<String, Arc<Names>>);

struct Names {
    /// `names_stamp`, which each creation changes, and the number of names.
    version: (Option<String>, u64),
    /// Each with the end of its part of `text`.
    members: Vec<(Box<str>, usize)>,
    /// Each trigger's own name in lower case, and a space.
    text: String,
}

impl Default for NameCache {
    fn default() -> Self {
        Self(cache::sized(CACHE_BYTES, 16, |_, names: &Arc<Names>| {
            2 * names.text.len() + 64 * (names.members.len() + 1)
        }))
    }
}

impl Names {
    /// The members after one whose names contain the text.
    fn containing(&self, text: &str, after: &str, count: usize) -> Vec<String> {
        let (mut next, mut found) = (self.members.partition_point(|(member, _)| **member <= *after), Vec::new());
        let finder = memmem::Finder::new(text);
        while found.len() < count && next < self.members.len() && !text.contains(' ') {
            let start = next.checked_sub(1).map_or(0, |last| self.members[last].1);
            let Some(at) = finder.find(&self.text.as_bytes()[start..]) else { break };
            next = self.members.partition_point(|(_, end)| *end <= start + at) + 1;
            found.push(self.members[next - 1].0.to_string());
        }
        found
    }
}

impl Store {
    /// Up to `count` after a name, whose own names contain `text`. Also says whether there are more.
    pub(crate) async fn search_names(
        &self,
        namespace: Option<&str>,
        after: Option<&TriggerName>,
        text: &str,
        count: usize,
    ) -> Result<(Vec<(TriggerName, TriggerId)>, bool)> {
        let (prefix, text) = (namespace.map(|it| format!("{it}/")).unwrap_or_default(), text.to_ascii_lowercase());
        let first = after.map(|name| directory_name(name) + "!").unwrap_or_default().max(prefix.clone());
        let range = (format!("[{first}"), format!("({prefix}~"), &text, count + 1);
        let (mut members, last): (Vec<String>, Option<String>) =
            self.0.reads.read(script::SEARCH_NAMES.call(Scope::Directory).with(range)).await?;
        if let Some(last) = last {
            members.extend(self.names_under(prefix).await?.containing(&text, &last, count + 1 - members.len()));
        }
        let has_more = lexical::cut(&mut members, count).is_some();
        let parse = |member: &String| {
            let [namespace, name, id] = words_of(member)?;
            Ok((TriggerName::new(namespace, name), TriggerId::parse(id)?))
        };
        Ok((members.iter().map(parse).collect::<Result<_>>()?, has_more))
    }

    async fn names_under(&self, prefix: String) -> Result<Arc<Names>> {
        let (key, end) = (Scope::Directory.key("names"), format!("({prefix}~"));
        let reads = [redis::cmd("GET").with(Scope::Directory.key("names_stamp")), redis::cmd("ZCARD").with(&key)];
        let mut replies = self.0.reads.read_all(reads).await;
        let version = (replies.take()?, replies.take()?);
        if let Some(known) = self.0.names.0.get(&prefix).filter(|known| known.version == version) {
            return Ok(known);
        }
        let (mut names, mut start) =
            (Names { version, members: Vec::new(), text: String::new() }, Some(format!("[{prefix}")));
        while let Some(from) = start {
            let read = redis::cmd("ZRANGE").with((&key, from, &end, "BYLEX", "LIMIT", 0, NAMES_PER_READ));
            let page: Vec<String> = self.0.reads.read(read).await?;
            start = page.get(NAMES_PER_READ - 1).map(|last| format!("({last}"));
            for member in page {
                names.text.extend([&words_of(&member)?[1].to_ascii_lowercase(), " "]);
                names.members.push((member.into(), names.text.len()));
            }
        }
        let names = Arc::new(names);
        self.0.names.0.insert(prefix, names.clone());
        Ok(names)
    }
}

pub(super) fn directory_name(name: &TriggerName) -> String {
    format!("{}/{}", name.namespace, name.name)
}

/// Its namespace, name and id.
fn words_of(member: &str) -> Result<[&str; 3]> {
    member.split(['/', ' ']).collect::<Vec<_>>().try_into().map_err(|_| Error::Damaged("trigger name"))
}
