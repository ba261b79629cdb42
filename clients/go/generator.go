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
	"sync/atomic"
	"time"

	"sideflake.invalid/sideflake/internal/clock"
)

// A Generator gives the IDs of one of the pool's generators. Goroutines may share it.
type Generator[T ID] struct {
	// It is nil while IDs come from strips.
	batch      atomic.Pointer[batch[T]]
	composer   composer
	name       string
	unbuffered bool
	connection connection
	wanted     atomic.Int64
	// The rest is for whoever has the turn. The last TAKE was sent at this time of the wall clock.
	asked     int64
	nextBatch earlyReply
	usage     usage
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
		usage:      usage{begun: clock.Now()},
	}
	g.composer.name, g.composer.connection = name, &g.connection
	return g
}

// Next gives one ID. It looks at ctx only when it has to wait.
func (g *Generator[T]) Next(ctx context.Context) (id T, err error) {
	now := clock.WallMicros()
	if b := g.batch.Load(); b == nil {
		if integer, size := g.composer.compose(now, 1); size > 0 {
			return fromInteger[T](integer), nil
		}
	} else if b.isGood(now, now) {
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
	began := clock.WallMicros()
	taken := g.claim(make([]T, 0, min(count, largestBatch)), count, began, began)
	if len(taken) == count {
		return taken, nil
	}
	g.wanted.Add(int64(count))
	defer g.wanted.Add(int64(-count))
	err := g.connection.inTurn(ctx, func() (err error) {
		taken, err = g.refill(ctx, taken, count, began)
		return err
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
	return lookUp(ctx, &g.connection, readBound[T], "BOUND", g.name, decimal(t.UnixMilli()))
}

// Close drops the buffer, the strip and the connection, after the calls under way. A later call connects again.
func (g *Generator[T]) Close() error {
	return g.connection.inTurn(context.Background(), func() error {
		g.batch.Store(nil)
		g.composer.close()
		g.connection.close()
		g.nextBatch = earlyReply{}
		g.startUsage()
		return nil
	})
}

func lookUp[R any](ctx context.Context, c *connection, read func(string) (R, error), words ...string) (R, error) {
	var result R
	err := c.inTurn(ctx, func() (err error) {
		result, err = ask(ctx, c, func() []string { return words }, read, nil)
		return err
	})
	return result, err
}
