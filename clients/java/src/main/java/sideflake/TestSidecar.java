package sideflake;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.ProcessBuilder.Redirect;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;

/** A real sidecar for an app's unit tests. Until it is closed, the property {@code sideflake.socket} names its socket. */
public final class TestSidecar implements AutoCloseable {

    private static final int START_SECONDS = 30;

    private final Path folder = Files.createTempDirectory("sideflake-");
    private final String earlier = System.getProperty(Connection.SOCKET_PROPERTY);
    private Process process;

    private TestSidecar() throws IOException {}

    /**
     * Runs {@code sideflake serve FLAGS} on a new pool in a temporary folder, and waits until it is ready. The program
     * is {@code SIDEFLAKE_BIN}, or else on {@code PATH}.
     */
    public static TestSidecar start(String... flags) throws IOException, InterruptedException {
        TestSidecar sidecar = new TestSidecar();
        try {
            sidecar.serve(flags);
            return sidecar;
        } catch (IOException | InterruptedException failure) {
            sidecar.close();
            throw failure;
        }
    }

    public Path socket() {
        return folder.resolve("socket");
    }

    /** Also removes its folder. */
    @Override
    public void close() {
        if (earlier == null) {
            System.clearProperty(Connection.SOCKET_PROPERTY);
        } else {
            System.setProperty(Connection.SOCKET_PROPERTY, earlier);
        }
        if (process != null) {
            process.destroyForcibly().onExit().join();
        }
        try (Stream<Path> paths = Files.walk(folder)) {
            paths.sorted(Comparator.reverseOrder()).forEach(path -> path.toFile().delete());
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    private void serve(String... flags) throws IOException, InterruptedException {
        Path log = folder.resolve("log");
        process = command("serve", flags).redirectError(log.toFile()).start();
        long began = System.nanoTime();
        while (command("ready").redirectError(Redirect.DISCARD).start().waitFor() != 0) {
            if (!process.isAlive() || TimeUnit.NANOSECONDS.toSeconds(System.nanoTime() - began) >= START_SECONDS) {
                throw new IOException("the sidecar did not start:\n" + Files.readString(log));
            }
            Thread.sleep(10);
        }
        System.setProperty(Connection.SOCKET_PROPERTY, socket().toString());
    }

    private ProcessBuilder command(String verb, String... flags) {
        ProcessBuilder command = new ProcessBuilder(System.getenv().getOrDefault("SIDEFLAKE_BIN", "sideflake"), verb);
        command.command().addAll(List.of(flags));
        // Nothing is inherited, so that no setting leads it to a real pool.
        Map<String, String> environment = command.environment();
        environment.clear();
        environment.put("SIDEFLAKE_STORE", folder.resolve("store").toString());
        environment.put("SIDEFLAKE_SOCKET", socket().toString());
        environment.put("SIDEFLAKE_METRICS_ADDR", "127.0.0.1:0");
        return command;
    }
}
