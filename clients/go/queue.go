package sideflake

import (
	"context"
	"sync"
	"sync/atomic"
)

// A queue gives callers their turns in order: each holds a mutex that the next one waits for.
// A channel would be simpler, but one that is made in a synctest bubble crashes any user outside it.
type queue struct {
	last atomic.Pointer[sync.Mutex]
}

// wait gives a mutex to unlock at the end of the turn, unless ctx ends first.
func (q *queue) wait(ctx context.Context) (*sync.Mutex, error) {
	turn := new(sync.Mutex)
	turn.Lock()
	ahead := q.last.Swap(turn)
	if ahead == nil || ahead.TryLock() {
		return turn, nil
	}
	reached := make(chan struct{})
	go func() {
		ahead.Lock()
		select {
		case reached <- struct{}{}:
		case <-ctx.Done():
			turn.Unlock()
		}
	}()
	select {
	case <-reached:
		return turn, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
