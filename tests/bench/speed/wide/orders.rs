//! A shop's orders, as requests in each format. Nothing was tuned to them.

use std::{
    io::Write,
    time::{Duration, UNIX_EPOCH},
};

use flate2::{Compression, write::GzEncoder};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use crate::{
    load::{BENCH_SECRET, send_each},
    support::*,
};

pub const LINES_PER_KB: usize = 6;
const ACCOUNTS: usize = 100;
const WORDS: [&str; 12] =
    ["oak", "linen", "blue", "café", "table", "lamp", "large", "wool", "für", "kitchen", "shelf", "set"];

pub fn orders(count: usize, kilobytes: usize) -> Vec<Value> {
    let rng = &mut StdRng::seed_from_u64(22);
    let words = |rng: &mut StdRng| Vec::from_iter(WORDS.sample(rng, 5).copied()).join(" ");
    let order = |number| {
        let line = |_| {
            json!({
                "id": format!("li_{:024x}", rng.random::<u64>()), "sku": format!("SKU-{}", rng.random_range(1000..9999)),
                "title": words(rng), "quantity": rng.random_range(0..5), "price": rng.random_range(100..90_000),
            })
        };
        let lines = Vec::from_iter((0..LINES_PER_KB * kilobytes).map(line));
        json!({
            "id": format!("order_{number:06}"), "type": "order.paid", "account": format!("acct_{}", rng.random_range(0..ACCOUNTS)),
            "email": format!("{:x}@example.com", rng.random::<u32>()), "total": rng.random_range(100..900_000),
            "note": words(rng), "lines": lines,
        })
    };
    (0..count).map(order).collect()
}

pub struct Post {
    headers: String,
    body: Vec<u8>,
}

pub type Format = fn(&Value) -> Post;

/// Returns how long they took. Each reply's status must start with `status`.
pub async fn send_all(url: &str, posts: &[Post], status: &str) -> Duration {
    send_each(url, posts, async |sender, post| sender.exchange(url, &post.headers, &post.body, status).await).await
}

impl Post {
    fn signed(order: &Value, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        let (body, id) = (body.into(), scalar(&order["id"]));
        let signature = signature(BENCH_SECRET, &body);
        let headers = format!(
            "Content-Type: {content_type}\r\nX-Webhook-Delivery-Id: {id}\r\nX-Hub-Signature-256: sha256={signature}\r\n"
        );
        Self { headers, body }
    }

    pub fn json(order: &Value) -> Self {
        Self::signed(order, "application/json", order.to_string())
    }

    pub fn missigned(order: &Value) -> Self {
        Self { body: format!("{order} ").into(), ..Self::json(order) }
    }

    pub fn stripe(order: &Value) -> Self {
        let (now, body) = (UNIX_EPOCH.elapsed().unwrap().as_secs(), order.to_string());
        let signature = signature(BENCH_SECRET, format!("{now}.{body}").as_bytes());
        let headers = format!("Content-Type: application/json\r\nStripe-Signature: t={now},v1={signature}\r\n");
        Self { headers, body: body.into() }
    }

    pub fn gzip(order: &Value) -> Self {
        let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
        packer.write_all(order.to_string().as_bytes()).unwrap();
        let post = Self::signed(order, "application/json", packer.finish().unwrap());
        Self { headers: post.headers + "Content-Encoding: gzip\r\n", ..post }
    }

    pub fn form(order: &Value) -> Self {
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields("", order)).finish();
        Self::signed(order, "application/x-www-form-urlencoded", form)
    }

    pub fn multipart(order: &Value) -> Self {
        let part = |(name, value): (&String, &Value)| {
            let file = if value.is_array() { "; filename=\"lines.json\"" } else { "" };
            format!("--cut-here\r\nContent-Disposition: form-data; name=\"{name}\"{file}\r\n\r\n{}\r\n", scalar(value))
        };
        let parts = String::from_iter(order.as_object().unwrap().iter().map(part));
        Self::signed(order, "multipart/form-data; boundary=cut-here", parts + "--cut-here--\r\n")
    }

    pub fn xml(order: &Value) -> Self {
        Self::signed(order, "application/xml", element("order", order))
    }
}

fn scalar(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// Named like `lines[0][sku]`.
fn fields(name: &str, value: &Value) -> Vec<(String, String)> {
    let within = |key: &str| if name.is_empty() { key.into() } else { format!("{name}[{key}]") };
    match value {
        Value::Object(members) => members.iter().flat_map(|(key, it)| fields(&within(key), it)).collect(),
        Value::Array(items) => (0..).zip(items).flat_map(|(at, it)| fields(&within(&format!("{at}")), it)).collect(),
        leaf => vec![(name.into(), scalar(leaf))],
    }
}

fn element(name: &str, value: &Value) -> String {
    let content = match value {
        Value::Array(items) => return items.iter().map(|item| element(name, item)).collect(),
        Value::Object(members) => members.iter().map(|(key, it)| element(key, it)).collect(),
        leaf => scalar(leaf),
    };
    format!("<{name}>{content}</{name}>")
}
