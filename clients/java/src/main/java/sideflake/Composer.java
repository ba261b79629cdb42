package sideflake;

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

    /** The monitor guards these, and nothing waits while it holds that. Only whoever has the turn sets the strip. */
    private Strip strip;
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
            if (!isOpen || strip == null || now < strip.start || now >= strip.end) {
                return NO_ID;
            }
            placedAt = now;
            low = strip.low(now);
            high = low + strip.width - 1;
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
        return strip == null ? 0 : strip.width;
    }

    /** Lets callers compose, from the next strip if this one has ended. */
    void open(long began) throws InterruptedException, TimeoutException {
        String reply = hasStrip() ? null : connection.collect(began, next);
        if (reply != null) {
            takeUp(reply);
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
        if (!hasStrip() && !connection.isPending(next) && System.nanoTime() - quietUntil >= 0) {
            askFrom(0);
        }
    }

    /** The connection must be closed next, since this leaves a reply unread. */
    void close() {
        shut();
        setStrip(null);
        long made = composed() - reported;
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
            setStrip(new Strip(reply));
        } catch (Unexpected none) {
            quietUntil = System.nanoTime() + PAUSE_AFTER_NONE;
            return;
        }
        hadStrip = true;
        if (hasStrip()) {
            askFrom(strip.end);
        }
    }

    private synchronized void setStrip(Strip next) {
        strip = next;
        placedAt = NEVER;
    }

    private void askFrom(long millis) {
        long made = composed() - reported;
        if (connection.askAhead(next, Protocol.encode("STRIP", name, made, millis))) {
            reported += made;
        }
    }
}
