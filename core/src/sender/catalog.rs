//! The senders that are built in: presets, and the services that use one. Each is read when it is first needed.

use std::{
    collections::BTreeMap,
    sync::{LazyLock, OnceLock},
};

use hookrun_proto::v1::SenderProfile;

use super::Compiled;
use crate::{
    spelling::nearest_few,
    syntax::{PRESET_FILES, SERVICE_FILES, ServiceFile, read_profile, read_service},
    units::shorten,
};

const MAX_SUGGESTIONS: usize = 3;

pub struct BuiltIn {
    pub name: &'static str,
    /// Its own name, or for a service that of the preset which it uses.
    pub preset: &'static str,
    pub profile: SenderProfile,
    pub(super) compiled: OnceLock<Compiled>,
}

struct File {
    text: &'static str,
    is_service: bool,
    read: OnceLock<BuiltIn>,
}

static FILES: LazyLock<BTreeMap<&str, File>> = LazyLock::new(|| {
    let files = |list: &'static [(&'static str, &'static str)], is_service| {
        list.iter().map(move |&(name, text)| (name, File { text, is_service, read: OnceLock::new() }))
    };
    files(SERVICE_FILES, true).chain(files(PRESET_FILES, false)).collect()
});

impl BuiltIn {
    /// Ignores case.
    pub fn find(name: &str) -> Option<&'static Self> {
        let (&name, file) = FILES.get_key_value(name.to_ascii_lowercase().as_str())?;
        Some(file.read.get_or_init(|| {
            let read = match file.is_service {
                true => read_service(file.text).map(|service| Self::of_service(name, service)),
                false => read_profile(file.text).map(|profile| Self {
                    name,
                    preset: name,
                    profile,
                    compiled: OnceLock::new(),
                }),
            };
            read.unwrap_or_else(|error| panic!("{name}.yaml: {error}"))
        }))
    }

    /// The error suggests the names that were likely meant.
    pub fn named(name: &str) -> Result<&'static Self, String> {
        Self::find(name).ok_or_else(|| {
            let name = shorten(name, 60);
            // Someone who types `twitter` or `whatsapp` is nearer to a title than to any name.
            let titled = Self::all().filter(|it| words(&it.profile.title).any(|word| word.eq_ignore_ascii_case(&name)));
            let mut near: Vec<_> = titled.map(|it| it.name).collect();
            if near.is_empty() {
                near = nearest_few(&name, names());
            }
            near.truncate(MAX_SUGGESTIONS);
            let others = if near.len() > 1 { format!(", then `{}`", near[1..].join("` and `")) } else { String::new() };
            format!("`{name}` is no preset; the nearest is `{}`{others}. `hookrun sender list` has them all", near[0])
        })
    }

    /// In order of name.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        names().filter_map(Self::find)
    }

    /// Whether each word of `query` is part of its name, its title or its preset's name.
    pub fn matches(&self, query: &str) -> bool {
        let text = format!("{} {} {}", self.name, self.profile.title, self.preset).to_lowercase();
        query.to_lowercase().split_whitespace().all(|word| text.contains(word))
    }

    fn of_service(name: &'static str, service: ServiceFile) -> Self {
        let ServiceFile { uses, title, setup, note, source, event_type } = service;
        let used = Self::find(&uses).unwrap_or_else(|| panic!("{name}.yaml: `{uses}` is no preset"));
        let mut profile = SenderProfile { title, setup, note, source, ..used.profile.clone() };
        if let Some(place) = event_type {
            profile.event_type = vec![place];
        }
        Self { name, preset: used.name, profile, compiled: OnceLock::new() }
    }
}

/// All that `sender` takes, in order.
pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    FILES.keys().copied()
}

/// The presets by name, without the services. It reads them all, which `BuiltIn::find` does not.
pub fn presets() -> &'static BTreeMap<&'static str, SenderProfile> {
    static PRESETS: LazyLock<BTreeMap<&str, SenderProfile>> = LazyLock::new(|| {
        BuiltIn::all().filter(|it| it.name == it.preset).map(|it| (it.name, it.profile.clone())).collect()
    });
    &PRESETS
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}
