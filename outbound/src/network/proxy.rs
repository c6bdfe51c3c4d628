//! An HTTP proxy that the operator names.

use std::str::FromStr;

use http::{HeaderValue, Uri};
use hyper_util::client::proxy::matcher::Matcher;

/// Not `Debug`: it can hold a password.
#[derive(Clone)]
pub struct Proxy {
    pub(super) uri: Uri,
    pub(super) authorization: Option<HeaderValue>,
}

impl FromStr for Proxy {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let found = Matcher::builder().all(text).build_lossy().intercept(&Uri::from_static("http://any/"));
        let found = found.filter(|proxy| matches!(proxy.uri().scheme_str(), Some("http" | "https")));
        let found = found.ok_or("is not a URL like http://proxy.internal:3128")?;
        Ok(Self { uri: found.uri().clone(), authorization: found.basic_auth().cloned() })
    }
}
