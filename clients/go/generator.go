// Package sideflake takes unique IDs from the sideflake sidecar.
//
//	var keys = sideflake.New[int64]("snowflake")
//
//	key, err := keys.Next(ctx)
package sideflake

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"sideflake.invalid/sideflake/internal/clock"
)

// A Generator gives the IDs of one of the pool's generators. Goroutines may share it.
type Generator[T ID] struct {
	name       string
	unbuffered bool
	connection connection
	batch      atomic.Pointer[batch[T]]
	wanted     atomic.Int64
	// When the last TAKE was sent.
	asked clock.Instant
}

// An Option changes a default of [New].
type Option func(*options)

type options struct {
	socket     string
	timeout    time.Duration
	unbuffered bool
}

// WithSocket names the socket. By default it is SIDEFLAKE_SOCKET, or else the pod's.
func WithSocket(path string) Option { return func(o *options) { o.socket = path } }

// WithTimeout sets how long a call rides out restarts and temporary refusals, unless its context ends first.
// The default is 15 seconds.
func WithTimeout(timeout time.Duration) Option { return func(o *options) { o.timeout = timeout } }

// Unbuffered has each ID made after its call began.
func Unbuffered() Option { return func(o *options) { o.unbuffered = true } }

// New gives a generator that connects on first use.
func New[T ID](name string, changes ...Option) *Generator[T] {
	o := options{timeout: 15 * time.Second}
	for _, change := range changes {
		change(&o)
	}
	g := &Generator[T]{
		name:       name,
		unbuffered: o.unbuffered,
		connection: connection{path: o.socket, timeout: o.timeout},
	}
	g.batch.Store(&batch[T]{begun: clock.Now()})
	return g
}

// Next gives one ID. It looks at ctx only when it has to wait.
func (g *Generator[T]) Next(ctx context.Context) (id T, err error) {
	if b := g.batch.Load(); clock.Now().Sub(b.asked) < b.lifetime {
		if at := b.claimed.Add(1) - 1; at < b.size {
			return b.id(at), nil
		}
	}
	ids, err := g.Batch(ctx, 1)
	if err != nil {
		return id, err
	}
	return ids[0], nil
}

// Batch gives count IDs, all or none.
func (g *Generator[T]) Batch(ctx context.Context, count int) ([]T, error) {
	if count < 0 {
		return nil, fmt.Errorf("sideflake: count must not be negative, not %d", count)
	}
	began := clock.Now()
	g.wanted.Add(int64(count))
	defer g.wanted.Add(int64(-count))
	var taken []T
	err := g.connection.inTurn(ctx, func() error {
		if b := g.batch.Load(); began.Sub(b.asked) < b.lifetime {
			taken = b.claim(taken, count)
		}
		for len(taken) < count {
			b, err := g.fetch(ctx, began, count, len(taken))
			if err != nil {
				return err
			}
			// This caller comes first, or busier goroutines could starve it.
			taken = b.claim(taken, count)
			if b.asksAhead {
				g.connection.askAhead(g.takeCommand(count, len(taken)))
			}
			g.batch.Store(b)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return taken, nil
}

// Hash gives the code of content, from a generator of kind hash.
func (g *Generator[T]) Hash(ctx context.Context, content []byte) (string, error) {
	digest := sha256.Sum256(content)
	return lookUp(ctx, &g.connection, readCode, "HASHDIGEST", g.name, hex.EncodeToString(digest[:]))
}

// Decode gives what id holds.
func (g *Generator[T]) Decode(ctx context.Context, id T) (Contents, error) {
	return lookUp(ctx, &g.connection, readContents, "DECODE", g.name, fmt.Sprint(id))
}

// Bound gives the lowest ID that t can have, for range queries. It is not an issued ID.
func (g *Generator[T]) Bound(ctx context.Context, t time.Time) (T, error) {
	return lookUp(ctx, &g.connection, readBound[T], "BOUND", g.name, strconv.FormatInt(t.UnixMilli(), 10))
}

// Close drops the buffer and the connection, after the calls under way. A later call connects again.
func (g *Generator[T]) Close() error {
	return g.connection.inTurn(context.Background(), func() error {
		g.batch.Store(&batch[T]{begun: clock.Now()})
		g.connection.close()
		g.connection.early = ""
		return nil
	})
}

func (g *Generator[T]) fetch(ctx context.Context, began clock.Instant, count, taken int) (b *batch[T], err error) {
	if reply := g.connection.earlyReply(ctx); reply != "" {
		b, _ = readBatch[T](reply)
	}
	if b == nil || began.Sub(g.asked) >= b.lifetime {
		b, err = ask(ctx, &g.connection, func() []string { return g.takeCommand(count, taken) }, readBatch[T])
	}
	if err != nil {
		return nil, err
	}
	b.asked, b.begun = g.asked, clock.Now()
	if g.unbuffered {
		b.lifetime, b.asksAhead = 0, false
	}
	return b, nil
}

func (g *Generator[T]) takeCommand(count, taken int) []string {
	g.asked = clock.Now()
	last := g.batch.Load()
	used, wanted := min(last.claimed.Load(), last.size), g.wanted.Load()
	if g.unbuffered {
		// IDs fetched for other callers could go to waste.
		used, wanted = 0, int64(count)
	}
	micros, waiting := g.asked.Sub(last.begun).Microseconds(), wanted-int64(taken)
	decimal := func(number int64) string { return strconv.FormatInt(number, 10) }
	return []string{"TAKE", g.name, decimal(used), decimal(micros), decimal(waiting)}
}

func lookUp[R any](ctx context.Context, c *connection, read func(string) (R, error), words ...string) (R, error) {
	var result R
	err := c.inTurn(ctx, func() (err error) {
		result, err = ask(ctx, c, func() []string { return words }, read)
		return err
	})
	return result, err
}
