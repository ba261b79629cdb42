// The pacer for Java; see ../main.py.
import java.util.Map;
import java.util.Scanner;
import java.util.function.IntConsumer;
import java.util.function.IntFunction;
import java.util.function.LongSupplier;
import sideflake.Generator;

public final class Pacer {

    /** Each ID is added, so that the compiler cannot leave it unmade. */
    static long sink;

    /** The baseline: a monitor and one reading of the clock. */
    static final class LockedSnowflake {

        private long tick;
        private long sequence;

        synchronized long next() {
            long now = System.currentTimeMillis();
            while (now == tick && sequence == 4095) {
                now = System.currentTimeMillis();
            }
            sequence = now == tick ? sequence + 1 : 0;
            tick = now;
            return (now << 22) | (1 << 12) | sequence;
        }

        long[] batch(int count) {
            long[] ids = new long[count];
            for (int at = 0; at < count; at++) {
                ids[at] = next();
            }
            return ids;
        }
    }

    static IntConsumer ours(String name) {
        Generator generator = new Generator(name);
        return count -> {
            while (count-- > 0) {
                sink += generator.nextLong();
            }
        };
    }

    /** Makes a batch of 1,000 in each 100 calls, and batches of 10 in nine more. */
    static IntConsumer mixed(LongSupplier one, IntFunction<long[]> many) {
        long[] call = { 0 };
        return count -> {
            while (count-- > 0) {
                long number = call[0]++;
                int size = number % 100 == 0 ? 1000 : number % 10 == 0 ? 10 : 1;
                sink += size == 1 ? one.getAsLong() : many.apply(size)[size - 1];
            }
        };
    }

    public static void main(String[] arguments) {
        // Enough refills for the compiler to have seen them, as it has in an app that ran for a minute or two.
        Generator unbuffered = Generator.builder("snowflake").buffered(false).build();
        for (int call = 0; call < 20_000; call++) {
            sink += unbuffered.nextLong();
        }
        LockedSnowflake baseline = new LockedSnowflake();
        IntConsumer peer = count -> {
            while (count-- > 0) {
                sink += baseline.next();
            }
        };
        Generator generator = new Generator("snowflake");
        Map<String, IntConsumer> contenders = Map.ofEntries(
            Map.entry("snowflake", ours("snowflake")),
            Map.entry("js53", ours("js53")),
            Map.entry("peer", peer),
            Map.entry("mixed", mixed(generator::nextLong, generator::batchLong)),
            Map.entry("mixed-peer", mixed(baseline::next, baseline::batch))
        );
        for (Scanner words = new Scanner(System.in); words.hasNext(); ) {
            pace(contenders.get(words.next()), words.nextInt(), words.nextLong(), words.nextLong());
        }
    }

    static void pace(IntConsumer contender, int burst, long gap, long millis) {
        long count = 0;
        long spent = 0;
        long due = System.nanoTime();
        for (long start, end = due + millis * 1_000_000; (start = System.nanoTime()) < end; ) {
            if (start >= due) {
                contender.accept(burst);
                spent += System.nanoTime() - start;
                count += burst;
                due = start + gap * 1000;
            }
        }
        System.out.println(count + " " + spent);
    }
}
