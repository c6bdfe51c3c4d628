pub mod apply;
pub mod dev;
pub mod exec;
pub mod run;
pub mod serve;
pub mod status;
pub mod tail;
pub mod trigger;
