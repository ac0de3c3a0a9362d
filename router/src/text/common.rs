//! The English words that applications name their routes with.
//!
//! Traffic alone needs a long time to tell `/users/search` from `/users/alice`. The list leaves out
//! words that are as often the name of a project, such as `docs`, `web` and `tools`.

use std::collections::HashSet;
use std::hash::BuildHasherDefault;
use std::sync::LazyLock;

use crate::hash::{self, Prehashed};

/// Nouns are in the singular.
const WORDS: &str = "\
    about accept access account action activate activity add address admin alert all analytics \
    announcement answer application apply approval approve archive article asset assign assignee \
    attachment attribute audit auth author authorize autocomplete avatar backup badge balance ban \
    basket batch billing block blog board book booking bookmark branch browse bulk by calendar \
    callback campaign cancel card cart catalog category change channel chart chat check checkout \
    clear clone close collaborator collection comment commit company compare complete config \
    configuration confirm confirmation connect connection contact content context conversation \
    copy count coupon course create credential current custom customer dashboard default delete \
    delivery dependency deploy deployment detail device diff directory disable discussion dismiss \
    document domain download draft edit email employee enable entry event execute explore export \
    favorite favourite featured feed feedback field file filter find folder follow follower \
    following forgot fork form friend gallery generate get graphql group header health help \
    history home hook image import inbox index info instance integration inventory invitation \
    invite invoice issue item job join key label language latest leave license like link list \
    location lock log login logout lookup mail manage me media member membership merge message \
    metadata metric migrate milestone mine move mute new news note notification oauth offer open \
    option order org organization overview package page password patch pay payment pending \
    permission photo pin ping plan policy poll post preference preview price print privacy \
    private product profile project property public publish pull purchase push query question \
    queue quote rating raw reaction read recent recommendation record refresh refund register \
    registration reject release remove rename reply repo report repository request reservation \
    reset resource restore result retry review revision revoke role room rule run save schedule \
    search secret security send service session setting setup share shipment shipping shop show \
    signin signout signup star starred start stat state statistics status stop store stream \
    submit subscribe subscriber subscription suggestion summary sync tag task team template term \
    thread ticket time timeline token topic transaction transfer translate tree trend type \
    unblock unfollow unlock unread unsubscribe update upload usage user validate variable verify \
    version video view vote watch webhook wiki workflow workspace";

const LONGEST: usize = 16;

static HASHES: LazyLock<HashSet<u64, BuildHasherDefault<Prehashed>>> = LazyLock::new(|| {
    let forms = |word: &str| match word.as_bytes() {
        [.., b's' | b'x' | b'h'] => [word.to_owned(), format!("{word}es")],
        [.., before, b'y'] if !b"aeo".contains(before) => {
            [word.to_owned(), format!("{}ies", &word[..word.len() - 1])]
        }
        _ => [word.to_owned(), format!("{word}s")],
    };
    WORDS.split(' ').flat_map(forms).map(|word| hash::quick(0, 0, word.as_bytes())).collect()
});

/// Whether the segment is such a word, or two or three of them, as `unread_count` is.
pub(crate) fn is_common(segment: &[u8]) -> bool {
    let mut words = segment.split(|byte| matches!(byte, b'-' | b'_'));
    words.by_ref().take(3).all(is_listed) && words.next().is_none()
}

fn is_listed(word: &[u8]) -> bool {
    let mut buffer = [0; LONGEST];
    let Some(lower) = buffer.get_mut(..word.len()) else { return false };
    lower.copy_from_slice(word);
    lower.make_ascii_lowercase();
    HASHES.contains(&hash::quick(0, 0, lower))
}
