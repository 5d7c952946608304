package lab

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// A Process is a command that runs in the background.
type Process struct {
	Cmd *exec.Cmd
	// LogPath receives its standard output and error, after those of earlier processes of its name.
	LogPath string

	logStart int64
	exited   chan struct{}
}

// Start runs a command in the background until the test ends. Its output goes
// to /var/log/NAME.log, the end of which is shown if the test fails.
func (l *Lab) Start(tb testing.TB, name string, cmd *exec.Cmd) *Process {
	tb.Helper()
	p := l.start(tb, name, cmd)
	tb.Cleanup(p.Kill)
	return p
}

// start is Start for a process that lasts as long as the lab.
func (l *Lab) start(tb testing.TB, name string, cmd *exec.Cmd) *Process {
	tb.Helper()
	p := &Process{Cmd: cmd, LogPath: filepath.Join(logDir, name+".log"), exited: make(chan struct{})}
	log, err := os.OpenFile(p.LogPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	check(tb, err)
	defer func() { _ = log.Close() }()
	p.logStart, err = log.Seek(0, io.SeekEnd)
	check(tb, err)
	cmd.Stdout, cmd.Stderr = log, log
	check(tb, cmd.Start())
	go func() {
		_ = cmd.Wait() // Wait reports the exit code.
		close(p.exited)
	}()
	return p
}

// PID is the process's id.
func (p *Process) PID() int { return p.Cmd.Process.Pid }

// Running reports whether the process has yet to exit.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Signal sends a signal, unless the process has exited.
func (p *Process) Signal(signal syscall.Signal) { _ = p.Cmd.Process.Signal(signal) }

// Wait returns the exit code once there is one. It is -1 after a fatal signal.
func (p *Process) Wait(tb testing.TB) int {
	tb.Helper()
	Eventually(tb, p.Cmd.Path+" to exit", func() bool { return !p.Running() })
	return p.Cmd.ProcessState.ExitCode()
}

// Stop sends SIGTERM and returns the exit code.
func (p *Process) Stop(tb testing.TB) int {
	tb.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait(tb)
}

// Kill sends SIGKILL and waits for the end.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Log is what this process has written so far.
func (p *Process) Log() string {
	log, _ := os.ReadFile(p.LogPath) // A log that cannot be read has nothing in it that a test waits for.
	return string(log[min(p.logStart, int64(len(log))):])
}

// WaitLog returns the first line of the log that holds all the texts, once there is one.
func (p *Process) WaitLog(tb testing.TB, texts ...string) (found string) {
	tb.Helper()
	p.await(tb, fmt.Sprintf("%q in %s", texts, p.LogPath), func() bool {
		for line := range strings.Lines(p.Log()) {
			if !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(line, text) }) {
				found = strings.TrimSuffix(line, "\n")
				return true
			}
		}
		return false
	})
	return found
}

// await is Eventually for a condition that only this process can bring about.
func (p *Process) await(tb testing.TB, what string, condition func() bool) {
	tb.Helper()
	Eventually(tb, what, func() bool {
		running, met := p.Running(), condition()
		if !running && !met {
			tb.Fatalf("while waiting for %s, %s ended with %s", what, p.Cmd.Path, p.Cmd.ProcessState)
		}
		return met
	})
}

func (l *Lab) showLogsOnFailure() {
	if !l.tb.Failed() {
		return
	}
	paths, _ := filepath.Glob(logDir + "/*.log") // The pattern is valid.
	for _, path := range paths {
		var tail strings.Builder
		lines := strings.Split(strings.TrimSpace(l.ReadFile(l.tb, path)), "\n")
		for _, line := range lines[max(0, len(lines)-12):] {
			fmt.Fprintf(&tail, "\n%.600s", line)
		}
		l.tb.Logf("the end of %s:%s", path, tail.String())
	}
}
