//! Guesses which preset a request is for.

use std::{cmp::Reverse, sync::LazyLock};

use hookrun_proto::v1::SignatureScheme;

use crate::{
    request::Request,
    sender::{Finder, Locator, Place, Sender, presets},
    trigger::Credential,
    verify::{Evidence, Fault, Verifier},
};

/// Each try reads the whole body.
const MAX_TRIED: usize = 4;
const MAX_NAMED: usize = 3;

struct Preset {
    name: &'static str,
    sender: Sender,
    scheme: SignatureScheme,
    signature: Vec<Locator>,
}

static PRESETS: LazyLock<Vec<Preset>> = LazyLock::new(|| {
    let compiled = presets().iter().filter_map(|(name, profile)| {
        let (sender, scheme) = (Sender::compile(profile).ok()?, profile.scheme.clone()?);
        let mut signature = Locator::parse_all("", &scheme.signature, sender.batch.as_ref()).ok()?;
        // Any sender might use `Authorization`.
        signature.retain(|place| matches!(place.place, Place::Header(_)) && !place.is_header("authorization"));
        Some(Preset { name, sender, scheme, signature })
    });
    compiled.collect()
});

pub(super) struct Guess {
    /// The presets that fit best. Never empty.
    pub presets: Vec<&'static str>,
    pub header: &'static str,
    /// Their scheme accepts the signature under the trigger's secret.
    pub verifies: bool,
}

/// The presets whose signature the request carries, ranked by trying `secrets` and by the sender's other headers.
pub(super) fn with_signature(evidence: Evidence, secrets: &[Credential]) -> Option<Guess> {
    let finder = Finder { request: evidence.request, signature: &[] };
    let mut fits: Vec<_> = PRESETS
        .iter()
        .filter_map(|preset| {
            let place = preset.signature.iter().find(|place| finder.has(place))?;
            let labels = preset.sender.delivery_id.iter().chain(&preset.sender.event_type);
            let known_headers = labels.filter(|it| matches!(it.place, Place::Header(_)) && finder.has(it)).count();
            let prefix = preset.scheme.prefix.as_bytes();
            let has_prefix = finder.all(place).any(|value| memchr::memmem::find(&value, prefix).is_some());
            Some((preset, place, (false, has_prefix, *place == preset.signature[0], known_headers)))
        })
        .collect();
    fits.sort_by_key(|fit| Reverse(fit.2));
    for (preset, _, rank) in fits.iter_mut().take(MAX_TRIED) {
        let verifier = Verifier::compile(&Default::default(), Some(&preset.scheme), &preset.sender, secrets);
        rank.0 = verifier.is_ok_and(|it| matches!(it.verify(evidence), Ok(_) | Err(Fault::Stale { .. })));
    }
    fits.sort_by_key(|fit| Reverse(fit.2));
    let &(_, place, best) = fits.first()?;
    let presets = fits.iter().filter(|fit| fit.2 == best).map(|fit| fit.0.name).take(MAX_NAMED).collect();
    Some(Guess { presets, header: &place.name, verifies: best.0 })
}

pub(super) fn with_handshake(request: &Request) -> Option<&'static str> {
    let mut presets = PRESETS.iter();
    presets.find(|preset| preset.sender.handshakes.iter().any(|it| it.mark(request).is_some())).map(|it| it.name)
}
