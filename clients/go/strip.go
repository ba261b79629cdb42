package sideflake

import (
	"context"
	"math"
	"strings"
	"sync/atomic"
	"time"

	"sideflake.invalid/sideflake/internal/clock"
)

const (
	pauseAfterNone = 5 * time.Second
	// No strip has an ID above this.
	shut = math.MaxInt64
)

// A strip is a few sequence numbers in each tick from start to end, which are in Unix milliseconds.
type strip struct{ start, end, tick, first, stride, width, phase, step, modulus int64 }

// A composer makes IDs from strips. None repeats, whatever the clock does, because each one raises the cursor.
// The cursor is shut from a TAKE until its batch is dropped, so that no composed ID overtakes that batch.
type composer struct {
	strip    atomic.Pointer[strip]
	cursor   atomic.Int64
	composed atomic.Int64
	// The rest is for whoever has the turn. While the cursor is shut, last is the highest ID so far.
	last, reported int64
	hadStrip       bool
	next           earlyReply
	quietUntil     clock.Instant
}

// compose gives a run of at most count IDs from the tick that now is in. It needs no turn.
func (c *composer) compose(nowMicros, count int64) (first, size int64) {
	s, now := c.strip.Load(), nowMicros/1000
	if s == nil || now < s.start || now >= s.end {
		return 0, 0
	}
	at := (now - s.start) / s.tick
	low := s.first + at*s.stride + (s.phase+at*s.step)%s.modulus
	for high := low + s.width - 1; ; {
		last := c.cursor.Load()
		if last >= high {
			return 0, 0
		}
		first = max(last+1, low)
		size = min(count, high-first+1)
		if c.cursor.CompareAndSwap(last, first+size-1) {
			c.composed.Add(size)
			return first, size
		}
	}
}

// open lets callers compose, from the next strip if this one has ended.
func (c *composer) open(ctx context.Context, link *connection, name string) {
	if !c.hasStrip() {
		if reply, found := link.collect(ctx, &c.next); found {
			c.takeUp(readStrip(reply), link, name)
		}
	}
	c.cursor.CompareAndSwap(shut, c.last)
}

func (c *composer) shut() {
	if last := c.cursor.Swap(shut); last != shut {
		c.last = last
	}
}

// want asks for a strip, unless there is one, or one is coming, or the sidecar has just said no.
func (c *composer) want(link *connection, name string) {
	if !c.hasStrip() && !link.isPending(&c.next) && clock.Now() >= c.quietUntil {
		c.report(link, name, "0")
	}
}

// close must be followed by the connection's, since it leaves a reply unread.
func (c *composer) close(link *connection, name string) {
	c.shut()
	c.strip.Store(nil)
	if c.composed.Load() > c.reported {
		c.report(link, name)
	}
	c.next, c.quietUntil = earlyReply{}, 0
}

func (c *composer) hasStrip() bool {
	s := c.strip.Load()
	return s != nil && clock.WallMicros()/1000 < s.end
}

func (c *composer) takeUp(s *strip, link *connection, name string) {
	if s == nil {
		c.quietUntil = clock.Now().Add(pauseAfterNone)
		return
	}
	c.strip.Store(s)
	c.hadStrip = true
	if c.hasStrip() {
		c.report(link, name, decimal(s.end))
	}
}

// report sends the count of composed IDs. With a time, it also asks for a strip from then on.
func (c *composer) report(link *connection, name string, from ...string) {
	composed := c.composed.Load()
	if link.askAhead(&c.next, append([]string{"STRIP", name, decimal(composed - c.reported)}, from...)) {
		c.reported = composed
	}
}

// readStrip gives nil for anything but a strip whose arithmetic cannot overflow.
func readStrip(reply string) *strip {
	s, ticks := new(strip), int64(0)
	rest, valid := strings.CutPrefix(reply, "strip ")
	for _, field := range [...]*int64{&s.start, &s.tick, &ticks, &s.first, &s.stride, &s.width, &s.phase, &s.step} {
		word, after, _ := strings.Cut(rest, " ")
		number, isWhole := whole(word)
		*field, rest, valid = number, after, valid && isWhole
	}
	s.modulus, _ = whole(rest)
	if !valid || min(s.tick, ticks, s.width, s.modulus) < 1 || s.width > largestBatch {
		return nil
	}
	room := math.MaxInt64 - s.first - (s.width - 1)
	if s.modulus > room || s.stride > (room-s.modulus)/ticks ||
		s.step > (math.MaxInt64-s.phase)/ticks || s.tick > (math.MaxInt64-s.start)/ticks {
		return nil
	}
	s.end = s.start + ticks*s.tick
	return s
}
