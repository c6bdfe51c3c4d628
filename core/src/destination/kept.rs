//! What a destination still has after an update that left it out, which its author may not expect.

use hookrun_proto::v1::TriggerSpec;

use super::secrets::{destinations, variable_names};

#[derive(Debug, PartialEq)]
pub enum Kept {
    /// `auth`, `tls` or `sign`, with the path of its destination.
    Group {
        path: String,
        key: &'static str,
    },
    Variable {
        path: String,
        name: String,
    },
}

/// `saved` is what the server made of `given`.
pub fn kept(given: &TriggerSpec, saved: &TriggerSpec) -> Vec<Kept> {
    let (mut given, mut saved, mut kept) = (given.clone(), saved.clone(), Vec::new());
    let saved: Vec<_> = destinations(&mut saved).collect();
    for (route, path, given) in destinations(&mut given) {
        let Some((.., saved)) = saved.iter().find(|it| it.0 == route) else { continue };
        let groups = [
            ("auth", given.auth.is_none() && saved.auth.is_some()),
            ("tls", given.tls.is_none() && saved.tls.is_some()),
            ("sign", given.sign.is_none() && saved.sign.is_some()),
        ];
        kept.extend(groups.into_iter().filter(|it| it.1).map(|(key, _)| Kept::Group { path: path.clone(), key }));
        let unset = variable_names(given).into_keys().filter(|name| !given.variables.contains_key(name));
        kept.extend(unset.map(|name| Kept::Variable { path: path.clone(), name }));
    }
    kept
}
