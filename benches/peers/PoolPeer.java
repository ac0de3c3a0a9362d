import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongFunction;

/**
 * The workloads of benches/src/workload.rs on one kind of Java pool, named by the argument.
 *
 * <p>It stays up, and so stays warm. To a line "BODY WORKERS PRODUCERS MILLISECONDS" it answers with
 * tasks a second, or with p50 and p99 in microseconds if the body is "RoundTrip".
 */
public final class PoolPeer {
    private static final int QUEUE = 65_536;
    private static final int JOIN_BATCH = 256;
    private static final int SAMPLES = 10;
    private static final LongAdder COMPLETED = new LongAdder();
    private static long sink;

    private PoolPeer() {}

    public static void main(String[] args)
            throws IOException, InterruptedException, ExecutionException {
        BufferedReader input =
            new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] words = line.split(" ");
            ExecutorService pool = start(args[0], Integer.parseInt(words[1]));
            long span = TimeUnit.MILLISECONDS.toNanos(Long.parseLong(words[3]));
            String answer = words[0].equals("RoundTrip")
                ? latency(pool, span)
                : Double.toString(rate(pool, words[0], Integer.parseInt(words[2]), span));
            pool.shutdown();
            pool.awaitTermination(1, TimeUnit.MINUTES);
            System.out.println(answer);
        }
    }

    private static ExecutorService start(String kind, int workers) {
        return switch (kind) {
            case "executor-array" -> executor(workers, new ArrayBlockingQueue<>(QUEUE));
            case "executor-linked" -> executor(workers, new LinkedBlockingQueue<>(QUEUE));
            case "forkjoin" -> new ForkJoinPool(workers);
            default -> throw new IllegalArgumentException(kind);
        };
    }

    /** A producer that finds the queue full yields and tries again, with no exception to pay for. */
    private static ExecutorService executor(int workers, BlockingQueue<Runnable> queue) {
        return new ThreadPoolExecutor(workers, workers, 1, TimeUnit.MINUTES, queue,
            (Runnable task, ThreadPoolExecutor full) -> {
                do {
                    Thread.yield();
                } while (!queue.offer(task));
            });
    }

    /** The median of samples that are sized by a warm-up, as criterion does for the Rust pools. */
    private static double rate(ExecutorService pool, String body, int producers, long span)
            throws InterruptedException {
        long tasks = 256;
        long nanos = timeTasks(pool, body, producers, tasks);
        for (long spent = nanos; spent < span / 4; spent += nanos) {
            tasks *= 2;
            nanos = timeTasks(pool, body, producers, tasks);
        }
        tasks = Math.max(256, tasks * span / SAMPLES / nanos);
        List<Double> rates = new ArrayList<>();
        for (int sample = 0; sample < SAMPLES; sample++) {
            rates.add(tasks * 1e9 / timeTasks(pool, body, producers, tasks));
        }
        Collections.sort(rates);
        return rates.get(SAMPLES / 2);
    }

    private static long timeTasks(ExecutorService pool, String body, int producers, long tasks)
            throws InterruptedException {
        long goal = COMPLETED.sum() + tasks;
        long start = System.nanoTime();
        List<Thread> threads = new ArrayList<>();
        for (int producer = 0; producer < producers; producer++) {
            long share = (tasks + producer) / producers;
            threads.add(new Thread(() -> produce(pool, body, share)));
            threads.get(producer).start();
        }
        for (Thread thread : threads) {
            thread.join();
        }
        while (COMPLETED.sum() < goal) {
            LockSupport.parkNanos(50_000);
        }
        return System.nanoTime() - start;
    }

    private static void produce(ExecutorService pool, String body, long tasks) {
        if (body.equals("Joined")) {
            submitAndJoin(pool, tasks);
            return;
        }
        LongFunction<Runnable> task = switch (body) {
            case "Capturing" -> (long number) -> capture(number, number, number);
            case "Large" -> PoolPeer::captureLarge;
            case "Sleeping" -> (long number) -> PoolPeer::sleep;
            default -> throw new IllegalArgumentException(body);
        };
        for (long number = 0; number < tasks; number++) {
            pool.execute(task.apply(number));
        }
    }

    private static Runnable capture(long first, long second, long third) {
        return () -> count(first + second + third);
    }

    private static Runnable captureLarge(long number) {
        long[] numbers = new long[16];
        Arrays.fill(numbers, number);
        return () -> {
            long sum = 0;
            for (long each : numbers) {
                sum += each;
            }
            count(sum);
        };
    }

    private static Callable<Long> captureAndReturn(long first, long second, long third) {
        return () -> count(first + second + third);
    }

    /** The test keeps the compiler from dropping the sum. */
    private static long count(long sum) {
        if (sum < 0) {
            sink += sum;
        }
        COMPLETED.increment();
        return sum;
    }

    private static void submitAndJoin(ExecutorService pool, long tasks) {
        List<Future<Long>> results = new ArrayList<>(JOIN_BATCH);
        for (long number = 0; number < tasks; number++) {
            results.add(pool.submit(captureAndReturn(number, number, number)));
            if (results.size() == JOIN_BATCH || number + 1 == tasks) {
                results.forEach(PoolPeer::join);
                results.clear();
            }
        }
    }

    private static void join(Future<Long> result) {
        try {
            result.get();
        } catch (InterruptedException | ExecutionException failure) {
            throw new IllegalStateException(failure);
        }
    }

    private static void sleep() {
        try {
            Thread.sleep(1);
            COMPLETED.increment();
        } catch (InterruptedException interrupted) {
            throw new IllegalStateException(interrupted);
        }
    }

    private static String latency(ExecutorService pool, long span)
            throws InterruptedException, ExecutionException {
        roundTrips(pool, span / 4);
        List<Long> times = roundTrips(pool, span);
        return times.get(times.size() / 2) / 1e3 + " " + times.get(times.size() * 99 / 100) / 1e3;
    }

    private static List<Long> roundTrips(ExecutorService pool, long span)
            throws InterruptedException, ExecutionException {
        List<Long> times = new ArrayList<>();
        long began = System.nanoTime();
        do {
            long start = System.nanoTime();
            sink += pool.submit(() -> start).get();
            times.add(System.nanoTime() - start);
        } while (System.nanoTime() - began < span);
        Collections.sort(times);
        return times;
    }
}
