package sideflake

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"time"

	"sideflake.invalid/sideflake/internal/clock"
)

// PodSocket is where the socket is in a pod.
const PodSocket = "/run/sideflake/sideflake.sock"

const (
	firstPause   = 2 * time.Millisecond
	longestPause = 250 * time.Millisecond
)

// A connection is one stream that callers take turns on, with its retries.
type connection struct {
	path    string
	timeout time.Duration
	queue   queue
	failure atomic.Pointer[failure]
	// The rest is for whoever has the turn, whose call began at this time.
	began  clock.Instant
	stream net.Conn
	reader *bufio.Reader
	// The reply to a command that was sent ahead is owed until it is read, and then early.
	isOwed bool
	early  string
}

type failure struct {
	err error
	at  clock.Instant
}

// inTurn does work, which may ask, within the timeout. The wait for the turn needs no timer,
// since the callers ahead began earlier and so give up earlier.
func (c *connection) inTurn(ctx context.Context, work func() error) error {
	began := clock.Now()
	turn, err := c.queue.wait(ctx)
	if err == nil {
		defer turn.Unlock()
		c.began = began
		err = work()
	}
	if err != context.DeadlineExceeded {
		return err
	}
	// What held up the caller ahead has held up this one too.
	if last := c.failure.Load(); last != nil && last.at >= began {
		return fmt.Errorf("%w (%w)", last.err, err)
	}
	return &UnreachableError{c.socket(), err}
}

// ask retries until the call is over. That is always safe: at worst, the IDs of a lost reply are never used.
func ask[R any](ctx context.Context, c *connection, words func() []string, read func(string) (R, error)) (R, error) {
	var none R
	for pause := firstPause; c.over(ctx) == nil; pause = min(2*pause, longestPause) {
		reply, err := c.exchange(ctx, words())
		if err == nil {
			c.failure.Store(nil)
			result, err := read(reply)
			if err != nil {
				c.close()
			}
			return result, err
		}
		if !IsTemporary(err) {
			return none, err
		}
		if c.over(ctx) == nil {
			c.failure.Store(&failure{err, clock.Now()})
			clock.Sleep(ctx, min(pause, c.timeLeft()))
		}
	}
	return none, c.over(ctx)
}

// over says why the call that has the turn must end, if it must.
func (c *connection) over(ctx context.Context) error {
	if err := ctx.Err(); err != nil || c.timeLeft() > 0 {
		return err
	}
	return context.DeadlineExceeded
}

func (c *connection) timeLeft() time.Duration { return c.timeout - clock.Now().Sub(c.began) }

// askAhead sends a command whose reply earlyReply will give. Nobody waits for it yet, so it is not retried.
func (c *connection) askAhead(words []string) {
	c.isOwed = c.send(words) == nil
}

// earlyReply gives that reply once, or nothing if there is none.
func (c *connection) earlyReply(ctx context.Context) (reply string) {
	c.settle(ctx)
	reply, c.early = c.early, ""
	return reply
}

func (c *connection) settle(ctx context.Context) {
	if c.isOwed {
		c.isOwed = false
		c.early, _ = c.receive(ctx)
	}
}

func (c *connection) exchange(ctx context.Context, words []string) (reply string, err error) {
	c.settle(ctx)
	if err = c.send(words); err == nil {
		reply, err = c.receive(ctx)
	}
	if _, refused := err.(*RefusedError); err != nil && !refused && !errors.Is(err, ErrUnexpected) {
		err = &UnreachableError{c.socket(), err}
	}
	return reply, err
}

// One command always fits the socket's buffer, so send does not wait.
func (c *connection) send(words []string) error {
	command, err := encode(words...)
	if err != nil {
		return err
	}
	if c.stream == nil {
		if c.stream, err = net.Dial("unix", c.socket()); err != nil {
			return err
		}
		c.reader = bufio.NewReader(c.stream)
	}
	if _, err = c.stream.Write(command); err != nil {
		c.close()
	}
	return err
}

func (c *connection) receive(ctx context.Context) (string, error) {
	stream := c.stream
	stream.SetReadDeadline(time.Now().Add(c.timeLeft()))
	disarm := context.AfterFunc(ctx, func() { stream.Close() })
	reply, err := readReply(c.reader)
	// The stream is kept only after a good reply, so no later call can read this one's.
	if !disarm() || err != nil {
		c.close()
	}
	return reply, err
}

func (c *connection) close() {
	if c.stream != nil {
		c.stream.Close()
	}
	c.stream, c.isOwed = nil, false
}

func (c *connection) socket() string {
	if c.path != "" {
		return c.path
	}
	if path := os.Getenv("SIDEFLAKE_SOCKET"); path != "" {
		return path
	}
	return PodSocket
}
