package sideflake

import (
	"context"

	"sideflake.invalid/sideflake/internal/clock"
)

// usage is what TAKE reports: the IDs handed out since the last batch was begun.
type usage struct {
	begun                     clock.Instant
	fromBatch, composedBefore int64
}

// claim appends to taken what the batch or the strip has at hand, up to count IDs. It needs no turn.
func (g *Generator[T]) claim(taken []T, count int, began, now int64) []T {
	if b := g.batch.Load(); b == nil {
		first, size := g.composer.compose(now, int64(count-len(taken)))
		for step := int64(0); step < size; step++ {
			taken = append(taken, fromInteger[T](first+step))
		}
	} else if b.isGood(began, now) {
		taken = b.claim(taken, count)
	}
	return taken
}

// refill fills taken from the batch, the one that was asked for ahead, the strip, and TAKE, in this order.
func (g *Generator[T]) refill(ctx context.Context, taken []T, count int, began int64) (_ []T, err error) {
	command := func() []string { return g.takeCommand(count, len(taken)) }
	compose := func() bool {
		before := len(taken)
		g.composer.open(ctx)
		taken = g.claim(taken, count, began, clock.WallMicros())
		return len(taken) > before
	}
	for taken = g.claim(taken, count, began, clock.WallMicros()); len(taken) < count; {
		// Once dropped, a batch stays so, even if the clock steps back into its lifetime.
		if b := g.batch.Swap(nil); b != nil {
			g.usage.fromBatch = min(b.claimed.Load(), b.size)
		}
		b := g.earlyBatch(ctx, began)
		if b == nil {
			if compose(); len(taken) == count {
				break
			}
			if b, err = ask(ctx, &g.connection, command, readBatch[T], compose); err != nil {
				return nil, err
			}
		}
		if b != nil {
			// This caller comes first, or busier goroutines could starve it.
			taken = b.claim(taken, count)
			g.takeUp(b, command)
		}
	}
	return taken, nil
}

func (g *Generator[T]) earlyBatch(ctx context.Context, began int64) *batch[T] {
	if reply, found := g.connection.collect(ctx, &g.nextBatch); found {
		if b, err := readBatch[T](reply); err == nil {
			if b.asked = g.asked; b.isGood(began, clock.WallMicros()) {
				return b
			}
		}
	}
	return nil
}

// takeUp shares a batch with the other callers, and asks for what will follow it.
func (g *Generator[T]) takeUp(b *batch[T], command func() []string) {
	b.asked = g.asked
	g.composer.stayAbove(b.highest)
	if !g.unbuffered {
		if b.asksAhead {
			g.connection.askAhead(&g.nextBatch, command())
		} else if !b.isText {
			g.composer.want()
		}
		g.batch.Store(b)
	}
	g.startUsage()
}

func (g *Generator[T]) startUsage() {
	g.usage = usage{begun: clock.Now(), composedBefore: g.composer.count()}
}

// takeCommand stops all composing, since the batch will follow the highest ID so far.
func (g *Generator[T]) takeCommand(count, taken int) []string {
	after := g.composer.shut()
	g.asked = clock.WallMicros()
	used := g.usage.fromBatch + g.composer.count() - g.usage.composedBefore
	wanted := g.wanted.Load()
	if g.unbuffered {
		// IDs fetched for other callers could go to waste.
		wanted = int64(count)
	}
	micros, waiting := clock.Now().Sub(g.usage.begun).Microseconds(), wanted-int64(taken)
	words := []string{"TAKE", g.name, decimal(used), decimal(micros), decimal(waiting), decimal(after)}
	if !g.composer.hadStrip {
		return words[:5]
	}
	return words
}
