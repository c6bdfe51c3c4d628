//! What holds for every sender that is built in, and the page that lists them.

use std::{fmt::Write, fs};

use hookrun_core::{
    file,
    sender::{BuiltIn, presets},
};

use crate::{
    presets::signable,
    support::{assert_says, live, mistake, post, signed},
    vectors::{secret_for, settings_for},
};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/reference/senders.md");
const INTRODUCTION: &str = "# Every sender\n\nGenerated from `core/senders`. `hookrun sender get NAME` prints the same, \
    with a trigger file. [Senders](../senders.md) says how to use one.\n";

#[test]
fn a_service_is_found_by_its_own_name_and_signs_as_its_preset_does() {
    let services: Vec<_> = BuiltIn::all().filter(|it| it.name != it.preset).collect();
    assert_eq!(services.len(), fs::read_dir("senders/services").unwrap().count(), "a preset has a service's name");
    for BuiltIn { name, preset, .. } in services {
        let secret = "d2hzZWNfWVdKag==";
        let request = signed(&format!("sender: {preset}\nverify: {{secret: whsec_d2hzZWNfWVdKag==}}"), None);
        let rules = |secret| live(&format!("sender: {name}\nverify: {{secret: {secret}}}"));
        assert_eq!(request.accepted(&rules(secret)).events[0].summary.delivery_id, "id-1", "{name}");
        assert_eq!(request.reply(&rules("whsec_b3RoZXI=")).status, 401, "{name}");
    }
}

#[test]
fn each_trigger_file_to_start_from_is_valid() {
    for sender in BuiltIn::all() {
        let secret = secret_for(sender.preset);
        let value = |name: &str| Some(if name.ends_with("_SECRET") { secret.clone() } else { "a-value".into() });
        let text = sender.guide().trigger_file;
        for text in [text.clone(), text.replace("# dataField", "dataField")] {
            file::read(text.as_bytes(), value).unwrap_or_else(|error| panic!("{error}\n{text}"));
        }
    }
}

#[test]
fn each_sender_says_how_to_set_it_up_and_where_its_facts_come_from() {
    for BuiltIn { name, profile, .. } in BuiltIn::all() {
        assert!([&profile.title, &profile.setup, &profile.source].iter().all(|text| !text.is_empty()), "{name}");
    }
}

#[test]
fn a_mistyped_name_gets_the_near_ones() {
    for (typed, expected) in [
        ("clerc", "the nearest is `clerk`"),
        ("Twitter", "the nearest is `x`"),
        ("whatsapp", "the nearest is `meta`"),
        ("gitlb", "the nearest is `gitlab`, then `"),
        ("'!'", "hookrun sender list"),
    ] {
        assert_says(&mistake(&format!("sender: {typed}")), &[expected]);
    }
}

#[test]
fn a_request_from_any_preset_to_the_wrong_one_names_a_preset_that_takes_it() {
    for (name, profile) in signable() {
        let scheme = profile.scheme.as_ref().unwrap();
        // These places say nothing of who sent a request.
        let place = scheme.signature.first().map_or("authorization".into(), |it| it.to_lowercase());
        if place == "authorization" && scheme.prefix.is_empty() || place.starts_with("query:") {
            continue;
        }
        let settings = settings_for(name);
        let with_sender =
            |sender: &str| live(&settings.replace(&format!("sender: {name}"), &format!("sender: {sender}")));
        let request = signed(&settings, None);
        let message = request.diagnoses(&with_sender("{scheme: {signature: X-Other}}")).remove(0).message;
        let named: Vec<_> = message.split("`sender: ").skip(1).filter_map(|rest| rest.split('`').next()).collect();
        assert!(named.contains(&name) || named.len() == 3, "{name}: {message}");
        for other in named {
            assert!(request.reply(&with_sender(other)).status.is_success(), "{name}: {message}");
        }
    }
}

#[test]
fn a_handshake_that_several_senders_make_names_them() {
    let message = |query| post("").method("GET").query(query).diagnoses(&live("")).remove(0).message;
    assert_says(&message("hub.mode=subscribe"), &["`sender: meta`", "`sender: strava`"]);
    assert_says(&message("crc_token=a"), &["`sender: x`"]);
}

#[test]
fn the_page_of_senders_is_current() {
    let link = |name: &str| format!("[{name}](#{name})");
    let (own, services): (Vec<_>, Vec<_>) = BuiltIn::all().map(|it| it.name).partition(|it| presets().contains_key(it));
    let mut page = INTRODUCTION.to_owned();
    for (heading, names) in [("presets", own), ("services that use one of them", services)] {
        let links: Vec<_> = names.iter().map(|name| link(name)).collect();
        write!(page, "\n**{} {heading}:**\n{}\n", names.len(), links.join(",\n")).unwrap();
    }
    for sender in BuiltIn::all() {
        let BuiltIn { name, preset, profile, .. } = sender;
        let uses = if name == preset { String::new() } else { format!(", which uses {}", link(preset)) };
        let texts = [&profile.setup[..], &profile.note].join(" ");
        write!(page, "\n## {name}\n\n{}\n\n", format!("**{}**{uses}. {}", profile.title, texts.trim()).trim()).unwrap();
        sender.guide().checks.iter().for_each(|check| writeln!(page, "- {check}").unwrap());
        let doubt = if profile.third_party { " Some of this rests on third parties' descriptions." } else { "" };
        if !profile.source.is_empty() {
            writeln!(page, "- Source: {}.{doubt}", profile.source.trim_end_matches('.')).unwrap();
        }
    }
    if std::env::var_os("HOOKRUN_UPDATE_DOCS").is_some() {
        fs::write(PAGE, &page).unwrap();
    }
    assert!(fs::read_to_string(PAGE).unwrap() == page, "run this test with HOOKRUN_UPDATE_DOCS=1");
}
