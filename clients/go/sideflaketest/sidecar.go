// Package sideflaketest runs a real sidecar for an app's unit tests.
package sideflaketest

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"sideflake.invalid/sideflake/internal/clock"
)

const startTimeout = 30 * time.Second

// A Sidecar serves a new pool from a temporary folder.
type Sidecar struct {
	// Socket is for sideflake.WithSocket, or for SIDEFLAKE_SOCKET.
	Socket  string
	process *os.Process
	ended   chan struct{}
}

// Start runs "sideflake serve FLAGS" and waits until it is ready. The program is SIDEFLAKE_BIN, or else on PATH.
func Start(flags ...string) (*Sidecar, error) {
	program := os.Getenv("SIDEFLAKE_BIN")
	if program == "" {
		program = "sideflake"
	}
	folder, err := os.MkdirTemp("", "sideflake-")
	if err != nil {
		return nil, err
	}
	s := &Sidecar{Socket: filepath.Join(folder, "socket"), ended: make(chan struct{})}
	command := func(words ...string) *exec.Cmd {
		c := exec.Command(program, words...)
		// Nothing is inherited, so that no setting leads it to a real pool.
		c.Env = []string{
			"SIDEFLAKE_STORE=" + filepath.Join(folder, "store"),
			"SIDEFLAKE_SOCKET=" + s.Socket,
			"SIDEFLAKE_METRICS_ADDR=127.0.0.1:0",
		}
		return c
	}

	var log bytes.Buffer
	serve := command(append([]string{"serve"}, flags...)...)
	serve.Stderr = &log
	if err := serve.Start(); err != nil {
		os.RemoveAll(folder)
		return nil, fmt.Errorf("the sidecar did not start: %w", err)
	}
	s.process = serve.Process
	go func() {
		serve.Wait()
		close(s.ended)
	}()

	for began := clock.Now(); command("ready").Run() != nil; clock.Sleep(context.Background(), 10*time.Millisecond) {
		if s.process.Signal(syscall.Signal(0)) != nil || clock.Now().Sub(began) > startTimeout {
			s.Stop()
			return nil, fmt.Errorf("the sidecar did not start:\n%s", &log)
		}
	}
	return s, nil
}

// Stop ends the sidecar and removes its folder.
func (s *Sidecar) Stop() {
	s.process.Kill()
	<-s.ended
	os.RemoveAll(filepath.Dir(s.Socket))
}
