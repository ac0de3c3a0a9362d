use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc;
use std::time::Instant;

use bytes::Bytes;
use cofferdam_connector::reactor::{Reactor, sleep, spawn_local};
use cofferdam_connector::{BUFFERED_BODY, Body};
use futures_lite::future::{or, zip};
use http::HeaderMap;
use tempfile::TempDir;

use super::upload::UploadWriter;
use super::*;

const MIB: usize = 1 << 20;
const DEADLINE: Duration = Duration::from_secs(60);

#[derive(Clone)]
struct Fixture {
    dir: Arc<TempDir>,
    folder: SpoolFolder,
    memory: Budget,
    spool: Spool,
    /// Each open file holds a clone.
    descriptors: Arc<()>,
    files_asked_for: Arc<AtomicUsize>,
}

impl Fixture {
    fn new(limit: usize) -> Self {
        Self::with(limit, true)
    }

    fn with(limit: usize, has_descriptors: bool) -> Self {
        let dir = Arc::new(TempDir::new().unwrap());
        let folder = SpoolFolder::new(dir.path().into(), limit as u64);
        let (descriptors, files_asked_for) = (Arc::new(()), Arc::new(AtomicUsize::new(0)));
        let (weak, asked) = (Arc::downgrade(&descriptors), Arc::clone(&files_asked_for));
        let memory = Budget::default();
        let spool = folder.spool(move |_| {
            asked.fetch_add(1, Relaxed);
            let descriptor = weak.upgrade();
            async move {
                if !has_descriptors {
                    std::future::pending::<()>().await;
                }
                descriptor
            }
        });
        let spool = spool.charged_to(Holder { route: 1, client: 1 }, memory.clone());
        Self { dir, folder, memory, spool, descriptors, files_asked_for }
    }

    /// Runs `test` on a selector, and then checks that all it took is given back.
    fn run<F: Future<Output = ()> + 'static>(self, test: fn(Self) -> F) {
        let reactor = Reactor::builder().io_threads(1).start().unwrap();
        let (fixture, (done, finished)) = (self.clone(), mpsc::channel());
        reactor.handle().spawn(move || async move {
            test(fixture).await;
            done.send(()).unwrap();
        });
        finished.recv_timeout(DEADLINE).expect("the test failed or hung");
        let began = Instant::now();
        let held =
            || (self.folder.bytes.used(), self.memory.used(), Arc::strong_count(&self.descriptors));
        while held() != (0, 0, 1) {
            assert!(began.elapsed() < DEADLINE, "disk, memory and descriptors: {:?}", held());
            std::thread::sleep(Duration::from_millis(1));
        }
        assert_eq!(self.dir.path().read_dir().unwrap().count(), 0);
    }

    fn break_the_disk(&self) {
        self.folder.configure(self.dir.path().join("missing"), self.folder.configured_limit());
    }

    async fn upload(&self, bytes: &[u8], announce: bool) -> Result<SpooledUpload, SpoolError> {
        let mut writer = UploadWriter::new(&self.spool, announce.then_some(bytes.len() as u64))?;
        for chunk in bytes.chunks(10_000) {
            writer.write(chunk).await?;
        }
        writer.finish(Some(trailers())).await
    }
}

fn content(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(length as u64).fill(&mut bytes);
    bytes
}

fn trailers() -> HeaderMap {
    HeaderMap::from_iter([(http::header::ETAG, "\"1\"".parse().unwrap())])
}

/// In pieces of the size that a socket gives.
async fn send(sender: &mut SpoolSender, bytes: &[u8]) {
    for piece in bytes.chunks(BUFFERED_BODY) {
        sender.send(Bytes::copy_from_slice(piece)).await.unwrap();
    }
}

async fn read_all(body: &mut Body) -> Result<Vec<u8>, BodyError> {
    let mut all = Vec::new();
    while let Some(chunk) = body.chunk().await? {
        all.extend_from_slice(&chunk);
    }
    Ok(all)
}

async fn until(condition: impl Fn() -> bool) {
    while !condition() {
        sleep(Duration::from_millis(1)).await;
    }
}

