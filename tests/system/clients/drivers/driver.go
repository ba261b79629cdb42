// The driver for Go; see ../driver.py.
package main

import (
	"bufio"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"sideflake.invalid/sideflake"
	"sideflake.invalid/sideflake/sideflaketest"
)

var (
	call    func([]string) (any, error)
	sidecar *sideflaketest.Sidecar
)

func main() {
	// A bubble needs a test. This one exits before its verdict is printed.
	testing.Main(regexp.MatchString, []testing.InternalTest{{Name: "Driver", F: func(t *testing.T) {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			report(answer(t, strings.Fields(lines.Text())))
		}
		os.Exit(0)
	}}}, nil, nil)
}

func answer(t *testing.T, words []string) (result any, err error) {
	switch {
	case words[0] == "open" && words[2] == "integer":
		call = open[int64](words)
	case words[0] == "open":
		call = open[string](words)
	case words[0] == "serve":
		if sidecar, err = sideflaketest.Start(words[1:]...); err == nil {
			result = sidecar.Socket
			os.Setenv("SIDEFLAKE_SOCKET", sidecar.Socket)
		}
	case words[0] == "stop":
		sidecar.Stop()
	case words[0] == "fake":
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(time.Until(time.Unix(int64(number(words[2])), 0)))
			set := time.Now()
			if result, err = answer(t, words[3:]); time.Since(set) != 0 {
				err = errors.New("the call moved the fake clock")
			}
			// A bubble ends only with its last goroutine.
			if words[3] == "serve" && sidecar != nil {
				sidecar.Stop()
			}
		})
	default:
		return call(words)
	}
	return result, err
}

func open[T sideflake.ID](words []string) func([]string) (any, error) {
	options := []sideflake.Option{sideflake.WithTimeout(millis(words[3]))}
	if words[4] == "0" {
		options = append(options, sideflake.Unbuffered())
	}
	generator, ctx := sideflake.New[T](words[1], options...), context.Background()
	return func(words []string) (any, error) {
		switch words[0] {
		case "batch":
			return generator.Batch(ctx, number(words[1]))
		case "hash":
			content, _ := hex.DecodeString(words[1])
			return generator.Hash(ctx, content)
		case "bound":
			return generator.Bound(ctx, time.UnixMilli(int64(number(words[1]))))
		case "decode":
			var id T
			fmt.Sscan(words[1], &id)
			c, err := generator.Decode(ctx, id)
			day, counter := unless(c.Day == "", c.Day), unless(c.Counter == "", c.Counter)
			unixMs, uuid := unless(c.Time.IsZero(), c.Time.UnixMilli()), unless(c.UUID == "", c.UUID)
			return []any{c.ID, unixMs, day, c.MachineID, c.Sequence, counter, c.Tail, uuid}, err
		case "race":
			return race(generator, number(words[1]), number(words[2]))
		case "cancel":
			ctx, cancel := context.WithCancel(ctx)
			time.AfterFunc(millis(words[1]), cancel)
			return generator.Next(ctx)
		case "hold":
			go generator.Next(ctx)
			return nil, nil
		case "close":
			return nil, generator.Close()
		}
		return generator.Next(ctx)
	}
}

func race[T sideflake.ID](generator *sideflake.Generator[T], callers, count int) (any, error) {
	ids, failures := make([][]T, callers), make([]error, callers)
	var group sync.WaitGroup
	for caller := range ids {
		group.Add(1)
		go func() {
			defer group.Done()
			ids[caller] = make([]T, count)
			for at := 0; at < count && failures[caller] == nil; at++ {
				ids[caller][at], failures[caller] = generator.Next(context.Background())
			}
		}()
	}
	group.Wait()
	return ids, errors.Join(failures...)
}

func report(result any, err error) {
	var refused *sideflake.RefusedError
	var unreachable *sideflake.UnreachableError
	kind, text := "other", fmt.Sprint(err)
	switch {
	case err == nil:
		json.NewEncoder(os.Stdout).Encode(result)
		return
	case errors.As(err, &refused):
		kind, text = "refused", refused.Code+" "+refused.Detail
	case errors.As(err, &unreachable):
		kind = "unreachable"
	case errors.Is(err, sideflake.ErrUnexpected):
		kind = "unexpected"
	case errors.Is(err, context.Canceled):
		kind = "cancelled"
	}
	fmt.Println("!", kind, sideflake.IsTemporary(err), strings.ReplaceAll(text, "\n", " "))
}

func unless(absent bool, value any) any {
	if absent {
		return nil
	}
	return value
}

func number(word string) int {
	value, _ := strconv.Atoi(word)
	return value
}

func millis(word string) time.Duration { return time.Duration(number(word)) * time.Millisecond }
