//! Replies that a script has packed as MessagePack. Redis takes longer to turn a table into a reply than Lua to pack it,
//! and the client far longer to parse that.

use redis::{FromRedisValue, Value};
use rmpv::ValueRef;

use crate::{Error, Result};

/// The values of one `cmsgpack.pack`, or of several that are joined.
pub(crate) struct Fields<'a>(pub &'a [u8]);

impl Fields<'_> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn take<T: FromRedisValue>(&mut self) -> Result<T> {
        let value = rmpv::decode::read_value_ref(&mut self.0).map_err(|_| Error::Damaged("reply"))?;
        Ok(T::from_redis_value(as_reply(value))?)
    }
}

/// As Redis would have sent it, but that a table with names is a map.
fn as_reply(value: ValueRef) -> Value {
    match value {
        ValueRef::Integer(number) => number.as_i64().map_or(Value::Nil, Value::Int),
        ValueRef::F32(number) => Value::Int(number as i64),
        ValueRef::F64(number) => Value::Int(number as i64),
        ValueRef::Boolean(true) => Value::Int(1),
        ValueRef::String(text) => Value::BulkString(text.as_bytes().into()),
        ValueRef::Array(items) => Value::Array(items.into_iter().map(as_reply).collect()),
        ValueRef::Map(pairs) => Value::Map(pairs.into_iter().map(|(a, b)| (as_reply(a), as_reply(b))).collect()),
        ValueRef::Nil | ValueRef::Boolean(false) | ValueRef::Binary(_) | ValueRef::Ext(..) => Value::Nil,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;
    use crate::format::packing::{self, table};

    #[test]
    fn fields_read_as_replies_do() {
        let packed = [
            packing::Value::from(&b"\xff\0"[..]),
            1_799_000_000_000_001u64.into(),
            false.into(),
            table! { wait_ms: 2.75 },
            packing::Value::List(Vec::new()),
        ];
        let packed = packing::Value::pack_each(packed);
        let mut fields = Fields(&packed);
        assert_eq!(fields.take::<Vec<u8>>().unwrap(), b"\xff\0");
        assert_eq!(fields.take::<u64>().unwrap(), 1_799_000_000_000_001);
        assert_eq!(fields.take::<Option<(u64, String)>>().unwrap(), None);
        assert_eq!(fields.take::<HashMap<String, u64>>().unwrap(), [("wait_ms".into(), 2)].into());
        assert_eq!(fields.take::<HashMap<String, u64>>().unwrap(), HashMap::new());
        assert!(fields.is_empty() && fields.take::<u64>().is_err());
    }
}
