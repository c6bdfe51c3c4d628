//! A route's settings for shaping and timing, and the lines that say them.
//!
//! The model has no clock. A wait is either some hours, which never pass, or none, which is written as a millisecond.

pub type Hours = u32;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Transform {
    Wrap,
    /// It fails on an event that has no label.
    Pick,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Delay {
    Fixed(Hours),
    /// As each event asks.
    Computed,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Throttle {
    /// `None` is more than an episode can use.
    pub allowance: Option<Allowance>,
    pub is_keyed: bool,
}

/// For a period so long that nothing is earned back.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Allowance {
    pub limit: usize,
    pub burst: usize,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Grouping {
    pub fold: Fold,
    pub max_wait: Hours,
    /// It has `by`.
    pub is_keyed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fold {
    Debounce { quiet: Hours },
    Batch { max_size: usize },
}

impl Transform {
    pub fn line(self) -> String {
        match self {
            Self::Wrap => r#"transform: '{"event": payload}'"#.into(),
            Self::Pick => "transform: '[payload.serial, payload.price, payload.label]'".into(),
        }
    }
}

impl Delay {
    pub fn line(self) -> String {
        match self {
            Self::Fixed(hours) => format!("delay: {}", duration(hours)),
            Self::Computed => "delay: duration(payload.wait)".into(),
        }
    }
}

impl Throttle {
    pub fn line(self) -> String {
        let terms = match self.allowance {
            Some(Allowance { limit, burst }) => format!("limit: {limit}, burst: {burst}, period: 30d"),
            None => "limit: 1000000, burst: 1000000, period: 1ms".into(),
        };
        format!("throttle: {{{terms}{}}}", by(self.is_keyed))
    }
}

impl Grouping {
    pub fn line(self) -> String {
        let rest = format!("maxWait: {}{}", duration(self.max_wait), by(self.is_keyed));
        match self.fold {
            Fold::Debounce { quiet } => format!("debounce: {{quiet: {}, {rest}}}", duration(quiet)),
            Fold::Batch { max_size } => format!("batch: {{maxSize: {max_size}, {rest}}}"),
        }
    }

    pub fn is_batch(self) -> bool {
        matches!(self.fold, Fold::Batch { .. })
    }

    /// Its groups fall due by themselves, a moment after an event.
    pub fn is_brief(self) -> bool {
        self.max_wait == 0 || self.fold == Fold::Debounce { quiet: 0 }
    }
}

fn duration(hours: Hours) -> String {
    if hours == 0 { "1ms".into() } else { format!("{hours}h") }
}

fn by(is_keyed: bool) -> &'static str {
    if is_keyed { ", by: payload.key" } else { "" }
}
