// Package clock is the real clock. In a testing/synctest bubble, that of package time is a fake.
package clock

import (
	"context"
	"os"
	"time"
	_ "unsafe" // for go:linkname
)

// An Instant is a reading of the monotonic clock.
type Instant int64

// The runtime promises to keep these two functions, since many packages link to them.
//
//go:linkname nanotime runtime.nanotime
func nanotime() int64

//go:linkname bothClocks time.now
func bothClocks() (seconds int64, nanos int32, monotonic int64)

// Now reads the clock.
func Now() Instant { return Instant(nanotime()) }

// Add gives the instant that is so much later than i.
func (i Instant) Add(later time.Duration) Instant { return i + Instant(later) }

// Sub gives the time from earlier to i.
func (i Instant) Sub(earlier Instant) time.Duration { return time.Duration(i - earlier) }

// Sleep returns after pause, or when ctx ends. It waits on a pipe, since deadlines of I/O are real even in a bubble.
func Sleep(ctx context.Context, pause time.Duration) {
	reader, writer, err := os.Pipe()
	if err != nil {
		time.Sleep(pause)
		return
	}
	defer reader.Close()
	defer writer.Close()
	defer context.AfterFunc(ctx, func() { writer.Close() })()
	if reader.SetReadDeadline(time.Now().Add(pause)) != nil {
		time.Sleep(pause)
		return
	}
	reader.Read(make([]byte, 1))
}
