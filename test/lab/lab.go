package lab

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/surepull/surepull/test/lab/fakeecr"
)

// A Lab is the machine that a test finds itself on inside [Run].
type Lab struct {
	ECR *fakeecr.Server

	tb  testing.TB // Run's, which outlives its subtests.
	dns *resolver
}

// Run calls test inside a new lab. Where a lab cannot run it skips and says why,
// or fails if SUREPULL_LAB=required.
func Run(tb testing.TB, test func(l *Lab)) {
	tb.Helper()
	Show(tb, nil, test)
}

// Show is Run for a test with an audience: what it writes to standard error
// appears on the screen as it happens.
func Show(tb testing.TB, screen io.Writer, test func(l *Lab)) {
	tb.Helper()
	if !Inside() {
		rerunInside(tb, screen)
		return
	}
	go exitWithParent()
	check(tb, enter(os.Getenv(dirVariable)))
	l := &Lab{tb: tb, ECR: fakeecr.New(tb)}
	l.furnish()
	l.connect()
	tb.Cleanup(l.showLogsOnFailure)
	if b, ok := tb.(*testing.B); ok {
		b.ResetTimer()
		defer b.StopTimer()
	}
	test(l)
}

// Inside reports whether this is the run of the test that has a lab.
func Inside() bool { return os.Getenv(dirVariable) != "" }

// Patience is how long the lab waits for anything. It is generous because only
// a failing test uses it up.
const Patience = 3 * time.Minute

// Eventually polls until the condition holds, and fails the test if it never does.
func Eventually(tb testing.TB, what string, condition func() bool) {
	tb.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 5 * time.Millisecond; !condition(); pause = min(2*pause, 200*time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("waited %s for %s", Patience, what)
		}
		time.Sleep(pause)
	}
}

// WriteFile replaces a file at a stroke, and makes its directory if need be.
// Content that starts with #! is executable.
func (l *Lab) WriteFile(tb testing.TB, path, content string) {
	tb.Helper()
	mode := os.FileMode(0o644)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
	}
	check(tb, writeFile(path, strings.NewReader(content), mode))
}

// ReadFile returns a file's content.
func (l *Lab) ReadFile(tb testing.TB, path string) string {
	tb.Helper()
	content, err := os.ReadFile(path)
	check(tb, err)
	return string(content)
}

// Install copies a program, so that root owns it as it would on a node.
func (l *Lab) Install(tb testing.TB, from, to string) {
	tb.Helper()
	check(tb, copyFile(from, to, 0o755))
}

func copyFile(from, to string, mode os.FileMode) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	return writeFile(to, source, mode)
}

func writeFile(path string, content io.Reader, mode os.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	// A process forked while the file is open would hold it open, and a program
	// that is open for writing cannot be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	file, err := os.CreateTemp(filepath.Dir(path), ".") // The kubelet ignores names with a dot.
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err := errors.Join(err, file.Chmod(mode), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func check(tb testing.TB, err error) {
	if err != nil {
		tb.Helper()
		tb.Fatalf("lab: %v", err)
	}
}
