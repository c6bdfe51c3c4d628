//! Text with placeholders. `{` opens one only before a lower-case letter, so JSON needs no escaping.

use std::borrow::Cow;

const MAX_PLACEHOLDERS: usize = 16;

pub(crate) struct Template<P> {
    /// Each placeholder with the text before it.
    pieces: Vec<(String, P)>,
    tail: String,
}

impl<P> Template<P> {
    /// `read` gets what stands between the braces.
    pub fn parse(text: &str, read: impl Fn(&str) -> Result<P, String>) -> Result<Self, String> {
        let (mut pieces, mut rest) = (Vec::new(), text);
        while let Some(open) = rest.as_bytes().windows(2).position(|it| it[0] == b'{' && it[1].is_ascii_lowercase()) {
            let (inside, after) = rest[open + 1..].split_once('}').ok_or("a placeholder lacks its `}`")?;
            pieces.push((rest[..open].into(), read(inside)?));
            rest = after;
        }
        match pieces.len() > MAX_PLACEHOLDERS {
            true => Err(format!("at most {MAX_PLACEHOLDERS} placeholders are allowed")),
            false => Ok(Self { pieces, tail: rest.into() }),
        }
    }

    pub fn placeholders(&self) -> impl Iterator<Item = &P> {
        self.pieces.iter().map(|(_, placeholder)| placeholder)
    }

    /// The result in pieces, so that a large body need not be copied.
    pub fn fill<'t: 'a, 'a, E>(
        &'t self,
        value: impl Fn(&'t P) -> Result<Cow<'a, [u8]>, E>,
    ) -> Result<Vec<Cow<'a, [u8]>>, E> {
        let mut filled = Vec::with_capacity(2 * self.pieces.len() + 1);
        for (text, placeholder) in &self.pieces {
            filled.extend([text.as_bytes().into(), value(placeholder)?]);
        }
        filled.push(self.tail.as_bytes().into());
        Ok(filled)
    }
}
