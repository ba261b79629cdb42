package sideflake;

import java.util.List;

/** The IDs that one call wants, as numbers or as text. */
final class Order {

    final int count;
    /** When the call began, by {@link System#currentTimeMillis}. */
    final long began = System.currentTimeMillis();
    /** One of these is null. */
    private final long[] numbers;
    private final List<String> texts;
    private int taken;

    Order(int count, long[] numbers, List<String> texts) {
        this.count = count;
        this.numbers = numbers;
        this.texts = texts;
    }

    int taken() {
        return taken;
    }

    boolean isFull() {
        return taken == count;
    }

    void takeFrom(Batch batch) {
        for (long at = batch.claim(count - taken); at < batch.size && !isFull(); at++, taken++) {
            if (numbers != null) {
                numbers[taken] = batch.number((int) at);
            } else {
                texts.add(batch.text((int) at));
            }
        }
    }

    void takeFrom(Composer composer, long now) {
        // The rest of a large batch would lack room above this tick's IDs.
        if (count - taken > composer.width()) {
            return;
        }
        for (long id; !isFull() && (id = composer.compose(now)) != Composer.NO_ID; taken++) {
            if (numbers != null) {
                numbers[taken] = id;
            } else {
                texts.add(Long.toString(id));
            }
        }
    }
}
