package clock

import (
	"os"
	"strconv"
	"strings"
	"time"
)

// WallMicros replaces the client's own. It adds the offset that harness/clock.py has written.
func WallMicros() int64 {
	text, err := os.ReadFile(os.Getenv("FAKETIME_TIMESTAMP_FILE"))
	if err != nil {
		panic(err)
	}
	seconds, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64)
	if err != nil {
		panic(err)
	}
	return time.Now().UnixMicro() + int64(seconds*1e6)
}
