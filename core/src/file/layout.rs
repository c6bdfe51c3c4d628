//! The keys of a trigger file, and how each maps to `TriggerSpec`.

use hookrun_proto::v1::{Dedupe, Retention, RetryPolicy, TriggerSpec, TriggerState, Verify, VerifyType};
use serde::{Deserialize, Serialize};

use super::{
    Definition,
    scalars::{Shorthand, Size, Span, Word, WordOr, never_blank},
};
use crate::keyword::Keyword;

/// Declares a map of the file: every key is optional, unknown keys are refused, and unset ones are not written.
macro_rules! section {
    ($name:ident { $(@required $first:ident: $first_type:ty;)? $($(#[$attribute:meta])* $key:ident: $type:ty),* $(,)? }) => {
        #[derive(Default, Serialize, Deserialize)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        pub(super) struct $name {
            $($first: $first_type,)?
            $(
                #[serde(default, skip_serializing_if = "Option::is_none")]
                $(#[$attribute])*
                $key: Option<$type>,
            )*
        }
    };
}

section!(TriggerFile {
    @required name: String;
    label: String,
    description: String,
    tags: Vec<String>,
    state: Word<TriggerState>,
    queue: String,
    workflow: String,
    route_key: String,
    #[serde(deserialize_with = "never_blank")]
    verify: WordOr<VerifyFile>,
    max_body_size: Size,
    dedupe: WordOr<DedupeFile>,
    attempt_timeout: Span,
    retry: RetryFile,
    retention: RetentionFile,
});

section!(VerifyFile {
    r#type: Word<VerifyType>,
    #[serde(deserialize_with = "never_blank")]
    secret: String,
    header: String,
});

section!(DedupeFile {
    #[serde(skip)]
    off: (),
    window: Span,
});

section!(RetryFile { max_attempts: u32, initial_backoff: Span, max_backoff: Span });

section!(RetentionFile { age: Span, count: u32 });

impl Shorthand for VerifyFile {
    const EXPECTED: &str = "`none`, or keys such as `secret`";

    fn from_word(word: &str) -> Result<Self, String> {
        Ok(Self { r#type: Some(Word(VerifyType::from_keyword(word)?)), ..Self::default() })
    }

    fn as_word(&self) -> Option<String> {
        matches!(self.r#type, Some(Word(VerifyType::None))).then(|| VerifyType::None.keyword())
    }
}

impl Shorthand for DedupeFile {
    const EXPECTED: &str = "`off`, or keys such as `window`";

    fn from_word(word: &str) -> Result<Self, String> {
        match word.eq_ignore_ascii_case("off") {
            true => Ok(Self { off: Some(()), ..Self::default() }),
            false => Err(format!("expected {}", Self::EXPECTED)),
        }
    }

    fn as_word(&self) -> Option<String> {
        self.off.map(|()| "off".into())
    }
}

impl From<TriggerFile> for Definition {
    fn from(file: TriggerFile) -> Self {
        let duration = |span: Option<Span>| span.map(|span| span.0);
        let spec = TriggerSpec {
            label: file.label.unwrap_or_default(),
            description: file.description.unwrap_or_default(),
            tags: file.tags.unwrap_or_default(),
            state: Word::number(file.state),
            queue: file.queue.unwrap_or_default(),
            workflow: file.workflow.unwrap_or_default(),
            route_key: file.route_key.unwrap_or_default(),
            verify: file.verify.map(|WordOr(verify)| Verify {
                r#type: Word::number(verify.r#type),
                secret: verify.secret,
                header: verify.header.unwrap_or_default(),
            }),
            max_body_size: file.max_body_size.map(|size| size.0),
            dedupe: file
                .dedupe
                .map(|WordOr(dedupe)| Dedupe { off: dedupe.off.is_some(), window: duration(dedupe.window) }),
            retry: file.retry.map(|retry| RetryPolicy {
                max_attempts: retry.max_attempts,
                initial_backoff: duration(retry.initial_backoff),
                max_backoff: duration(retry.max_backoff),
            }),
            attempt_timeout: duration(file.attempt_timeout),
            retention: file
                .retention
                .map(|retention| Retention { age: duration(retention.age), count: retention.count }),
        };
        Self { name: file.name, spec }
    }
}

impl From<Definition> for TriggerFile {
    fn from(Definition { name, spec }: Definition) -> Self {
        Self {
            name,
            label: if_set(spec.label),
            description: if_set(spec.description),
            tags: if_set(spec.tags),
            state: Word::from_number(spec.state),
            queue: if_set(spec.queue),
            workflow: if_set(spec.workflow),
            route_key: if_set(spec.route_key),
            verify: spec.verify.map(|verify| {
                WordOr(VerifyFile {
                    r#type: Word::from_number(verify.r#type),
                    secret: verify.secret,
                    header: if_set(verify.header),
                })
            }),
            max_body_size: spec.max_body_size.map(Size),
            dedupe: spec
                .dedupe
                .map(|dedupe| WordOr(DedupeFile { off: dedupe.off.then_some(()), window: dedupe.window.map(Span) })),
            attempt_timeout: spec.attempt_timeout.map(Span),
            retry: spec.retry.map(|retry| RetryFile {
                max_attempts: retry.max_attempts,
                initial_backoff: retry.initial_backoff.map(Span),
                max_backoff: retry.max_backoff.map(Span),
            }),
            retention: spec
                .retention
                .map(|retention| RetentionFile { age: retention.age.map(Span), count: retention.count }),
        }
    }
}

fn if_set<T: Default + PartialEq>(value: T) -> Option<T> {
    (value != T::default()).then_some(value)
}
