package clock

import (
	"runtime"
	"syscall"
)

// WallMicros reads the wall clock, in microseconds since 1970. It has a file to itself, which tests replace.
func WallMicros() int64 {
	// This saves a reading of the monotonic clock. On other platforms it is a system call.
	if runtime.GOOS == "linux" && runtime.GOARCH == "amd64" {
		var now syscall.Timeval
		syscall.Gettimeofday(&now)
		return int64(now.Sec)*1e6 + int64(now.Usec)
	}
	seconds, nanos, _ := bothClocks()
	return seconds*1e6 + int64(nanos/1e3)
}
