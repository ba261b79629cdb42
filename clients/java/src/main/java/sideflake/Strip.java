package sideflake;

import sideflake.SideflakeException.Unexpected;

/** A few sequence numbers in each tick from {@code start} to {@code end}, which are in Unix milliseconds. */
final class Strip {

    /** It ended long ago. */
    static final Strip NONE = new Strip("strip 0 1 1 0 0 1 0 0 1");

    final long start;
    final long end;
    final long width;
    private final long tick;
    private final long first;
    private final long stride;
    private final long phase;
    private final long step;
    private final long modulus;

    /** Refuses anything but a strip whose arithmetic cannot overflow. */
    Strip(String reply) {
        String[] words = reply.split(" ", -1);
        if (words.length != 10 || !words[0].equals("strip")) {
            throw new Unexpected(reply);
        }
        start = Protocol.whole(words[1]);
        tick = Protocol.whole(words[2]);
        long ticks = Protocol.whole(words[3]);
        first = Protocol.whole(words[4]);
        stride = Protocol.whole(words[5]);
        width = Protocol.whole(words[6]);
        phase = Protocol.whole(words[7]);
        step = Protocol.whole(words[8]);
        modulus = Protocol.whole(words[9]);
        if (tick < 1 || ticks < 1 || modulus < 1 || width < 1 || width > Batch.LARGEST || overflows(ticks)) {
            throw new Unexpected(reply);
        }
        end = start + ticks * tick;
    }

    /** The lowest ID of the tick that {@code now} is in. */
    long low(long now) {
        long at = (now - start) / tick;
        return first + at * stride + ((phase + at * step) % modulus);
    }

    private boolean overflows(long ticks) {
        long room = Long.MAX_VALUE - first - (width - 1);
        return (
            modulus > room ||
            stride > (room - modulus) / ticks ||
            step > (Long.MAX_VALUE - phase) / ticks ||
            tick > (Long.MAX_VALUE - start) / ticks
        );
    }
}
