//! How people spell the API's enum values: `hmac-sha256` for `VERIFY_TYPE_HMAC_SHA256`.

use hookrun_proto::v1::{
    CallbackState, DestinationBody, EndpointState, ErrorAction, HandshakeProof, Health, KeyForm, OperationState,
    OutputFormat, ParseMode, ReadmitOutcome, RepairAction, RetiredUrl, Role, RouteHold, RunState, TextEncoding,
    TimestampUnit, TriggerState, TroubleKind, UrlForm, VerifyType, WaitReason,
};

pub trait Keyword: Copy + TryFrom<i32> {
    /// Such as `HMAC_SHA256`.
    fn unprefixed(self) -> &'static str;

    fn keyword(self) -> String {
        letters(self).map(char::from).collect()
    }

    /// Every value but `UNSPECIFIED`.
    fn all() -> impl Iterator<Item = Self> {
        (1..).map_while(|number| Self::try_from(number).ok())
    }

    /// Ignores case. The error lists the choices.
    fn from_keyword(text: &str) -> Result<Self, String> {
        Self::all().find(|value| letters(*value).eq(text.bytes().map(|it| it.to_ascii_lowercase()))).ok_or_else(|| {
            let choices: Vec<_> = Self::all().map(Self::keyword).collect();
            format!("`{text}` is not one of {}", choices.join(", "))
        })
    }
}

fn letters(value: impl Keyword) -> impl Iterator<Item = u8> {
    value.unprefixed().bytes().map(|letter| if letter == b'_' { b'-' } else { letter.to_ascii_lowercase() })
}

macro_rules! keywords {
    ($($name:ty => $prefix:literal),* $(,)?) => {$(
        impl Keyword for $name {
            fn unprefixed(self) -> &'static str {
                &self.as_str_name()[$prefix.len()..]
            }
        }
    )*};
}

keywords! {
    CallbackState => "CALLBACK_STATE_",
    DestinationBody => "DESTINATION_BODY_",
    EndpointState => "ENDPOINT_STATE_",
    ErrorAction => "ERROR_ACTION_",
    HandshakeProof => "HANDSHAKE_PROOF_",
    Health => "HEALTH_",
    KeyForm => "KEY_FORM_",
    OperationState => "OPERATION_STATE_",
    OutputFormat => "OUTPUT_FORMAT_",
    ParseMode => "PARSE_MODE_",
    ReadmitOutcome => "READMIT_OUTCOME_",
    RepairAction => "REPAIR_ACTION_",
    RetiredUrl => "RETIRED_URL_",
    Role => "ROLE_",
    RouteHold => "ROUTE_HOLD_",
    RunState => "RUN_STATE_",
    TextEncoding => "TEXT_ENCODING_",
    TimestampUnit => "TIMESTAMP_UNIT_",
    TriggerState => "TRIGGER_STATE_",
    TroubleKind => "TROUBLE_KIND_",
    UrlForm => "URL_FORM_",
    VerifyType => "VERIFY_TYPE_",
    WaitReason => "WAIT_REASON_",
}
