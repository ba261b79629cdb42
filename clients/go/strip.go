package sideflake

import (
	"math"
	"strings"
)

// A strip is a few sequence numbers in each tick from start to end, which are in Unix milliseconds.
type strip struct{ start, end, tick, first, stride, width, phase, step, modulus int64 }

// low gives the lowest ID of the tick that now is in.
func (s *strip) low(now int64) int64 {
	at := (now - s.start) / s.tick
	return s.first + at*s.stride + (s.phase+at*s.step)%s.modulus
}

// readStrip refuses anything but a strip whose arithmetic cannot overflow.
func readStrip(reply string) (s strip, valid bool) {
	var ticks int64
	rest, valid := strings.CutPrefix(reply, "strip ")
	for _, field := range [...]*int64{&s.start, &s.tick, &ticks, &s.first, &s.stride, &s.width, &s.phase, &s.step} {
		word, after, _ := strings.Cut(rest, " ")
		number, isWhole := whole(word)
		*field, rest, valid = number, after, valid && isWhole
	}
	s.modulus, _ = whole(rest)
	if !valid || min(s.tick, ticks, s.width, s.modulus) < 1 || s.width > largestBatch {
		return s, false
	}
	room := math.MaxInt64 - s.first - (s.width - 1)
	if s.modulus > room || s.stride > (room-s.modulus)/ticks ||
		s.step > (math.MaxInt64-s.phase)/ticks || s.tick > (math.MaxInt64-s.start)/ticks {
		return s, false
	}
	s.end = s.start + ticks*s.tick
	return s, true
}