/// Sends a response whose client starts to read once `may_read` holds, and checks what arrives.
async fn relay(fixture: &Fixture, length: usize, may_read: impl Fn() -> bool) {
    let (sent, (mut sender, mut body)) = (content(length), fixture.spool.pipe(None));
    let upstream = async {
        let (mut random, mut rest) = (fastrand::Rng::with_seed(1), &sent[..]);
        while !rest.is_empty() {
            let most = if random.bool() { 100 } else { 200_000 };
            let chunk = rest.split_off(..random.usize(..most).min(rest.len())).unwrap();
            sender.send(Bytes::copy_from_slice(chunk)).await.unwrap();
        }
        sender.finish(Ok(Some(trailers()))).await;
    };
    let client = async {
        until(may_read).await;
        read_all(&mut body).await.unwrap()
    };
    assert!(zip(upstream, client).await.1 == sent, "the response was changed");
    assert_eq!(body.trailers(), Some(&trailers()));
}

#[test]
fn a_response_ends_at_the_upstream_before_its_client_reads_any() {
    Fixture::new(64 * MIB).run(|fixture| async move {
        let sent = content(8 * MIB);
        let (mut sender, mut body) = fixture.spool.pipe(Some(sent.len() as u64));
        send(&mut sender, &sent).await;
        spawn_local(sender.finish(Ok(None)));
        assert!(fixture.memory.used() <= 2 * BUFFERED_BODY);
        assert!(fixture.spool.held() >= (8 * MIB - 2 * BUFFERED_BODY) as u64);
        assert_eq!(body.length(), Some(8 * MIB as u64));
        assert!(read_all(&mut body).await.unwrap() == sent);
    });
}

#[test]
fn a_client_that_keeps_up_gets_each_piece_at_once_with_no_file() {
    Fixture::new(64 * MIB).run(|fixture| async move {
        let (mut sender, mut body) = fixture.spool.pipe(None);
        sender.send("event".into()).await.unwrap();
        assert_eq!(body.chunk().await.unwrap().unwrap(), "event");
        relay(&fixture, MIB, || true).await;
        assert_eq!(fixture.files_asked_for.load(Relaxed), 0);
    });
}

#[test]
fn a_response_keeps_its_order_while_the_file_is_written_and_read() {
    Fixture::new(8 * MIB).run(|fixture| async move {
        relay(&fixture, 24 * MIB, || fixture.spool.held() > MIB as u64).await;
    });
}

#[test]
fn a_response_loses_nothing_without_space_a_descriptor_a_disk_or_memory() {
    async fn check(fixture: Fixture) {
        relay(&fixture, 2 * MIB, || fixture.files_asked_for.load(Relaxed) > 0).await;
    }
    Fixture::new(0).run(check);
    Fixture::new(200_000).run(check);
    Fixture::with(64 * MIB, false).run(check);
    let broken = Fixture::new(64 * MIB);
    broken.break_the_disk();
    broken.run(check);
    let no_memory = Fixture::new(64 * MIB);
    no_memory.memory.set_limit(0);
    no_memory.run(check);
}

#[cfg(target_os = "linux")]
#[test]
fn space_is_freed_while_the_client_reads() {
    Fixture::new(64 * MIB).run(|fixture| async move {
        let (mut sender, mut body) = fixture.spool.pipe(None);
        send(&mut sender, &content(8 * MIB)).await;
        spawn_local(sender.finish(Ok(None)));
        let mut read = 0;
        while read < 6 * MIB {
            read += body.chunk().await.unwrap().unwrap().len();
        }
        assert!(fixture.spool.held() <= 3 * MIB as u64);
    });
}

#[test]
fn a_client_that_leaves_frees_its_file_and_stops_the_sender() {
    Fixture::new(64 * MIB).run(|fixture| async move {
        let (mut sender, body) = fixture.spool.pipe(None);
        send(&mut sender, &content(MIB)).await;
        drop(body);
        sender.closed().await;
        assert!(matches!(sender.send("more".into()).await, Err(BodyError::Closed)));
    });
}

#[test]
fn a_response_that_breaks_off_never_looks_whole() {
    Fixture::new(64 * MIB).run(|fixture| async move {
        for end in [Err(BodyError::TooSlow), Ok(None)] {
            let (mut sender, mut body) = fixture.spool.pipe(Some(2 * MIB as u64));
            send(&mut sender, &content(MIB)).await;
            spawn_local(sender.finish(end));
            assert!(read_all(&mut body).await.is_err());
            assert_eq!(body.length(), Some(MIB as u64));
        }
    });
}

