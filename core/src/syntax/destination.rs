//! The keys of a `destination`.

use std::collections::BTreeMap;

use hookrun_proto::v1::{
    Destination, DestinationAuth, DestinationBody, DestinationSigning, DestinationTls, HeaderCredential, OauthClient,
};

use super::{
    scalars::{Span, Word, never_blank},
    section::{Spells, section},
    shapes::{List, WordOr, switch},
};

section!(DestinationFile for Destination {
    @implied variables: BTreeMap<String, String>;
    url: String,
    method: String,
    headers: BTreeMap<String, String>,
    body: Word<DestinationBody>,
    success: List<String>,
    fail: List<String>,
    reply: bool,
    timeout: Span,
    #[serde(deserialize_with = "never_blank")]
    auth: WordOr<AuthFile>,
    #[serde(deserialize_with = "never_blank")]
    tls: WordOr<TlsFile>,
    #[serde(deserialize_with = "never_blank")]
    sign: WordOr<SigningFile>,
});

section!(AuthFile for DestinationAuth {
    @implied none: bool;
    #[serde(deserialize_with = "never_blank")]
    bearer: String,
    #[serde(deserialize_with = "never_blank")]
    basic: String,
    header: HeaderFile,
    oauth2: OauthFile,
});

section!(HeaderFile for HeaderCredential {
    name: String,
    #[serde(deserialize_with = "never_blank")]
    value: String,
});

section!(OauthFile for OauthClient {
    token_url: String,
    client_id: String,
    #[serde(deserialize_with = "never_blank")]
    client_secret: String,
    scopes: List<String>,
});

section!(TlsFile for DestinationTls {
    @implied none: bool;
    ca: String,
    cert: String,
    #[serde(deserialize_with = "never_blank")]
    key: String,
});

section!(SigningFile for DestinationSigning {
    @implied none: bool;
    #[serde(deserialize_with = "never_blank")]
    secret: String,
    sender: String,
});

switch!(AuthFile, none, "bearer");
switch!(TlsFile, none, "ca");
switch!(SigningFile, none, "secret");
