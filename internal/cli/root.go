// Package cli is the command line: flags, wiring and exit codes. The work is done elsewhere.
package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
)

// The headings of the top-level help.
const (
	groupDiagnose = "diagnose"
	groupNode     = "node"
	groupCluster  = "cluster"
)

// Help lists the commands in the order that one comes to need them.
func init() { cobra.EnableCommandSorting = false }

// Run runs the command line in args, whose first element is the program's name, and returns the exit code.
func Run(ctx context.Context, args []string, streams Streams) int {
	root := newRoot(args[0], streams)
	root.SetArgs(commandLine(args))
	err := root.ExecuteContext(ctx)
	var status exitStatus
	switch {
	case err == nil:
		return 0
	case errors.As(err, &status):
		return int(status)
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		streams.warn(errors.New("interrupted"))
		return int(exitInterrupted)
	default:
		streams.warn(err)
		return int(exitBadInput)
	}
}

func newRoot(program string, streams Streams) *cobra.Command {
	root := &cobra.Command{
		Use:   "surepull",
		Short: "Find out why a Kubernetes node cannot pull an image, and stop it from happening again",
		Example: `  # Why does this pod not start?
  kubectl describe pod web-0 | surepull explain

  # Will these images pull?
  helm template ./chart | surepull check -

  # Is this node safe?
  sudo surepull doctor

  # What does a finding mean?
  surepull causes sandbox-anonymous-pull`,
		Version:       buildVersion(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	if strings.HasPrefix(filepath.Base(program), "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl surepull"}
	}
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.Err)
	root.SetVersionTemplate(currentVersion().String() + "\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see '%s --help')", err, cmd.CommandPath())
	})
	root.AddGroup(
		&cobra.Group{ID: groupDiagnose, Title: "Find the cause:"},
		&cobra.Group{ID: groupNode, Title: "Protect a node:"},
		&cobra.Group{ID: groupCluster, Title: "Protect a cluster:"},
	)
	root.AddCommand(
		newExplainCommand(streams), newDoctorCommand(streams), newCausesCommand(streams),
		newKeepCommand(streams), newInstallCommand(streams), newUninstallCommand(streams), newGetCredentialsCommand(streams),
		newCheckCommand(streams), newAddonCommand(streams), newMirrorCommand(streams), newControllerCommand(streams),
		newVersionCommand(streams),
	)
	rejectUnknownShells(root)
	return root
}

// rejectUnknownShells makes cobra check the arguments of its own command, which it does only for one that can run.
func rejectUnknownShells(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		if cmd.Name() == "completion" {
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
	}
}
