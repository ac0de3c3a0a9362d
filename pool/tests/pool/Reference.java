import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.RejectedExecutionHandler;
import java.util.concurrent.Semaphore;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;

/** Plays the scripts of jdk.rs, one a line, on a real ThreadPoolExecutor. */
public final class Reference {
    private final Thread caller = Thread.currentThread();
    private final List<Thread> threads = new CopyOnWriteArrayList<>();
    private final List<Semaphore> running = new CopyOnWriteArrayList<>();
    private final ThreadPoolExecutor pool;
    private volatile boolean ending;
    private int rejected;

    private Reference(int core, int max, String queue, String policy) {
        RejectedExecutionHandler handler = handler(policy);
        pool = new ThreadPoolExecutor(core, max, 1, TimeUnit.HOURS, queue(queue), this::newThread,
            (Runnable task, ThreadPoolExecutor full) -> {
                rejected++;
                handler.rejectedExecution(task, full);
            });
    }

    public static void main(String[] args) throws IOException, InterruptedException {
        BufferedReader input =
            new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] words = line.split(" ");
            Reference rig = new Reference(number(words, 0), number(words, 1), words[2], words[3]);
            StringBuilder trace = new StringBuilder();
            for (int step = 4; step < words.length; step++) {
                rig.play(words[step].split(":"));
                trace.append(rig.state()).append(' ');
            }
            System.out.println(trace + "ran=" + rig.end());
        }
    }

    private static int number(String[] words, int index) {
        return Integer.parseInt(words[index]);
    }

    private static BlockingQueue<Runnable> queue(String kind) {
        return switch (kind) {
            case "None" -> new SynchronousQueue<>();
            case "Unbounded" -> new LinkedBlockingQueue<>();
            default -> new ArrayBlockingQueue<>(Integer.parseInt(kind));
        };
    }

    private static RejectedExecutionHandler handler(String policy) {
        return switch (policy) {
            case "Abort" -> new ThreadPoolExecutor.AbortPolicy();
            case "CallerRuns" -> new ThreadPoolExecutor.CallerRunsPolicy();
            case "Discard" -> new ThreadPoolExecutor.DiscardPolicy();
            case "DiscardOldest" -> new ThreadPoolExecutor.DiscardOldestPolicy();
            default -> throw new IllegalArgumentException(policy);
        };
    }

    private Thread newThread(Runnable worker) {
        Thread thread = new Thread(worker);
        thread.setDaemon(true);
        threads.add(thread);
        return thread;
    }

    private void play(String[] op) {
        switch (op[0]) {
            case "Submit" -> submit();
            case "Finish" -> finish(number(op, 1));
            case "Cancel" -> cancel(number(op, 1));
            case "Resize" -> resize(number(op, 1), number(op, 2));
            case "Shutdown" -> pool.shutdown();
            case "ShutdownNow" -> pool.shutdownNow();
            default -> throw new IllegalArgumentException(op[0]);
        }
        await(this::isSettled);
    }

    private void submit() {
        Semaphore gate = new Semaphore(0);
        int heldBefore = held();
        int rejectedBefore = rejected;
        try {
            pool.execute(() -> {
                if (Thread.currentThread() != caller && !ending) {
                    running.add(gate);
                    gate.acquireUninterruptibly();
                }
            });
        } catch (RejectedExecutionException refused) {
            return;
        }
        await(() -> rejected > rejectedBefore || held() > heldBefore);
    }

    private int held() {
        return running.size() + pool.getQueue().size();
    }

    /** Each setter refuses a core above the max, so the max goes up first and down last. */
    private void resize(int core, int max) {
        pool.setMaximumPoolSize(Math.max(max, pool.getMaximumPoolSize()));
        pool.setCorePoolSize(core);
        pool.setMaximumPoolSize(max);
    }

    private void finish(int nth) {
        if (!running.isEmpty()) {
            long completed = pool.getCompletedTaskCount();
            running.remove(nth % running.size()).release();
            await(() -> pool.getCompletedTaskCount() > completed);
        }
    }

    private void cancel(int nth) {
        List<Runnable> queued = new ArrayList<>(pool.getQueue());
        if (!queued.isEmpty()) {
            pool.remove(queued.get(nth % queued.size()));
        }
    }

    /** Whether every worker is parked, in a task or else in an empty queue of a running pool. */
    private boolean isSettled() {
        int busy = running.size();
        int workers = pool.getPoolSize();
        boolean mayIdle = pool.getQueue().isEmpty() && !pool.isShutdown();
        // In this order, because a worker whose gate was opened looks at rest until it runs.
        return (busy == workers || mayIdle)
            && pool.getActiveCount() == busy
            && threads.stream().allMatch(Reference::isAtRest);
    }

    private static boolean isAtRest(Thread thread) {
        return switch (thread.getState()) {
            case WAITING, TIMED_WAITING -> !isTakingLock(thread);
            case TERMINATED -> true;
            default -> false;
        };
    }

    /** A worker that waits for the executor's own lock is parked, but not for long. */
    private static boolean isTakingLock(Thread thread) {
        Object blocker = LockSupport.getBlocker(thread);
        return blocker == null || blocker.getClass().getName().contains("ReentrantLock");
    }

    private String state() {
        return pool.getPoolSize() + "/" + running.size() + "/" + pool.getQueue().size() + "/"
            + rejected;
    }

    private long end() throws InterruptedException {
        ending = true;
        running.forEach(Semaphore::release);
        pool.shutdown();
        if (!pool.awaitTermination(30, TimeUnit.SECONDS)) {
            throw new IllegalStateException("never terminated: " + pool);
        }
        return pool.getCompletedTaskCount();
    }

    private void await(BooleanSupplier condition) {
        long start = System.nanoTime();
        while (!condition.getAsBoolean()) {
            if (System.nanoTime() - start > TimeUnit.SECONDS.toNanos(30)) {
                throw new IllegalStateException("never settled: " + pool);
            }
            LockSupport.parkNanos(100_000);
        }
    }
}
