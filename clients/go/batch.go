package sideflake

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"unsafe"
)

const largestBatch = 1 << 16

// ID is int64 for decimal IDs, or string for any.
type ID interface{ int64 | string }

// Once a batch is shared, only claimed changes. So taking an ID needs no lock.
type batch[T ID] struct {
	size int64
	// A lone run of integers, which is the common case, has first in place of ids.
	first int64
	ids   []T
	// The highest integer, or 0 in a batch of text.
	highest int64
	// These are in microseconds of the wall clock, which moves on even while a process is only an image.
	asked, lifetime   int64
	asksAhead, isText bool
	// It runs past size when callers come too late.
	claimed atomic.Int64
}

// isGood says whether a call may use the batch now. One that began before the TAKE may, however long that took.
func (b *batch[T]) isGood(began, now int64) bool {
	return b.asked <= now && began-b.asked < b.lifetime
}

func (b *batch[T]) id(at int64) T {
	if b.ids != nil {
		return b.ids[at]
	}
	return fromInteger[T](b.first + at)
}

// claim appends to taken until that has count IDs, or the batch has none.
func (b *batch[T]) claim(taken []T, count int) []T {
	most := min(int64(count-len(taken)), b.size)
	end := b.claimed.Add(most)
	for at := end - most; at < min(end, b.size); at++ {
		taken = append(taken, b.id(at))
	}
	return taken
}

func readBatch[T ID](reply string) (*batch[T], error) {
	words := strings.Split(reply, " ")
	millis, valid := whole(words[0])
	if !valid || len(words) < 4 || words[1] != "now" && words[1] != "later" || slices.Contains(words, "") {
		return nil, unexpected(reply)
	}
	b := &batch[T]{lifetime: min(millis, math.MaxInt64/1000) * 1000, asksAhead: words[1] == "now"}
	form, rest := words[2], words[3:]
	if form == "text" {
		if b.ids, valid = any(rest).([]T); !valid {
			return nil, fmt.Errorf("%w: this generator's IDs are text, not int64", ErrUnexpected)
		}
		b.size, b.isText = int64(len(rest)), true
		return b, nil
	}
	if form != "runs" || len(rest)%2 != 0 {
		return nil, unexpected(reply)
	}
	for at := 0; at < len(rest); at += 2 {
		first, valid := whole(rest[at])
		count, _ := whole(rest[at+1])
		if !valid || count < 1 || count > largestBatch-b.size || first > math.MaxInt64-(count-1) {
			return nil, unexpected(reply)
		}
		b.first, b.size, b.highest = first, b.size+count, max(b.highest, first+count-1)
		for step := int64(0); len(rest) > 2 && step < count; step++ {
			b.ids = append(b.ids, fromInteger[T](first+step))
		}
	}
	return b, nil
}

// A bound is read as a batch of one, since it has the same two forms.
func readBound[T ID](reply string) (bound T, err error) {
	if integer, found := strings.CutPrefix(reply, "integer "); found {
		reply = "runs " + integer + " 1"
	}
	b, err := readBatch[T]("0 later " + reply)
	if err != nil {
		return bound, err
	}
	return b.id(0), nil
}

func fromInteger[T ID](integer int64) (id T) {
	// The compiler decides this, while the switch reads type tables that a rare call misses in the cache.
	if unsafe.Sizeof(id) != unsafe.Sizeof("") {
		return *(*T)(unsafe.Pointer(&integer))
	}
	switch typed := any(&id).(type) {
	case *int64:
		*typed = integer
	case *string:
		*typed = decimal(integer)
	}
	return id
}
