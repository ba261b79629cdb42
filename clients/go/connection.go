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
	// Where the reply to the command that was sent ahead belongs, until it is read.
	owed *earlyReply
}

// An earlyReply keeps the reply to a command that was sent ahead. An error has no text.
type earlyReply struct {
	text    string
	isThere bool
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
// If instead succeeds before a retry, ask gives neither a result nor an error.
func ask[R any](
	ctx context.Context, c *connection, words func() []string, read func(string) (R, error), instead func() bool,
) (R, error) {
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
		if instead != nil && c.over(ctx) == nil && instead() {
			return none, nil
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

// askAhead sends a command whose reply collect will give. Nobody waits for it yet, so it is not retried.
func (c *connection) askAhead(early *earlyReply, words []string) (isSent bool) {
	if isSent = c.send(words) == nil; isSent {
		c.owed = early
	}
	return isSent
}

func (c *connection) isPending(early *earlyReply) bool { return c.owed == early || early.isThere }

// collect gives that reply once, unless it was lost.
func (c *connection) collect(ctx context.Context, early *earlyReply) (reply string, found bool) {
	if c.owed == early {
		c.settle(ctx)
	}
	reply, found, *early = early.text, early.isThere, earlyReply{}
	return reply, found
}

func (c *connection) settle(ctx context.Context) {
	if early := c.owed; early != nil {
		c.owed = nil
		reply, err := c.receive(ctx)
		*early = earlyReply{reply, !isLost(err)}
	}
}

func (c *connection) exchange(ctx context.Context, words []string) (reply string, err error) {
	c.settle(ctx)
	if err = c.send(words); err == nil {
		reply, err = c.receive(ctx)
	}
	if isLost(err) {
		err = &UnreachableError{c.socket(), err}
	}
	return reply, err
}

// isLost says whether err is the stream's own, and not something that the sidecar sent.
func isLost(err error) bool {
	_, refused := err.(*RefusedError)
	return err != nil && !refused && !errors.Is(err, ErrUnexpected)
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
	c.stream, c.owed = nil, nil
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
