package cli

import (
	"strconv"

	"github.com/surepull/surepull/internal/finding"
)

// An exitStatus ends a command that has already said all it has to say.
// Any other error is printed, and exits as exitBadInput.
type exitStatus int

const (
	exitFailed      exitStatus = 1 // a finding, or a job that could not be done
	exitBadInput    exitStatus = 2
	exitUnchecked   exitStatus = 3
	exitInterrupted exitStatus = 130
)

func (s exitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

// An outcome is what a judging command's exit code depends on.
type outcome struct {
	badInput  bool
	failed    bool
	unchecked bool
}

// exit applies the order of precedence that all commands share.
func (o outcome) exit() error {
	switch {
	case o.badInput:
		return exitBadInput
	case o.failed:
		return exitFailed
	case o.unchecked:
		return exitUnchecked
	default:
		return nil
	}
}

// fail prints err and exits with 1: the command line was good, and the job failed.
func (s Streams) fail(err error) error {
	s.warn(err)
	return exitFailed
}

// failOnValues are the thresholds that --fail-on accepts.
var failOnValues = []finding.Severity{finding.Error, finding.Warning}
