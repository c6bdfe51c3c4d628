//! The Lua scripts, which `build.rs` assembles.
//!
//! Every `keys.name` that a script mentions becomes a declared key, so it cannot touch a key that it has not declared.
//! A script for several triggers turns to the keys of each with `use_keys_of_trigger(number)`.

use std::{
    collections::HashSet,
    sync::{LazyLock, Mutex, MutexGuard},
};

use redis::{Arg, Cmd, Pipeline, RedisResult, aio::MultiplexedConnection};

use crate::format::{
    ids::TriggerId,
    keys::{Scope, is_of_trigger},
};

pub(crate) struct Script {
    pub source: String,
    sha: String,
    /// Those of a trigger come last.
    key_names: Vec<String>,
    shared_key_count: usize,
}

macro_rules! scripts {
    ($($constant:ident = $code:literal,)*) => {
        $(pub(crate) static $constant: LazyLock<Script> = LazyLock::new(|| Script::declare_keys($code));)*
        pub(crate) static ALL: &[&LazyLock<Script>] = &[$(&$constant),*];
    };
}

include!(concat!(env!("OUT_DIR"), "/scripts.rs"));

/// The hashes of those that one connection has loaded. Each is loaded at its first use, since Lua's collector walks all
/// that Redis holds, again and again.
#[derive(Default)]
pub(crate) struct Loaded(Mutex<HashSet<Vec<u8>>>);

impl Loaded {
    pub async fn prepare(&self, pipeline: &Pipeline, redis: &mut MultiplexedConnection) -> RedisResult<()> {
        for command in pipeline.cmd_iter() {
            let mut words = command.args_iter();
            if let (Some(Arg::Simple(b"EVALSHA")), Some(Arg::Simple(sha))) = (words.next(), words.next())
                && !self.hashes().contains(sha)
            {
                let script = ALL.iter().filter_map(|it| LazyLock::get(it)).find(|it| it.sha.as_bytes() == sha);
                let source = &script.expect("only a script makes such a command").source;
                // Another caller may be loading it too. Waiting for that one would fail if nothing polls it.
                redis::cmd("SCRIPT").arg(("LOAD", source)).exec_async(redis).await?;
                self.hashes().insert(sha.into());
            }
        }
        Ok(())
    }

    fn hashes(&self) -> MutexGuard<'_, HashSet<Vec<u8>>> {
        self.0.lock().expect("nothing panics under this lock")
    }
}

impl Script {
    fn declare_keys(file: &str) -> Self {
        let (shebang, code) = file.split_once('\n').expect("a script starts with its #! line");
        let mentions = code.split("keys.").skip(1);
        let mut key_names: Vec<String> =
            mentions.map(|text| text.chars().take_while(|c| c.is_ascii_lowercase() || *c == '_').collect()).collect();
        key_names.sort_by_key(|name| (is_of_trigger(name), name.clone()));
        key_names.dedup();
        let shared_key_count = key_names.partition_point(|name| !is_of_trigger(name));
        let fields: Vec<_> = key_names.iter().zip(1..).map(|(name, index)| format!("{name} = KEYS[{index}]")).collect();
        let mut source = format!("{shebang}\nlocal keys = {{ {} }}\n", fields.join(", "));
        if code.contains("use_keys_of_trigger") {
            let own = &fields[shared_key_count..];
            let moves: String = own.iter().map(|field| format!("keys.{} ", field.replace('[', "[skip + "))).collect();
            source += &format!(
                "local function use_keys_of_trigger(number) local skip = (number - 1) * {} {moves}end\n",
                own.len()
            );
        }
        source += code;
        Self { sha: redis::Script::new(&source).get_hash().into(), source, key_names, shared_key_count }
    }

    /// The command that runs this script, ready for its arguments.
    pub fn call(&self, scope: Scope) -> Cmd {
        self.call_with_more(scope, &[])
    }

    /// For a script that works on any one key of the scope's hash tag, which it finds last in `KEYS`.
    pub fn call_with_key(&self, scope: Scope, key: &str) -> Cmd {
        let mut command = redis::cmd("EVALSHA");
        command.arg(&self.sha).arg(self.key_names.len() + 1);
        command.arg(Vec::from_iter(self.key_names.iter().map(|name| scope.key(name)))).arg(key);
        command
    }

    /// `more` are further triggers of the same partition.
    pub fn call_with_more(&self, scope: Scope, more: &[TriggerId]) -> Cmd {
        let (mut command, own_keys) = (redis::cmd("EVALSHA"), &self.key_names[self.shared_key_count..]);
        command.arg(&self.sha).arg(self.key_names.len() + more.len() * own_keys.len());
        let of_more = more.iter().flat_map(|id| own_keys.iter().map(|name| Scope::Trigger(*id).key(name)));
        for key in self.key_names.iter().map(|name| scope.key(name)).chain(of_more) {
            command.arg(key);
        }
        command
    }
}

#[cfg(test)]
mod tests {
    use std::{
        io::Write,
        process::{Command, Stdio},
    };

    /// Lua limits a function's locals and upvalues, and a rare script is not loaded until it is needed.
    #[tokio::test]
    async fn redis_compiles_every_script() {
        let dir = tempfile::TempDir::new().unwrap();
        let server = hookrun_local_redis::LocalRedis::start(dir.path(), &[]).await.unwrap();
        let mut redis = redis::Client::open(server.url()).unwrap().get_multiplexed_async_connection().await.unwrap();
        for script in super::ALL {
            let sha: String = redis::cmd("SCRIPT").arg(("LOAD", &script.source)).query_async(&mut redis).await.unwrap();
            assert_eq!(sha, script.sha);
        }
    }

    /// Only an assembled script can be linted, since includes define most of its names.
    #[test]
    #[ignore = "needs luacheck; `make interop` runs it"]
    fn every_script_passes_luacheck() {
        let passes = |script: &super::Script| {
            // Unused locals and empty blocks are what is left of a library that a script needs only part of.
            let options = "- --std lua51 --no-max-line-length --ignore 211 231 241 541 --read-globals redis cmsgpack struct KEYS ARGV";
            let mut luacheck = Command::new("luacheck").args(options.split(' ')).stdin(Stdio::piped()).spawn().unwrap();
            luacheck.stdin.take().unwrap().write_all(script.source.as_bytes()).unwrap();
            luacheck.wait().unwrap().success()
        };
        let failed: Vec<_> = super::ALL.iter().filter(|script| !passes(script)).collect();
        assert!(failed.is_empty(), "the first is:\n{}", failed[0].source);
    }
}
