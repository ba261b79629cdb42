package sideflake;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;
import sideflake.Connection.EarlyReply;
import sideflake.SideflakeException.Unexpected;

/** Gives IDs from the batch, the one that was asked for ahead, the strip, and TAKE, in this order. */
final class Supply {

    private final String name;
    private final boolean buffered;
    private final Connection connection;
    private final Composer composer;
    private final AtomicLong wanted = new AtomicLong();
    /** It is null while IDs come from strips. */
    private volatile Batch batch;

    /** The rest is for whoever has the turn. */
    private final EarlyReply nextBatch = new EarlyReply();
    /** When the last TAKE was sent, by the wall clock. */
    private long asked;
    /** TAKE reports the IDs handed out since the last batch was begun, by {@link System#nanoTime}. */
    private long begun = System.nanoTime();
    private long usedFromBatch;
    private long composedBefore;

    Supply(String name, boolean buffered, Connection connection) {
        this.name = name;
        this.buffered = buffered;
        this.connection = connection;
        composer = new Composer(name, connection);
    }

    long nextLong() {
        long now = System.currentTimeMillis();
        Batch current = batch;
        if (current == null) {
            long id = composer.compose(now);
            return id != Composer.NO_ID ? id : batchLong(1)[0];
        }
        long at = current.isGood(now, now) ? current.claim(1) : current.size;
        return at < current.size ? current.number((int) at) : batchLong(1)[0];
    }

    String next() {
        long now = System.currentTimeMillis();
        Batch current = batch;
        if (current == null) {
            long id = composer.compose(now);
            return id != Composer.NO_ID ? Long.toString(id) : batch(1).get(0);
        }
        long at = current.isGood(now, now) ? current.claim(1) : current.size;
        return at < current.size ? current.text((int) at) : batch(1).get(0);
    }

    long[] batchLong(int count) {
        long[] ids = new long[count];
        fill(new Order(count, ids, null));
        return ids;
    }

    List<String> batch(int count) {
        List<String> ids = new ArrayList<>(count);
        fill(new Order(count, null, ids));
        return ids;
    }

    void close() {
        batch = null;
        nextBatch.drop();
        composer.close();
        startUsage();
    }

    private void fill(Order order) {
        claim(order, order.began);
        if (order.isFull()) {
            return;
        }
        long began = System.nanoTime();
        wanted.addAndGet(order.count);
        try {
            connection.inTurn(began, () -> refill(order, began));
        } finally {
            wanted.addAndGet(-order.count);
        }
    }

    /** Takes what the batch or the strip has at hand. It needs no turn. */
    private void claim(Order order, long now) {
        Batch current = batch;
        if (current == null) {
            order.takeFrom(composer, now);
        } else if (current.isGood(order.began, now)) {
            order.takeFrom(current);
        }
    }

    private Order refill(Order order, long began) throws InterruptedException, TimeoutException {
        claim(order, System.currentTimeMillis());
        while (!order.isFull()) {
            // Once dropped, a batch stays so, even if the clock steps back into its lifetime.
            if (batch != null) {
                usedFromBatch = batch.used();
                batch = null;
            }
            Batch next = earlyBatch(order, began);
            if (next == null) {
                compose(order, began);
                next = order.isFull() ? null : fetch(order, began);
            }
            if (next != null) {
                takeUp(next, order);
            }
        }
        return order;
    }

    private Batch earlyBatch(Order order, long began) throws InterruptedException, TimeoutException {
        String reply = connection.collect(began, nextBatch);
        try {
            Batch early = reply == null ? null : new Batch(reply, asked);
            return early != null && early.isGood(order.began, System.currentTimeMillis()) ? early : null;
        } catch (Unexpected malformed) {
            return null;
        }
    }

    /** Says whether the strip had anything. */
    private boolean compose(Order order, long began) throws InterruptedException, TimeoutException {
        int before = order.taken();
        composer.open(began);
        order.takeFrom(composer, System.currentTimeMillis());
        return order.taken() > before;
    }

    /** Gives null if the sidecar gave nothing but the strip then did. */
    private Batch fetch(Order order, long began) throws InterruptedException, TimeoutException {
        return connection.ask(
            began,
            () -> takeCommand(order),
            reply -> new Batch(reply, asked),
            () -> compose(order, began)
        );
    }

    /** Shares a batch with the other callers, and asks for what will follow it. */
    private void takeUp(Batch next, Order order) {
        composer.stayAbove(next.highest());
        // This caller comes first, or busier threads could starve it.
        order.takeFrom(next);
        if (buffered) {
            if (next.asksAhead) {
                connection.askAhead(nextBatch, takeCommand(order));
            } else if (!next.isText()) {
                composer.want();
            }
            batch = next;
        }
        startUsage();
    }

    private void startUsage() {
        begun = System.nanoTime();
        usedFromBatch = 0;
        composedBefore = composer.composed();
    }

    /** Stops all composing, since the batch will follow the highest ID so far. */
    private ByteBuffer takeCommand(Order order) {
        long after = composer.shut();
        asked = System.currentTimeMillis();
        long used = usedFromBatch + composer.composed() - composedBefore;
        long micros = TimeUnit.NANOSECONDS.toMicros(System.nanoTime() - begun);
        // Without a buffer, IDs fetched for other callers could go to waste.
        long waiting = (buffered ? wanted.get() : order.count) - order.taken();
        return composer.hadStrip()
            ? Protocol.encode("TAKE", name, used, micros, waiting, after)
            : Protocol.encode("TAKE", name, used, micros, waiting);
    }
}
