package sideflake;

import java.util.Arrays;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import sideflake.SideflakeException.Unexpected;

/** The IDs of one refill. Only the count of claims changes, so taking an ID needs no lock. */
final class Batch {

    static final int LARGEST = 1 << 16;

    final int size;
    /** Whether to ask for the next one at once. */
    final boolean asksAhead;
    /** These are in milliseconds of the wall clock, which moves on even while a process is only an image. */
    private final long asked;
    private final long lifetime;

    /** These hold the IDs, in one of three forms. A lone run, which is the common case, needs no array. */
    private long first;
    private long[] numbers;
    private String[] texts;
    private long highest;

    /** It runs past the size when callers come too late. */
    private final AtomicLong claimed = new AtomicLong();

    Batch(String reply, long asked) {
        String[] words = reply.split(" ", -1);
        if (words.length < 4 || !List.of("now", "later").contains(words[1]) || Arrays.asList(words).contains("")) {
            throw new Unexpected(reply);
        }
        lifetime = Protocol.whole(words[0]);
        this.asked = asked;
        asksAhead = words[1].equals("now");
        if (words[2].equals("text")) {
            texts = Arrays.copyOfRange(words, 3, words.length);
            size = texts.length;
        } else if (words[2].equals("runs") && words.length % 2 == 1) {
            size = readRuns(words);
        } else {
            throw new Unexpected(reply);
        }
    }

    /** A bound is read as a batch of one, since it has the same two forms. */
    static Batch readBound(String reply) {
        return new Batch("0 later " + reply.replaceFirst("^integer (.*)", "runs $1 1"), 0);
    }

    /** Whether a call may use the batch now. One that began before the TAKE may, however long that took. */
    boolean isGood(long began, long now) {
        return asked <= now && began - asked < lifetime;
    }

    boolean isText() {
        return texts != null;
    }

    /** The highest number, or 0 in a batch of text. */
    long highest() {
        return highest;
    }

    /** Claims {@code count} places and gives the first. Those from {@link #size} on hold no ID. */
    long claim(int count) {
        return claimed.getAndAdd(count);
    }

    long used() {
        return Math.min(claimed.get(), size);
    }

    long number(int at) {
        if (texts != null) {
            throw new Unexpected("this generator's IDs are text, not long");
        }
        return numbers == null ? first + at : numbers[at];
    }

    String text(int at) {
        return texts != null ? texts[at] : Long.toString(number(at));
    }

    private int readRuns(String[] words) {
        long[] runs = new long[words.length - 3];
        int total = 0;
        for (int at = 0; at < runs.length; at += 2) {
            first = runs[at] = Protocol.whole(words[at + 3]);
            long count = (runs[at + 1] = Protocol.whole(words[at + 4]));
            if (count < 1 || count > LARGEST - total || first > Long.MAX_VALUE - (count - 1)) {
                throw new Unexpected(first + " " + count + " is not a run");
            }
            total += (int) count;
            highest = Math.max(highest, first + count - 1);
        }
        numbers = runs.length > 2 ? expand(runs, total) : null;
        return total;
    }

    /** With a stream here, the compiler would spend seconds on each caller that it inlines this into. */
    private static long[] expand(long[] runs, int total) {
        long[] all = new long[total];
        for (int at = 0, filled = 0; at < runs.length; at += 2) {
            for (int step = 0, count = (int) runs[at + 1]; step < count; step++) {
                all[filled++] = runs[at] + step;
            }
        }
        return all;
    }
}
