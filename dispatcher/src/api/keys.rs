//! Makes, lists and revokes API keys.

use hookrun_core::{
    InvalidField,
    access::{Grant, Right},
    keyword::Keyword,
    names::parse_resource,
    rules::{MAX_TEXT_BYTES, check_length, known_value},
    time::{timestamp, unix_ms},
};
use hookrun_proto::v1::{ApiKey, CreateApiKeyRequest, CreateApiKeyResponse, ListApiKeysRequest, ListApiKeysResponse};
use hookrun_store::{self as store, KeyAdded, KeyId, new_api_key};

use super::{Api, ApiError, audit::Subject, if_set, page_size};

impl Api {
    pub(super) async fn create_key(&self, request: CreateApiKeyRequest) -> Result<CreateApiKeyResponse, ApiError> {
        let (ApiKey { label, role, queues, expire_time, .. }, key) =
            (request.api_key.unwrap_or_default(), new_api_key());
        let (namespace, now_ms) = (self.parent(&request.parent).await?, self.store().now_ms().await?);
        check_length("label", &label, MAX_TEXT_BYTES)?;
        if expire_time.is_some_and(|time| unix_ms(time) <= now_ms) {
            return Err(InvalidField::new("expire_time", "has passed").into());
        }
        let grant = Grant::new(known_value("role", role)?, namespace, &queues, expire_time.map_or(0, unix_ms))?;
        let record = store::ApiKey::new(&key, &label, self.grant().delegate(grant)?, now_ms);
        let add = async {
            match self.store().add_api_key(&record).await? {
                KeyAdded::Yes => Ok(()),
                KeyAdded::NoNamespace => Err(ApiError::NoNamespace(namespace.unwrap_or_default().into())),
                KeyAdded::TooMany => Err(ApiError::TooManyKeys),
            }
        };
        self.audited(subject(&record), add, |()| true).await?;
        Ok(CreateApiKeyResponse { api_key: Some(to_api(record)), key })
    }

    pub(super) async fn list_keys(&self, request: ListApiKeysRequest) -> Result<ListApiKeysResponse, ApiError> {
        let (namespace, size) = (self.parent(&request.parent).await?, page_size(request.page_size)?);
        let (keys, next) = self.store().list_api_keys(namespace, if_set(&request.page_token), size).await?;
        Ok(ListApiKeysResponse {
            api_keys: keys.into_iter().map(to_api).collect(),
            next_page_token: next.unwrap_or_default(),
        })
    }

    pub(super) async fn revoke_key(&self, name: &str) -> Result<ApiKey, ApiError> {
        let (namespace, id) = parse_resource("name", "apiKeys", name)?;
        let id = KeyId::parse(id).ok_or_else(|| {
            InvalidField::new("name", "does not hold a key's id, which is `key_` and 16 letters and digits")
        })?;
        let key = self.store().get_api_key(id).await?;
        let key = key.filter(|key| namespace.is_none() || key.grant.namespace.as_deref() == namespace);
        let key = key.ok_or(ApiError::NoSuchKey)?;
        self.grant().require_power_over(&key.grant)?;
        if id == self.caller.key.id() && key.grant.has(Right::Own) {
            return Err(ApiError::RevokingItself);
        }
        self.audited(subject(&key), async { Ok(self.store().revoke_api_key(&key).await?) }, |()| true).await?;
        Ok(to_api(key))
    }
}

fn subject(key: &store::ApiKey) -> Subject<'_> {
    Subject::new(
        key.grant.namespace.as_deref(),
        key.name(),
        format!("{} {}", key.grant.role().keyword(), key.label).trim_end(),
    )
}

pub fn to_api(key: store::ApiKey) -> ApiKey {
    ApiKey {
        name: key.name(),
        id: key.id().to_string(),
        label: key.label,
        role: key.grant.role,
        queues: key.grant.queues,
        expire_time: timestamp(key.grant.expires_ms),
        create_time: timestamp(key.created_ms),
    }
}
