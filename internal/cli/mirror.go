package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/surepull/surepull/internal/aws"
	"github.com/surepull/surepull/internal/caller"
	"github.com/surepull/surepull/internal/check"
	"github.com/surepull/surepull/internal/finding"
	"github.com/surepull/surepull/internal/imageref"
	"github.com/surepull/surepull/internal/mirror"
	"github.com/surepull/surepull/internal/report"
	"github.com/surepull/surepull/internal/scrub"
)

const formatKustomize format = "kustomize"

type mirrorFlags struct {
	inputs   inputFlags
	registry registryFlags
	output   format
	failOn   finding.Severity

	mirror          mirror.Mirror
	to              string
	layout          mirror.Layout
	sandbox, ignore []string
}

func newMirrorCommand(streams Streams) *cobra.Command {
	f := mirrorFlags{inputs: inputFlags{namesOnly: true, alwaysLive: true}}
	cmd := &cobra.Command{
		Use:     "mirror --to REGISTRY[/PREFIX] [FILE|DIR|IMAGE|-]...",
		GroupID: groupCluster,
		Short:   "Copy every image that a cluster needs into your registry",
		Long: `Find images as check does, and copy them with every platform and with
digests unchanged. It creates missing ECR repositories, skips what is there,
reads each copy back, and moves a tag only with --overwrite. If it is stopped,
no tag points at missing content, and the next run goes on from there.

--layout names the copy of quay.io/cilium/cilium:v1:
  path           TO/cilium/cilium:v1
  host           TO/quay.io/cilium/cilium:v1
  kops-proxy     TO/cilium/cilium:v1, by the rule of kOps's containerProxy
  kops-registry  TO/quay.io-cilium-cilium:v1, by that of containerRegistry

It logs in with your AWS credentials at ECR, and else with Docker's.

Exit codes: 0 every image is there, 1 one is not, 2 bad input and nothing was
copied, 3 a template or part of the cluster could not be looked at.`,
		Example: `  # Everything that a cluster runs, and the image that no manifest names
  surepull mirror --to 111122223333.dkr.ecr.eu-west-2.amazonaws.com/mirror \
    --cluster -A --sandbox-image registry.k8s.io/pause:3.10

  # A kOps cluster's assets
  kops get assets -o yaml | surepull mirror --to registry.example.com/k8s --layout kops-proxy -

  # What would be copied, as a kustomization's images field
  surepull mirror --to registry.example.com deploy/ --dry-run -o kustomize`,
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd.Context(), streams, args) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.to, "to", "", "the `REGISTRY[/PREFIX]` to copy into")
	choiceFlag(cmd, &f.layout, "layout", "", "how copies are named", mirror.Layouts)
	flags.StringArrayVar(&f.sandbox, "sandbox-image", nil, "also copy the nodes' sandbox (pause) `IMAGE`, or none (repeatable)")
	flags.StringArrayVar(&f.ignore, "ignore", nil, "skip the images that match this `GLOB` (repeatable)")
	flags.BoolVar(&f.mirror.DryRun, "dry-run", false, "look at both sides and print the mapping, but change nothing")
	flags.BoolVar(&f.mirror.Overwrite, "overwrite", false, "move a tag that holds a different image")
	flags.BoolVar(&f.mirror.ImmutableTags, "immutable-tags", false, "create ECR repositories with immutable tags")
	f.inputs.register(cmd)
	f.registry.add(cmd)
	flags.Lookup("timeout").Usage = "how long a request may make no progress"
	outputFlag(cmd, &f.output, formatKustomize)
	failOnFlag(cmd, &f.failOn)
	return cmd
}

func (f *mirrorFlags) run(ctx context.Context, streams Streams, args []string) error {
	to, images, err := f.parse()
	if err != nil {
		return err
	}
	got, err := f.gather(ctx, streams, args, len(images.Sandbox) > 0)
	if err != nil {
		return err
	}
	if len(got.Problems) > 0 {
		return errors.New("nothing was copied, because part of the input could not be read")
	}
	images.Uses = got.Uses
	plan, err := mirror.NewPlan(images, to)
	if err != nil {
		return err
	}
	bar := streams.progress("Copying", "images")
	f.mirror.Progress = bar.set
	result, err := f.mirror.Run(ctx, plan)
	bar.stop()
	if err != nil {
		return err
	}
	for _, gap := range got.Gaps {
		result.Gaps = append(result.Gaps, scrub.Text(gap.Error()))
	}
	if err := f.write(streams, result); err != nil {
		return err
	}
	return outcome{failed: result.Fails(f.failOn), unchecked: result.Incomplete()}.exit()
}

// gather lets the sandbox image be the only input, unless something is piped in.
func (f *mirrorFlags) gather(ctx context.Context, streams Streams, args []string, hasSandbox bool) (*inputs, error) {
	if hasSandbox && len(args) == 0 && !f.inputs.cluster && streams.inIsDevice() {
		return &inputs{}, f.inputs.kube.requireCluster(false)
	}
	return f.inputs.gather(ctx, streams, args)
}

// inIsDevice reports whether standard input is a terminal or /dev/null.
func (s Streams) inIsDevice() bool {
	file, ok := s.In.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

// parse refuses bad flags before any input is read.
func (f *mirrorFlags) parse() (to mirror.Destination, images mirror.Inputs, err error) {
	if f.to == "" {
		return to, images, errors.New("say where to copy to, with --to REGISTRY[/PREFIX]")
	}
	if to, err = mirror.ParseDestination(f.to, f.layout); err != nil {
		return to, images, fmt.Errorf("--to: %w", err)
	}
	images.Ignore = check.NewGlobs(f.ignore...).Match
	for _, written := range f.sandbox {
		if written == "none" {
			images.NoSandbox = true
			continue
		}
		image, err := imageref.Parse(written)
		if err != nil {
			return to, images, fmt.Errorf("--sandbox-image: %w", err)
		}
		images.Sandbox = append(images.Sandbox, image)
	}
	cloud := aws.New(aws.Options{})
	f.mirror.Logins, f.mirror.Repositories = caller.New(cloud), cloud
	f.mirror.Registry, err = f.registry.options()
	return to, images, err
}

func (f *mirrorFlags) write(streams Streams, result mirror.Report) error {
	switch f.output {
	case formatJSON:
		return report.JSON(streams.Out, result)
	case formatKustomize:
		return errors.Join(result.Kustomize(streams.Out), result.PrintFindings(Streams{Out: streams.Err}.printer()))
	default:
		return result.Print(streams.printer())
	}
}
