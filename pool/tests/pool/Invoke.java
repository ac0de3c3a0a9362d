import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** Plays the cases of invoke.rs, one a line, on a real ThreadPoolExecutor. */
public final class Invoke {
    private Invoke() {}

    public static void main(String[] args) throws IOException, InterruptedException {
        BufferedReader input =
            new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] words = line.split(" ");
            int workers = Integer.parseInt(words[1]);
            ThreadPoolExecutor pool = new ThreadPoolExecutor(
                workers, workers, 1, TimeUnit.HOURS, new ArrayBlockingQueue<>(3));
            List<Callable<String>> tasks = new ArrayList<>();
            for (int index = 3; index < words.length; index++) {
                tasks.add(task(words[index]));
            }
            String outcome = invoke(pool, words[0], words[2], tasks);
            pool.shutdown();
            boolean ended = pool.awaitTermination(30, TimeUnit.SECONDS);
            System.out.println(outcome + (ended ? "" : ", and a task was left running"));
            pool.shutdownNow();
        }
    }

    private static Callable<String> task(String name) {
        return () -> {
            if (name.equals("hang")) {
                Thread.sleep(Long.MAX_VALUE);
            } else if (name.startsWith("fail")) {
                throw new IOException(name);
            }
            return name;
        };
    }

    private static String invoke(
            ThreadPoolExecutor pool, String call, String limit, List<Callable<String>> tasks) {
        boolean timed = Character.isDigit(limit.charAt(0));
        long millis = timed ? Long.parseLong(limit) : 0;
        if (limit.equals("interrupted")) {
            Thread.currentThread().interrupt();
        } else if (limit.equals("shutdown")) {
            pool.shutdown();
        }
        try {
            if (call.equals("any")) {
                return timed
                    ? pool.invokeAny(tasks, millis, TimeUnit.MILLISECONDS)
                    : pool.invokeAny(tasks);
            }
            List<String> results = new ArrayList<>();
            for (Future<String> future : timed
                    ? pool.invokeAll(tasks, millis, TimeUnit.MILLISECONDS)
                    : pool.invokeAll(tasks)) {
                results.add(result(future));
            }
            return "[" + String.join(" ", results) + "]";
        } catch (ExecutionException failure) {
            return failure.getCause().getMessage();
        } catch (RejectedExecutionException rejected) {
            return "rejected";
        } catch (TimeoutException late) {
            return "timed-out";
        } catch (InterruptedException interrupted) {
            return "interrupted";
        } catch (IllegalArgumentException empty) {
            return "no-tasks";
        }
    }

    private static String result(Future<String> future) throws InterruptedException {
        try {
            return future.get();
        } catch (ExecutionException failure) {
            return failure.getCause().getMessage();
        } catch (CancellationException cancelled) {
            return "timed-out";
        }
    }
}
