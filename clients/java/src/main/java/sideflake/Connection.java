package sideflake;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.io.EOFException;
import java.io.IOException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Function;
import java.util.function.Supplier;
import sideflake.SideflakeException.Interrupted;
import sideflake.SideflakeException.Refused;
import sideflake.SideflakeException.Unreachable;

/** One connection that callers take turns on, with its retries. Times are from {@link System#nanoTime}. */
final class Connection {

    static final String SOCKET_PROPERTY = "sideflake.socket";
    private static final String POD_SOCKET = "/run/sideflake/sideflake.sock";
    private static final long FIRST_PAUSE = MILLISECONDS.toNanos(2);
    private static final long LONGEST_PAUSE = MILLISECONDS.toNanos(250);

    interface Work<T> {
        T run() throws InterruptedException, TimeoutException;
    }

    /** Keeps the reply to a command that was sent ahead. An error has an empty text. */
    static final class EarlyReply {

        private String text;

        void drop() {
            text = null;
        }
    }

    private record Failure(SideflakeException error, long at) {}

    private final Path path;
    private final long timeout;
    private final ReentrantLock turn = new ReentrantLock();
    private final ByteBuffer inbox = ByteBuffer.allocate(65536);
    private SocketChannel channel;
    private Selector selector;
    /** Where the reply to the command that was sent ahead belongs, until it is read. */
    private EarlyReply owed;
    private volatile Failure failure;

    Connection(Path path, Duration timeout) {
        this.path = path;
        this.timeout = NANOSECONDS.convert(timeout);
    }

    /** When a call began that has no more than this time left. */
    long beganWith(long left) {
        return System.nanoTime() - Math.max(0, timeout - left);
    }

    /** Does {@code work}, which may ask, for a call that began at this time. */
    <T> T inTurn(long began, Work<T> work) {
        try {
            if (!turn.tryLock(timeLeft(began), NANOSECONDS)) {
                throw new TimeoutException("timed out");
            }
            try {
                return work.run();
            } finally {
                turn.unlock();
            }
        } catch (InterruptedException interrupt) {
            Thread.currentThread().interrupt();
            throw new Interrupted(interrupt);
        } catch (TimeoutException late) {
            // What held up the caller ahead has held up this one too.
            Failure last = failure;
            throw last != null && last.at - began >= 0 ? last.error : new Unreachable(socket(), late);
        }
    }

    /**
     * Asking again is always safe: at worst, the IDs of a lost reply are never used. Gives null if {@code instead}
     * succeeds before a retry.
     */
    <T> T ask(long began, Supplier<ByteBuffer> command, Function<String, T> read, Work<Boolean> instead)
        throws InterruptedException, TimeoutException {
        settle(began);
        for (long pause = FIRST_PAUSE; ; pause = Math.min(2 * pause, LONGEST_PAUSE)) {
            timeLeft(began);
            // The channel is kept only after a good reply, so no later call can read this one's.
            boolean good = false;
            try {
                send(command.get());
                T result = read.apply(receive(began));
                good = true;
                failure = null;
                return result;
            } catch (Refused refused) {
                if (!refused.isTemporary()) {
                    throw refused;
                }
                failure = new Failure(refused, System.nanoTime());
            } catch (IOException cause) {
                failure = new Failure(new Unreachable(socket(), cause), System.nanoTime());
            } finally {
                if (!good) {
                    disconnect();
                }
            }
            NANOSECONDS.sleep(Math.min(pause, timeLeft(began)));
            if (instead.run()) {
                return null;
            }
        }
    }

    /** Sends a command whose reply nobody waits for yet, so it is not retried. Says whether it went out. */
    boolean askAhead(EarlyReply early, ByteBuffer command) {
        try {
            send(command);
            owed = early;
            return true;
        } catch (IOException lost) {
            disconnect();
            return false;
        }
    }

    boolean isPending(EarlyReply early) {
        return owed == early || early.text != null;
    }

    /** That reply, once, unless it was lost. Otherwise null. */
    String collect(long began, EarlyReply early) throws InterruptedException, TimeoutException {
        if (owed == early) {
            settle(began);
        }
        String reply = early.text;
        early.drop();
        return reply;
    }

    /** Waits for the turn, however long that takes, and does {@code lastWork} before it disconnects. */
    void close(Runnable lastWork) {
        turn.lock();
        try {
            lastWork.run();
        } finally {
            disconnect();
            turn.unlock();
        }
    }

    private void settle(long began) throws InterruptedException, TimeoutException {
        if (owed == null) {
            return;
        }
        try {
            owed.text = receive(began);
            owed = null;
        } catch (SideflakeException bad) {
            owed.text = "";
        } catch (IOException lost) {
            // The next TAKE will meet the cause, if it lasts.
        } finally {
            if (owed != null) {
                disconnect();
            }
        }
    }

    private void send(ByteBuffer command) throws IOException {
        if (channel == null) {
            channel = SocketChannel.open(StandardProtocolFamily.UNIX);
            selector = Selector.open();
            channel.configureBlocking(false).register(selector, SelectionKey.OP_READ);
            channel.connect(UnixDomainSocketAddress.of(socket()));
        }
        if (!channel.finishConnect() || channel.write(command) < command.limit()) {
            throw new IOException("the sidecar takes no command");
        }
    }

    private String receive(long began) throws IOException, InterruptedException, TimeoutException {
        String received = "";
        String reply;
        while ((reply = Protocol.readReply(received)) == null) {
            long left = timeLeft(began);
            // The reply to a command that was sent ahead is mostly there.
            int length = channel.read(inbox.clear());
            if (length < 0) {
                throw new EOFException("the connection was closed");
            }
            if (length == 0) {
                selector.select(ready -> {}, NANOSECONDS.toMillis(left) + 1);
            }
            if (Thread.interrupted()) {
                throw new InterruptedException();
            }
            received = received.concat(new String(inbox.array(), 0, inbox.position(), ISO_8859_1));
        }
        return reply;
    }

    private void disconnect() {
        SocketChannel oldChannel = channel;
        Selector oldSelector = selector;
        try (oldChannel; oldSelector) {
            channel = null;
            selector = null;
            owed = null;
        } catch (IOException ignored) {
            // Neither is used again.
        }
    }

    private long timeLeft(long began) throws TimeoutException {
        long left = timeout - (System.nanoTime() - began);
        if (left <= 0) {
            throw new TimeoutException("timed out");
        }
        return left;
    }

    private Path socket() {
        String named = System.getProperty(SOCKET_PROPERTY, System.getenv("SIDEFLAKE_SOCKET"));
        return path != null ? path : Path.of(named == null || named.isEmpty() ? POD_SOCKET : named);
    }
}
