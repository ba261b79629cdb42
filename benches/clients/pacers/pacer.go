// The pacer for Go; see ../main.py.
package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"sideflake.invalid/sideflake"
)

// Each ID is stored, so that the compiler cannot leave it unmade.
var sink int64

// lockedSnowflake is the baseline: a mutex and one reading of the monotonic clock.
type lockedSnowflake struct {
	sync.Mutex
	epoch          time.Time
	tick, sequence int64
}

func (s *lockedSnowflake) next() int64 {
	s.Lock()
	defer s.Unlock()
	now := time.Since(s.epoch).Milliseconds()
	for now == s.tick && s.sequence == 4095 {
		now = time.Since(s.epoch).Milliseconds()
	}
	if s.sequence++; now != s.tick {
		s.tick, s.sequence = now, 0
	}
	return now<<22 | 1<<12 | s.sequence
}

func ours(name string) func(int) {
	generator, ctx := sideflake.New[int64](name), context.Background()
	return func(count int) {
		for range count {
			sink = must(generator.Next(ctx))
		}
	}
}

// mixed makes a batch of 1,000 in each 100 calls, and batches of 10 in nine more.
func mixed(one func(), many func(int) []int64) func(int) {
	call := 0
	return func(count int) {
		for range count {
			switch {
			case call%100 == 0:
				sink = many(1000)[999]
			case call%10 == 0:
				sink = many(10)[9]
			default:
				one()
			}
			call++
		}
	}
}

func oursMixed() func(int) {
	generator, ctx := sideflake.New[int64]("snowflake"), context.Background()
	one := func() { sink = must(generator.Next(ctx)) }
	return mixed(one, func(count int) []int64 { return must(generator.Batch(ctx, count)) })
}

func peerMixed(peer *lockedSnowflake) func(int) {
	return mixed(func() { sink = peer.next() }, func(count int) []int64 {
		ids := make([]int64, count)
		for at := range ids {
			ids[at] = peer.next()
		}
		return ids
	})
}

func must[T any](result T, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}

func main() {
	peer := lockedSnowflake{epoch: time.Now()}
	contenders := map[string]func(int){"snowflake": ours("snowflake"), "js53": ours("js53")}
	contenders["mixed"], contenders["mixed-peer"] = oursMixed(), peerMixed(&peer)
	contenders["peer"] = func(count int) {
		for range count {
			sink = peer.next()
		}
	}
	for {
		var name string
		var burst, count int
		var gap, millis, spent, due time.Duration
		if _, err := fmt.Scan(&name, &burst, &gap, &millis); err != nil {
			return
		}
		contender, began := contenders[name], time.Now()
		for start := due; start < millis*time.Millisecond; start = time.Since(began) {
			if start >= due {
				contender(burst)
				spent += time.Since(began) - start
				count, due = count+burst, start+gap*time.Microsecond
			}
		}
		fmt.Println(count, spent.Nanoseconds())
	}
}
