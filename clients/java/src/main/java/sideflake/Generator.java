package sideflake;

import java.nio.file.Path;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.time.Duration;
import java.time.Instant;
import java.util.HexFormat;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;

/**
 * The IDs of one of the pool's generators. Threads may share it. It connects on first use, and every call may throw a
 * {@link SideflakeException}. The methods that give a {@code long} are for decimal IDs; the others are for any.
 */
public final class Generator implements AutoCloseable {

    private final String name;
    private final Connection connection;
    private final Supply supply;

    public Generator(String name) {
        this(builder(name));
    }

    private Generator(Builder builder) {
        name = builder.name;
        connection = new Connection(builder.socket, builder.timeout);
        supply = new Supply(name, builder.buffered, connection);
    }

    public static Builder builder(String name) {
        return new Builder(name);
    }

    public long nextLong() {
        return supply.nextLong();
    }

    public String next() {
        return supply.next();
    }

    /** {@code count} IDs, all or none. */
    public long[] batchLong(int count) {
        return supply.batchLong(checked(count));
    }

    /** {@code count} IDs, all or none. */
    public List<String> batch(int count) {
        return supply.batch(checked(count));
    }

    /** The code of {@code content}, from a generator of kind {@code hash}. */
    public String hash(byte[] content) {
        try {
            byte[] digest = MessageDigest.getInstance("SHA-256").digest(content);
            return lookUp("HASHDIGEST", HexFormat.of().formatHex(digest), Protocol::readCode);
        } catch (NoSuchAlgorithmException impossible) {
            throw new AssertionError("every Java platform has SHA-256", impossible);
        }
    }

    public Contents decode(String id) {
        return lookUp("DECODE", id, Contents::new);
    }

    public Contents decode(long id) {
        return decode(Long.toString(id));
    }

    /** The lowest ID that {@code time} can have, for range queries. It is not an issued ID. */
    public long boundLong(Instant time) {
        return lookUp("BOUND", time.toEpochMilli(), Batch::readBound).number(0);
    }

    /** As {@link #boundLong}, for any kind that bears a time. */
    public String bound(Instant time) {
        return lookUp("BOUND", time.toEpochMilli(), Batch::readBound).text(0);
    }

    /** Drops the buffer, the strip and the connection, after the call under way. A later call connects again. */
    @Override
    public void close() {
        connection.close(supply::close);
    }

    private <T> T lookUp(String verb, Object argument, Function<String, T> read) {
        long began = System.nanoTime();
        return connection.inTurn(began, () ->
            connection.ask(began, () -> Protocol.encode(verb, name, argument), read, () -> false)
        );
    }

    private static int checked(int count) {
        if (count < 0) {
            throw new IllegalArgumentException("count must not be negative, not " + count);
        }
        return count;
    }

    /** For a generator with other settings than the defaults. */
    public static final class Builder {

        private final String name;
        private Path socket;
        private boolean buffered = true;
        private Duration timeout = Duration.ofSeconds(15);

        private Builder(String name) {
            this.name = Objects.requireNonNull(name);
        }

        /** By default the property {@code sideflake.socket}, or else {@code SIDEFLAKE_SOCKET}, or else the pod's. */
        public Builder socket(Path socket) {
            this.socket = socket;
            return this;
        }

        /** With {@code false}, each ID is made after its call began. */
        public Builder buffered(boolean buffered) {
            this.buffered = buffered;
            return this;
        }

        /** How long a call rides out restarts and temporary refusals. 15 seconds by default. */
        public Builder timeout(Duration timeout) {
            if (timeout.isNegative() || timeout.isZero()) {
                throw new IllegalArgumentException("timeout must be above 0, not " + timeout);
            }
            this.timeout = timeout;
            return this;
        }

        public Generator build() {
            return new Generator(this);
        }
    }
}
