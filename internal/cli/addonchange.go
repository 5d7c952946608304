package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/surepull/surepull/internal/addon"
	"github.com/surepull/surepull/internal/scrub"
)

func newAddonUpgradeCommand(streams Streams) *cobra.Command {
	var f addonChangeFlags
	var request addon.Request
	cmd := &cobra.Command{
		Use:   "upgrade kube-proxy|coredns",
		Short: "Move to an image that is known to pull, watch the rollout, and roll back if it fails",
		Long: `Upgrade kube-proxy or CoreDNS, in the registry or mirror that the cluster already uses.

Before anything is written, the new image and the old must pull on every platform that the add-on
can land on. Removed kube-proxy flags, the Corefile and CoreDNS's role change with the image.
The plan is shown as a diff, and the previous state is saved in the cluster. A failed pull, a crash
loop or a timeout is explained and rolled back. After an interruption, run it again to finish.

What EKS, Helm, Argo CD or Flux manages is left alone, and the change to make there is printed.
CNI upgrades are out of scope.`,
		Example: `  surepull addon upgrade kube-proxy --dry-run
  surepull addon upgrade coredns --version v1.13.2-eksbuild.1 --yes`,
		Args: oneAddon,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if cmd.Flags().Changed("version") {
				if request.Tag, err = addon.ParseTag(request.Tag); err != nil {
					return fmt.Errorf("--version: %w", err)
				}
			}
			return f.run(cmd.Context(), streams, args[0], func(c *addon.Cluster, a addon.Addon) *addon.Plan {
				request.Addon = a
				return c.PlanUpgrade(cmd.Context(), request)
			}, addon.Upgrade)
		},
	}
	f.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&request.Tag, "version", "", "the image `TAG` to move to (default: the recommended one)")
	flags.BoolVar(&request.SelfManaged, "self-managed", false, "go on although EKS could not be asked whether it manages the add-on")
	flags.BoolVar(&request.WithoutRollback, "without-rollback", false, "go on although the old image no longer pulls")
	flags.BoolVar(&request.KeepCorefile, "keep-corefile", false, "do not migrate the Corefile")
	flags.DurationVar(&f.settle, "settle", 10*time.Second, "how long the new pods must all stay up")
	return cmd
}

func newAddonRollbackCommand(streams Streams) *cobra.Command {
	var f addonChangeFlags
	cmd := &cobra.Command{
		Use:   "rollback kube-proxy|coredns",
		Short: "Undo the last upgrade, finished or not",
		Long: `Undo the last upgrade, from the state that it saved in the cluster, and watch the rollout.
Only values that are still as the upgrade set them are undone; it exits 1 if others had to be left.`,
		Example: `  surepull addon rollback kube-proxy --dry-run
  surepull addon rollback coredns --yes`,
		Args: oneAddon,
		RunE: func(cmd *cobra.Command, args []string) error {
			return f.run(cmd.Context(), streams, args[0], func(c *addon.Cluster, a addon.Addon) *addon.Plan {
				return c.PlanRollback(cmd.Context(), a)
			}, addon.Rollback)
		},
	}
	f.register(cmd)
	return cmd
}

// addonChangeFlags are what upgrade and rollback share.
type addonChangeFlags struct {
	addonClusterFlags
	yes, dryRun     bool
	timeout, settle time.Duration
}

func (f *addonChangeFlags) register(cmd *cobra.Command) {
	f.addonClusterFlags.register(cmd, addon.KubeProxy, addon.CoreDNS)
	f.kube.register(cmd)
	flags := cmd.Flags()
	flags.BoolVarP(&f.yes, "yes", "y", false, "do not ask before changing the cluster")
	flags.BoolVar(&f.dryRun, "dry-run", false, "check and show the plan, and change nothing")
	flags.DurationVar(&f.timeout, "timeout", 3*time.Minute, "how long the rollout may go without progress")
}

func (f *addonChangeFlags) run(ctx context.Context, streams Streams, name string,
	makePlan func(*addon.Cluster, addon.Addon) *addon.Plan, wanted addon.Action,
) error {
	a, err := addon.Find(name)
	if err != nil {
		return err
	}
	if err := a.Upgradable(); err != nil {
		return err
	}
	if f.timeout <= 0 || f.settle < 0 {
		return errors.New("--timeout must be more than zero, and --settle no less")
	}
	cluster, err := f.connect(f.kube.context)
	if err != nil {
		return err
	}
	plan := makePlan(cluster, a)
	if err := ctx.Err(); err != nil {
		return err
	}
	if f.output == formatText {
		plan.WriteProposal(streams.printer())
	}
	if plan.Outcome == addon.Planned && !f.dryRun {
		if err := f.carryOut(ctx, streams, cluster, plan); err != nil {
			return err
		}
	}
	if err := showAddon(streams, f.output, plan, plan.WriteOutcome); err != nil {
		return err
	}
	if ctx.Err() != nil && plan.Reason != "" {
		return exitInterrupted
	}
	// An upgrade that had to finish a rollback instead has not done what it was asked.
	missed := plan.Reason != "" || plan.Action != wanted
	return outcome{failed: missed && plan.Outcome != addon.Unchecked, unchecked: plan.Outcome == addon.Unchecked}.exit()
}

func (f *addonChangeFlags) carryOut(ctx context.Context, streams Streams, cluster *addon.Cluster, plan *addon.Plan) error {
	if !f.yes {
		if f.output != formatText || streams.inIsTerminal() && streams.errIsTerminal() && !writesToTerminal(streams.Out) {
			plan.WriteProposal(Streams{Out: streams.Err}.printer()) // nobody is asked about a plan that they cannot see
		}
		agreed, err := streams.askToApply(ctx)
		if err != nil {
			return err
		}
		if !agreed {
			plan.Decline()
			return nil
		}
	}
	cluster.Run(ctx, plan, addon.RunOptions{Timeout: f.timeout, Settle: f.settle, Say: func(news string) {
		fmt.Fprintln(streams.Err, time.Now().Format(time.TimeOnly), "", scrub.Text(news))
	}})
	fmt.Fprintln(streams.Err)
	return nil
}

func writesToTerminal(w io.Writer) bool { return Streams{Err: w}.errIsTerminal() }

// askToApply reads yes or no from standard input.
func (s Streams) askToApply(ctx context.Context) (bool, error) {
	const longestAnswer = 1024
	fmt.Fprint(s.Err, "Make these changes? [y/N] ")
	answers := make(chan string, 1)
	go func() { // a read cannot be interrupted
		line, _ := bufio.NewReader(io.LimitReader(s.In, longestAnswer)).ReadString('\n')
		answers <- line
	}()
	select {
	case <-ctx.Done():
		fmt.Fprintln(s.Err)
		return false, ctx.Err()
	case answer := <-answers:
		if answer == "" || !s.inIsTerminal() {
			fmt.Fprintln(s.Err)
		}
		if answer == "" {
			return false, errors.New("no answer came, so nothing was changed: add --yes to go ahead without one")
		}
		answer = strings.ToLower(strings.TrimSpace(answer))
		return answer == "y" || answer == "yes", nil
	}
}
