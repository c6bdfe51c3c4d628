//! How a destination's requests prove who they are.

use data_encoding::BASE64;
use hookrun_proto::v1::{self as api, DestinationAuth};
use http::{HeaderName, HeaderValue, header::AUTHORIZATION};

use super::request::{check_url, header_name, header_value};
use crate::{
    InvalidField,
    limits::{check_count, check_line},
};

const MAX_SCOPES: usize = 32;

/// Not `Debug`: it holds secrets.
#[derive(Clone)]
pub enum Auth {
    /// For `bearer`, `basic` and `header`.
    Header(HeaderName, HeaderValue),
    Oauth2(OauthClient),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct OauthClient {
    pub token_url: String,
    pub client_id: String,
    pub client_secret: String,
    pub scopes: Vec<String>,
}

impl Auth {
    pub(super) fn compile(given: &DestinationAuth) -> Result<Self, InvalidField> {
        let fixed = |field, name, value: &str| {
            let mut value = header_value(field, value)?;
            value.set_sensitive(true);
            Ok(Self::Header(name, value))
        };
        match (&given.bearer, &given.basic, &given.header, &given.oauth2) {
            (Some(token), None, None, None) => fixed("bearer", AUTHORIZATION, &format!("Bearer {}", token.trim())),
            (None, Some(pair), None, None) if pair.contains(':') => {
                fixed("basic", AUTHORIZATION, &format!("Basic {}", BASE64.encode(pair.as_bytes())))
            }
            (None, Some(_), None, None) => Err(InvalidField::new("basic", "must read `user:password`")),
            (None, None, Some(header), None) => {
                fixed("header.value", header_name("header.name", &header.name)?, header.value.trim())
            }
            (None, None, None, Some(client)) => {
                OauthClient::compile(client).map(Self::Oauth2).map_err(|invalid| invalid.within("oauth2"))
            }
            _ => Err(InvalidField::new("", "needs exactly one of `bearer`, `basic`, `header` and `oauth2`")),
        }
    }

    /// The one that carries the credential.
    pub fn header(&self) -> HeaderName {
        match self {
            Self::Header(name, _) => name.clone(),
            Self::Oauth2(_) => AUTHORIZATION,
        }
    }

    /// What gives a `basic` credential away, besides its own text.
    pub(super) fn other_forms(&self) -> Vec<String> {
        let Self::Header(_, value) = self else { return Vec::new() };
        let Some(encoded) = value.to_str().ok().and_then(|it| it.strip_prefix("Basic ")) else { return Vec::new() };
        let pair = BASE64.decode(encoded.as_bytes()).ok().and_then(|pair| String::from_utf8(pair).ok());
        pair.and_then(|pair| Some(pair.split_once(':')?.1.into())).into_iter().chain([encoded.into()]).collect()
    }
}

impl OauthClient {
    fn compile(given: &api::OauthClient) -> Result<Self, InvalidField> {
        let api::OauthClient { token_url, client_id, client_secret, scopes } = given.clone();
        if token_url.contains('{') {
            return Err(InvalidField::new("token_url", "cannot hold a reference, since all runs share a token"));
        }
        check_url("token_url", &token_url)?;
        check_line("client_id", &client_id)?;
        if client_id.is_empty() {
            return Err(InvalidField::new("client_id", "is required"));
        }
        check_count("scopes", scopes.len(), MAX_SCOPES)?;
        scopes.iter().try_for_each(|scope| check_line("scopes", scope))?;
        Ok(Self { token_url, client_id, client_secret, scopes })
    }
}