#[test]
fn a_huge_response_leaves_room_for_another_and_for_an_upload() {
    Fixture::new(16 * MIB).run(|fixture| async move {
        let (mut huge, _unread) = fixture.spool.pipe(None);
        let sending = async {
            send(&mut huge, &content(17 * MIB)).await;
            panic!("it fitted");
        };
        or(sending, async {
            until(|| fixture.spool.held() >= 6 * MIB as u64).await;
            let (mut sender, _unread) = fixture.spool.pipe(None);
            send(&mut sender, &content(2 * MIB)).await;
            fixture.upload(&content(4 * MIB), true).await.unwrap();
        })
        .await;
    });
}

#[test]
fn an_upload_has_its_length_and_can_be_sent_twice() {
    Fixture::new(8 * MIB).run(|fixture| async move {
        for length in [0, 1, BUFFERED_BODY, BUFFERED_BODY + 1, 3 * MIB + 7] {
            let sent = content(length);
            let upload = fixture.upload(&sent, false).await.unwrap();
            assert_eq!(fixture.files_asked_for.load(Relaxed) > 0, length > BUFFERED_BODY);
            for mut body in [upload.body(), upload.body()] {
                assert_eq!(body.length(), Some(length as u64));
                assert!(read_all(&mut body).await.unwrap() == sent);
                assert_eq!(body.trailers(), Some(&trailers()));
            }
        }
    });
}

#[test]
fn a_small_upload_goes_to_disk_when_the_memory_is_used_up() {
    Fixture::new(MIB).run(|fixture| async move {
        fixture.memory.set_limit(0);
        let upload = fixture.upload(&content(50_000), true).await.unwrap();
        assert_eq!(fixture.spool.held(), 50_000);
        assert!(read_all(&mut upload.body()).await.unwrap() == content(50_000));
    });
}

#[test]
fn an_upload_that_cannot_be_kept_is_refused_with_its_cause() {
    async fn refusal(fixture: &Fixture, length: usize, announce: bool) -> String {
        let error = fixture.upload(&content(length), announce).await.err().unwrap();
        format!("{} {error}", error.status().as_u16())
    }
    Fixture::new(9 * MIB).run(|fixture| async move {
        for announce in [true, false] {
            let too_large = refusal(&fixture, 8 * MIB + 1, announce).await;
            assert!(too_large.starts_with("413 the body is larger than the 8388608 bytes"));
        }
        let _largest = fixture.upload(&content(8 * MIB), true).await.unwrap();
        assert_eq!(refusal(&fixture, MIB, true).await, "503 the spool for uploads is full");

        let other = fixture.spool.charged_to(Holder { route: 2, client: 2 }, Budget::default());
        Fixture { spool: other, ..fixture.clone() }.upload(&content(MIB / 2), true).await.unwrap();
    });
    Fixture::with(9 * MIB, false).run(|fixture| async move {
        let no_descriptor = "503 no file descriptor is free for the upload";
        assert_eq!(refusal(&fixture, MIB, true).await, no_descriptor);
    });
    Fixture::new(9 * MIB).run(|fixture| async move {
        fixture.break_the_disk();
        assert!(refusal(&fixture, MIB, true).await.starts_with("503 the upload could not be"));
    });
}

#[test]
fn the_limit_leaves_a_part_of_the_disk_free() {
    Fixture::new(usize::MAX / 16).run(|fixture| async move {
        fixture.upload(&content(MIB), true).await.unwrap();
        let disk = rustix::fs::statvfs(fixture.dir.path()).unwrap();
        let part = fixture.folder.bytes.limit() as f64 / (disk.f_bavail * disk.f_frsize) as f64;
        assert!((0.6..0.9).contains(&part), "{part}");
    });
}

#[test]
fn a_file_has_no_name_and_only_its_owner_may_read_it() {
    let dir = TempDir::new().unwrap();
    let metadata = file::create(dir.path()).unwrap().metadata().unwrap();
    assert_eq!((metadata.nlink(), metadata.mode() & 0o777), (0, 0o600));
    assert!(check_folder(dir.path()).is_ok());
    assert!(check_folder(&dir.path().join("missing")).is_err());
}
