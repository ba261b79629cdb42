package sideflake

import (
	"context"
	"sync"
	"time"

	"sideflake.invalid/sideflake/internal/clock"
)

const (
	pauseAfterNone = 5 * time.Second
	// The timer renews this long before a strip ends, since it may run late.
	leadMillis = 20
	// Close must not be held up for long by a renewal that nobody waits for.
	renewalTimeout = 100 * time.Millisecond
)

// A composer makes IDs from strips. None repeats, whatever the clock does, because each one raises last.
// It is shut from a TAKE until that batch is dropped, so that no composed ID overtakes the batch.
type composer struct {
	// Nothing waits while it holds this lock. Only whoever has the turn changes isOpen and the strips.
	lock           sync.Mutex
	isOpen         bool
	last, composed int64
	// The previous one serves until the other starts.
	strip, previous strip
	// The rest is for whoever has the turn.
	name       string
	connection *connection
	reported   int64
	hadStrip   bool
	next       earlyReply
	quietUntil clock.Instant
}

// compose gives a run of at most count IDs from the tick that nowMicros is in. It needs no turn.
// A large batch gets none, since its rest would lack room above them.
func (c *composer) compose(nowMicros, count int64) (first, size int64) {
	c.lock.Lock()
	s, now := &c.strip, nowMicros/1000
	if now < s.start {
		s = &c.previous
	}
	if c.isOpen && s.start <= now && now < s.end && count <= s.width {
		if low := s.low(now); c.last < low+s.width-1 {
			first = max(c.last+1, low)
			size = min(count, s.width-(first-low))
			c.last, c.composed = first+size-1, c.composed+size
		}
	}
	c.lock.Unlock()
	return first, size
}

// open lets callers compose, from the next strip if this one has ended.
func (c *composer) open(ctx context.Context) {
	if c.millisLeft() <= 0 {
		c.renew(ctx)
	}
	c.lock.Lock()
	defer c.lock.Unlock()
	c.isOpen = true
}

// shut stops all composing, and gives the highest ID so far.
func (c *composer) shut() int64 {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.isOpen = false
	return c.last
}

// stayAbove notes an ID that came in a batch.
func (c *composer) stayAbove(id int64) {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.last = max(c.last, id)
}

func (c *composer) count() int64 {
	c.lock.Lock()
	defer c.lock.Unlock()
	return c.composed
}

// want asks for a strip, unless there is one, or one is coming, or the sidecar has just said no.
func (c *composer) want() {
	if c.millisLeft() <= 0 && !c.connection.isPending(&c.next) && clock.Now() >= c.quietUntil {
		c.report("0")
	}
}

// close must be followed by the connection's, since it leaves a reply unread.
func (c *composer) close() {
	c.shut()
	c.setStrips(strip{}, strip{})
	if c.count() > c.reported {
		c.report()
	}
	c.next, c.quietUntil = earlyReply{}, 0
}

func (c *composer) renew(ctx context.Context) {
	reply, found := c.connection.collect(ctx, &c.next)
	if !found {
		return
	}
	next, valid := readStrip(reply)
	if !valid {
		c.quietUntil = clock.Now().Add(pauseAfterNone)
		return
	}
	c.setStrips(c.strip, next)
	c.hadStrip = true
	if left := c.millisLeft(); left > 0 {
		c.report(decimal(next.end))
		time.AfterFunc(time.Duration(min(left-leadMillis, 60_000))*time.Millisecond, c.renewUnlessIdle)
	}
}

// A renewal costs as much as hundreds of IDs, so a timer tries to do it before a caller must.
// Nothing depends on the timer, and it is never stopped, so it may be a synctest bubble's.
func (c *composer) renewUnlessIdle() {
	ctx, cancel := context.WithTimeout(context.Background(), renewalTimeout)
	defer cancel()
	c.connection.inTurn(ctx, func() error {
		if c.isOpen && c.count() > c.reported && c.millisLeft() <= leadMillis {
			c.renew(ctx)
		}
		return nil
	})
}

// report sends the count of composed IDs. With a time, it also asks for a strip from then on.
func (c *composer) report(from ...string) {
	made := c.count() - c.reported
	if c.connection.askAhead(&c.next, append([]string{"STRIP", c.name, decimal(made)}, from...)) {
		c.reported += made
	}
}

func (c *composer) setStrips(previous, next strip) {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.previous, c.strip = previous, next
}

func (c *composer) millisLeft() int64 { return c.strip.end - clock.WallMicros()/1000 }
