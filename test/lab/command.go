package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Command prepares a command with the lab's environment, which holds no AWS
// credentials. Append to its Env, set its Stdin, and pass it to Exec or Start.
func (l *Lab) Command(name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), name, args...) // It ends with the lab at the latest.
	cmd.Env = slices.Clone(baseEnv)
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// WithEnv adds to a command's environment, for instance a role's Keys.
func WithEnv(cmd *exec.Cmd, env ...string) *exec.Cmd {
	cmd.Env = append(cmd.Env, env...)
	return cmd
}

// AsUser makes a command run with that user and group id instead of root's.
func AsUser(cmd *exec.Cmd, id uint32) *exec.Cmd {
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: id, Gid: id}}
	return WithEnv(cmd, "HOME=/tmp")
}

// A Result is what a command did.
type Result struct {
	Command        string
	Stdout, Stderr string
	Code           int
	Took           time.Duration
}

// Exec runs a command to its end. Any exit code is a result, not a failure.
func (l *Lab) Exec(tb testing.TB, cmd *exec.Cmd) Result {
	tb.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	start := time.Now()
	check(tb, cmd.Start())
	overdue := time.AfterFunc(Patience, func() { _ = cmd.Process.Kill() })
	err := cmd.Wait()
	result := Result{cmd.String(), stdout.String(), stderr.String(), cmd.ProcessState.ExitCode(), time.Since(start)}
	if !overdue.Stop() {
		tb.Fatalf("killed after %s: %s", Patience, result)
	}
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		check(tb, err)
	}
	return result
}

// Surepull runs the binary under test as root.
func (l *Lab) Surepull(tb testing.TB, args ...string) Result {
	tb.Helper()
	return l.Exec(tb, l.Command(SurepullPath, args...))
}

// Must runs a command that has to succeed, and returns its standard output.
func (l *Lab) Must(tb testing.TB, name string, args ...string) string {
	tb.Helper()
	return l.Exec(tb, l.Command(name, args...)).MustSucceed(tb).Stdout
}

// MustSucceed fails the test unless the exit code is 0.
func (r Result) MustSucceed(tb testing.TB) Result {
	tb.Helper()
	return r.MustExit(tb, 0)
}

// MustExit fails the test unless the exit code is the one given.
func (r Result) MustExit(tb testing.TB, code int) Result {
	tb.Helper()
	if r.Code != code {
		tb.Fatalf("want exit code %d from %s", code, r)
	}
	return r
}

// Decode reads the standard output as JSON.
func (r Result) Decode(tb testing.TB, into any) {
	tb.Helper()
	if err := json.Unmarshal([]byte(r.Stdout), into); err != nil {
		tb.Fatalf("%v in the output of %s", err, r)
	}
}

func (r Result) String() string {
	return fmt.Sprintf("%s\nexit code %d\nstdout:\n%s\nstderr:\n%s", r.Command, r.Code, r.Stdout, r.Stderr)
}
