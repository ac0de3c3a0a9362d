//! The bytes in a pipe, kept so that their memory stays close to their length.

use std::collections::VecDeque;
use std::mem;

use bytes::Bytes;

/// A shorter chunk may be a slice of a far larger buffer, so it is copied.
const SMALL_CHUNK: usize = 4 * 1024;
/// Copied bytes are gathered into chunks of this size.
const SEGMENT: usize = 16 * 1024;

#[derive(Debug, Default)]
pub(super) struct ChunkQueue {
    chunks: VecDeque<Bytes>,
    /// Copied bytes, which come after `chunks`.
    tail: Vec<u8>,
    len: usize,
}

impl ChunkQueue {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn memory(&self) -> usize {
        self.len + self.tail.capacity() - self.tail.len()
    }

    /// A small chunk is kept as it is only when it is alone, as when the reader keeps up.
    pub(super) fn push(&mut self, chunk: Bytes) {
        if chunk.is_empty() || (chunk.len() < SMALL_CHUNK && self.len > 0) {
            return self.push_copy(&chunk);
        }
        self.seal_tail();
        self.len += chunk.len();
        self.chunks.push_back(chunk);
    }

    pub(super) fn push_copy(&mut self, bytes: &[u8]) {
        if self.tail.len() + bytes.len() > SEGMENT {
            self.seal_tail();
        }
        self.len += bytes.len();
        self.tail.extend_from_slice(bytes);
    }

    pub(super) fn pop(&mut self) -> Option<Bytes> {
        if self.chunks.is_empty() {
            self.seal_tail();
        }
        let chunk = self.chunks.pop_front()?;
        self.len -= chunk.len();
        Some(chunk)
    }

    fn seal_tail(&mut self) {
        if !self.tail.is_empty() {
            self.chunks.push_back(mem::take(&mut self.tail).into_boxed_slice().into());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_mix_of_chunks_comes_out_in_order_with_little_spare_memory() {
        let mut random = fastrand::Rng::with_seed(7);
        let (mut queue, mut sent, mut received) = (ChunkQueue::default(), Vec::new(), Vec::new());
        for _ in 0..5000 {
            let longest = [2, 100, 3 * SMALL_CHUNK][random.usize(..3)];
            let chunk = vec![random.u8(..); random.usize(..longest)];
            sent.extend_from_slice(&chunk);
            if random.bool() {
                queue.push(chunk.into())
            } else {
                queue.push_copy(&chunk)
            }
            assert!(queue.memory() <= queue.len() + SEGMENT);
            assert!(queue.chunks.len() <= 2 + 2 * queue.len() / SMALL_CHUNK);
            if random.u8(..4) == 0 {
                received.extend_from_slice(&queue.pop().unwrap_or_default());
            }
        }
        while let Some(chunk) = queue.pop() {
            received.extend_from_slice(&chunk);
        }
        assert!(sent == received);
    }
}
