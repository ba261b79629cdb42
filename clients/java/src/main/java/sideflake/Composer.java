package sideflake;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import sideflake.Connection.EarlyReply;
import sideflake.SideflakeException.Unexpected;

/**
 * Makes IDs from strips. None repeats, whatever the clock does, because each one raises {@code last}. It is shut from a
 * TAKE until that batch is dropped, so that no composed ID overtakes the batch.
 */
final class Composer {

    static final long NO_ID = -1;
    private static final long NEVER = Long.MIN_VALUE;
    private static final long PAUSE_AFTER_NONE = TimeUnit.SECONDS.toNanos(5);
    /** The timer renews this long before a strip ends, since it may run late. */
    private static final long LEAD_MILLIS = 20;
    /** Closing must not be held up for long by a renewal that nobody waits for. */
    private static final long RENEWAL_TIMEOUT = TimeUnit.MILLISECONDS.toNanos(100);

    /** The monitor guards these, and nothing waits in it. Only whoever has the turn sets the first three. */
    private Strip strip = Strip.NONE;
    /** It serves until the other starts. */
    private Strip previous = Strip.NONE;
    private boolean isOpen;
    private long last;
    private long composed;
    /** The strip's IDs at this time, so that a burst works them out once. */
    private long placedAt = NEVER;
    private long low;
    private long high;

    /** The rest is for whoever has the turn. */
    private final String name;
    private final Connection connection;
    private final EarlyReply next = new EarlyReply();
    private long reported;
    private boolean hadStrip;
    private long quietUntil = System.nanoTime();

    Composer(String name, Connection connection) {
        this.name = name;
        this.connection = connection;
    }

    /** An ID from the tick that {@code now} is in, or {@link #NO_ID}. It needs no turn. */
    synchronized long compose(long now) {
        if (now != placedAt) {
            Strip current = now < strip.start ? previous : strip;
            if (!isOpen || now < current.start || now >= current.end) {
                return NO_ID;
            }
            placedAt = now;
            low = current.low(now);
            high = low + current.width - 1;
        }
        if (last >= high) {
            return NO_ID;
        }
        composed++;
        last = Math.max(last + 1, low);
        return last;
    }

    /** How many IDs a tick has. */
    synchronized long width() {
        return strip.width;
    }

    /** Lets callers compose, from the next strip if this one has ended. */
    void open(long began) throws InterruptedException, TimeoutException {
        if (millisLeft() <= 0) {
            renew(began);
        }
        synchronized (this) {
            isOpen = true;
        }
    }

    /** Stops all composing, and gives the highest ID so far. */
    synchronized long shut() {
        isOpen = false;
        placedAt = NEVER;
        return last;
    }

    /** Notes an ID that came in a batch. */
    synchronized void stayAbove(long id) {
        last = Math.max(last, id);
    }

    synchronized long composed() {
        return composed;
    }

    boolean hadStrip() {
        return hadStrip;
    }

    /** Asks for a strip, unless there is one, or one is coming, or the sidecar has just said no. */
    void want() {
        if (millisLeft() <= 0 && !connection.isPending(next) && System.nanoTime() - quietUntil >= 0) {
            askFrom(0);
        }
    }

    /** The connection must be closed next, since this leaves a reply unread. */
    void close() {
        shut();
        setStrips(Strip.NONE, Strip.NONE);
        long made = composed() - reported;
        if (made > 0 && connection.askAhead(next, Protocol.encode("STRIP", name, made))) {
            reported += made;
        }
        next.drop();
        quietUntil = System.nanoTime();
    }

    private long millisLeft() {
        return strip.end - System.currentTimeMillis();
    }

    private void renew(long began) throws InterruptedException, TimeoutException {
        String reply = connection.collect(began, next);
        if (reply == null) {
            return;
        }
        try {
            setStrips(strip, new Strip(reply));
        } catch (Unexpected none) {
            quietUntil = System.nanoTime() + PAUSE_AFTER_NONE;
            return;
        }
        hadStrip = true;
        long left = millisLeft();
        if (left > 0) {
            askFrom(strip.end);
            CompletableFuture.runAsync(
                this::renewUnlessIdle,
                CompletableFuture.delayedExecutor(left - LEAD_MILLIS, TimeUnit.MILLISECONDS)
            );
        }
    }

    /** A renewal costs as much as hundreds of IDs, so a timer tries to do it before a caller must. It may fail. */
    private void renewUnlessIdle() {
        long began = connection.beganWith(RENEWAL_TIMEOUT);
        connection.inTurn(began, () -> {
            if (isOpen && composed() > reported && millisLeft() <= LEAD_MILLIS) {
                renew(began);
            }
            return null;
        });
    }

    private synchronized void setStrips(Strip earlier, Strip later) {
        previous = earlier;
        strip = later;
        placedAt = NEVER;
    }

    private void askFrom(long millis) {
        long made = composed() - reported;
        if (connection.askAhead(next, Protocol.encode("STRIP", name, made, millis))) {
            reported += made;
        }
    }
}
