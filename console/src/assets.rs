//! The files that pages load, all inside the binary.

use std::sync::LazyLock;

use data_encoding::HEXLOWER;
use http::header;
use sha2::{Digest, Sha256};
use warp::{
    Reply,
    reply::{Response, with_header},
};

const FILES: [(&str, &str, &str); 3] = [
    ("console.css", "text/css; charset=utf-8", include_str!("../assets/console.css")),
    ("console.js", "text/javascript; charset=utf-8", include_str!("../assets/console.js")),
    ("icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];

/// It changes with the files, so browsers can keep them for good.
pub fn href(name: &str) -> String {
    static VERSION: LazyLock<String> =
        LazyLock::new(|| HEXLOWER.encode(&Sha256::digest(FILES.map(|file| file.2).concat())[..6]));
    format!("/assets/{name}?{}", *VERSION)
}

pub fn get(wanted: &str) -> Option<Response> {
    let (_, kind, text) = FILES.into_iter().find(|(name, ..)| *name == wanted)?;
    let reply = with_header(text, header::CONTENT_TYPE, kind);
    Some(with_header(reply, header::CACHE_CONTROL, "max-age=31536000, immutable").into_response())
}
