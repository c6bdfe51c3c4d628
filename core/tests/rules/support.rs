use bytes::Bytes;
use hookrun_core::{
    admission::{self, Head, Verdict},
    delivery::{Content, Delivery},
    file::{self, Definition},
    names::TriggerName,
    output,
    reply::Reply,
    rules::Rules,
    trigger::Trigger,
};
use hookrun_proto::v1::TriggerSpec;

pub const NOW_MS: u64 = 1_778_752_800_000;
pub const URL_TOKEN: &str = "exampleurltoken234567";

pub fn definitions(bytes: &[u8]) -> Result<Vec<Definition>, String> {
    file::read(bytes, |name| (name == "SET").then(|| "from-env".into())).map_err(|error| error.to_string())
}

/// `settings` is a trigger file without its name.
pub fn spec(settings: &str) -> TriggerSpec {
    definitions(format!("name: t\n{settings}").as_bytes()).unwrap().remove(0).spec
}

pub fn trigger(settings: &str) -> Trigger {
    let mut trigger = Trigger::new(&TriggerName::new("default", "t"), URL_TOKEN.into(), NOW_MS);
    trigger.set_spec(spec(settings), NOW_MS).unwrap();
    trigger
}

pub fn live(settings: &str) -> Rules {
    Rules::compile(&trigger(&format!("state: live\n{settings}"))).unwrap()
}

pub struct Request {
    pub head: Head,
    pub body: Bytes,
}

pub fn post(body: impl AsRef<[u8]>) -> Request {
    let head = Head {
        method: http::Method::POST,
        query: String::new(),
        headers: http::HeaderMap::new(),
        client: [192, 0, 2, 1].into(),
    };
    Request { head, body: Bytes::copy_from_slice(body.as_ref()) }
}

impl Request {
    pub fn header(mut self, name: &str, value: impl AsRef<[u8]>) -> Self {
        let value = http::HeaderValue::from_bytes(value.as_ref()).unwrap();
        self.head.headers.append(name.parse::<http::HeaderName>().unwrap(), value);
        self
    }

    pub fn json(self) -> Self {
        self.header("content-type", "application/json")
    }

    pub fn verdict(&self, rules: &Rules) -> Verdict {
        admission::screen(rules, &self.head)
            .unwrap_or_else(|| admission::judge(rules, &self.head, self.body.clone(), NOW_MS))
    }

    pub fn reply(&self, rules: &Rules) -> Reply {
        match self.verdict(rules) {
            Verdict::Accept(_, reply) | Verdict::Answer(reply) => reply,
            Verdict::Refuse(refusal) => refusal.reply(),
        }
    }

    pub fn accepted(&self, rules: &Rules) -> Delivery {
        match self.verdict(rules) {
            Verdict::Accept(delivery, _) => *delivery,
            other => panic!("not accepted: {other:?}"),
        }
    }

    pub fn output(&self, rules: &Rules) -> String {
        let Delivery { request, body, mut runs, .. } = self.accepted(rules);
        let run = runs.remove(0);
        let content = Content { request: Some(request), body, item: run.item };
        String::from_utf8(output::render(&run.summary, &content).unwrap().into()).unwrap()
    }
}
