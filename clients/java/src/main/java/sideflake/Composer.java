package sideflake;

import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLongFieldUpdater;
import sideflake.Connection.EarlyReply;
import sideflake.SideflakeException.Unexpected;

/**
 * Makes IDs from strips. None repeats, whatever the clock does, because each one raises the cursor. The cursor is shut
 * from a TAKE until its batch is dropped, so that no composed ID overtakes that batch.
 */
final class Composer {

    static final long NO_ID = -1;
    /** No strip has an ID above this. */
    private static final long SHUT = Long.MAX_VALUE;
    private static final long PAUSE_AFTER_NONE = TimeUnit.SECONDS.toNanos(5);
    /** An {@code AtomicLong} would be one more object for a rare call to miss in the cache. */
    private static final AtomicLongFieldUpdater<Composer> CURSOR = AtomicLongFieldUpdater.newUpdater(
        Composer.class,
        "cursor"
    );
    private static final AtomicLongFieldUpdater<Composer> COMPOSED = AtomicLongFieldUpdater.newUpdater(
        Composer.class,
        "composed"
    );

    private volatile Strip strip;
    private volatile long cursor = SHUT;
    private volatile long composed;

    /** The rest is for whoever has the turn. */
    private final String name;
    private final Connection connection;
    private final EarlyReply next = new EarlyReply();
    /** The highest ID so far, while the cursor is shut. */
    private long last;
    private long reported;
    private boolean hadStrip;
    private long quietUntil = System.nanoTime();

    Composer(String name, Connection connection) {
        this.name = name;
        this.connection = connection;
    }

    /** An ID from the tick that {@code now} is in, or {@link #NO_ID}. It needs no turn. */
    long compose(long now) {
        Strip current = strip;
        if (current == null || now < current.start || now >= current.end) {
            return NO_ID;
        }
        long low = current.low(now);
        for (long before; (before = cursor) < low + current.width - 1; ) {
            long id = Math.max(before + 1, low);
            if (CURSOR.compareAndSet(this, before, id)) {
                COMPOSED.getAndIncrement(this);
                return id;
            }
        }
        return NO_ID;
    }

    /** Lets callers compose, from the next strip if this one has ended. */
    void open(long began) throws InterruptedException, TimeoutException {
        String reply = hasStrip() ? null : connection.collect(began, next);
        if (reply != null) {
            takeUp(reply);
        }
        CURSOR.compareAndSet(this, SHUT, last);
    }

    /** Stops all composing, and gives the highest ID so far. */
    long shut() {
        long before = CURSOR.getAndSet(this, SHUT);
        last = before == SHUT ? last : before;
        return last;
    }

    /** Notes an ID that came in a batch. */
    void stayAbove(long id) {
        last = Math.max(last, id);
    }

    long composed() {
        return composed;
    }

    boolean hadStrip() {
        return hadStrip;
    }

    /** Asks for a strip, unless there is one, or one is coming, or the sidecar has just said no. */
    void want() {
        if (!hasStrip() && !connection.isPending(next) && System.nanoTime() - quietUntil >= 0) {
            askFrom(0);
        }
    }

    /** The connection must be closed next, since this leaves a reply unread. */
    void close() {
        shut();
        strip = null;
        long made = composed - reported;
        if (made > 0 && connection.askAhead(next, Protocol.encode("STRIP", name, made))) {
            reported += made;
        }
        next.drop();
        quietUntil = System.nanoTime();
    }

    private boolean hasStrip() {
        return strip != null && System.currentTimeMillis() < strip.end;
    }

    private void takeUp(String reply) {
        try {
            strip = new Strip(reply);
        } catch (Unexpected none) {
            quietUntil = System.nanoTime() + PAUSE_AFTER_NONE;
            return;
        }
        hadStrip = true;
        if (hasStrip()) {
            askFrom(strip.end);
        }
    }

    private void askFrom(long millis) {
        long made = composed - reported;
        if (connection.askAhead(next, Protocol.encode("STRIP", name, made, millis))) {
            reported += made;
        }
    }
}
