package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/surepull/surepull/internal/cluster"
	"github.com/surepull/surepull/internal/workload"
)

// inputFlags say where a command finds its images: in FILE, DIR, IMAGE and - arguments, or in a cluster.
type inputFlags struct {
	kube       kubeFlags
	cluster    bool
	allowEmpty bool
	// namesOnly spares a command that will not pull as the workloads do from reading nodes and secrets.
	namesOnly bool
	// platformsGiven spares it from reading nodes, which an account confined to a namespace may not.
	platformsGiven bool
	// alwaysLive adds the cluster's workloads to the arguments. Otherwise arguments take their place,
	// and the cluster supplies only nodes and secrets.
	alwaysLive bool
}

// inputs are what gather found.
type inputs struct {
	workload.Inventory
	// Fleet and Client are nil without --cluster. Fleet is also empty if the nodes could not be read.
	Fleet  workload.Fleet
	Client *cluster.Client
	// Gaps are the parts of the cluster that could not be read, and so were not checked.
	Gaps []error
}

func (in *inputFlags) register(cmd *cobra.Command) {
	clusterFlag(cmd, &in.cluster, "read the cluster that kubectl would use")
	cmd.Flags().BoolVar(&in.allowEmpty, "allow-empty", false, "accept input that names no image")
	in.kube.register(cmd)
	in.kube.registerNamespace(cmd)
}

// gather reads the inputs, and reports on standard error the parts that it could not.
func (in *inputFlags) gather(ctx context.Context, streams Streams, args []string) (*inputs, error) {
	if err := in.kube.requireCluster(in.cluster); err != nil {
		return nil, err
	}
	if len(args) == 0 && !in.cluster {
		if streams.inIsTerminal() {
			return nil, errors.New("nothing to read: name files, directories or images, pipe in manifests, or give --cluster")
		}
		args = []string{"-"}
	}
	got := &inputs{}
	for _, arg := range args {
		if err := in.readArgument(&got.Inventory, streams, arg); err != nil {
			return nil, err
		}
	}
	if len(got.Uses) > 0 && !in.allowEmpty {
		blameBlank(&got.Inventory, args)
	}
	if in.cluster {
		if err := in.readCluster(ctx, got, len(args) == 0 || in.alwaysLive); err != nil {
			return nil, err
		}
	} else {
		got.DefaultNamespace(in.kube.namespace)
	}
	for _, note := range got.Notes {
		streams.warn(errors.New(note))
	}
	for _, problem := range slices.Concat(got.Problems, got.Gaps) {
		streams.warn(problem)
	}
	if len(got.Uses) == 0 && len(got.Problems) == 0 && !in.allowEmpty {
		return nil, errors.New("no image found in the input; if that is expected, give --allow-empty")
	}
	return got, nil
}

// blameBlank keeps the images in other inputs from hiding that the command behind a pipe printed nothing.
// An empty file may be meant, so it is only remarked on, and one in a directory not even that.
func blameBlank(inv *workload.Inventory, args []string) {
	for _, source := range inv.Blank {
		info, err := os.Stat(source)
		switch named := slices.Contains(args, source); {
		case source == stdinName && !named, named && err == nil && !info.Mode().IsRegular():
			inv.Problems = append(inv.Problems, &workload.InputError{Source: source, Err: errBlankPipe})
		case named:
			inv.Notes = append(inv.Notes, source+" is empty")
		}
	}
}

const stdinName = "stdin"

var errBlankPipe = errors.New("empty, as when the command that feeds it fails; if that is expected, give --allow-empty")

func (in *inputFlags) readArgument(inv *workload.Inventory, streams Streams, arg string) error {
	_, err := os.Lstat(arg)
	exists, isImage := err == nil, strings.ContainsAny(arg, ":@")
	switch {
	case arg == "-":
		inv.Read(stdinName, streams.In)
	case exists:
		inv.ReadPath(arg)
	case in.cluster && (in.kube.namesContext(arg) || !isImage && !looksLikePath(arg)):
		return strayWordError(arg)
	case isImage:
		inv.AddReference(arg, "argument", 0)
	case looksLikePath(arg) || !errors.Is(err, os.ErrNotExist):
		inv.ReadPath(arg)
	default:
		inv.Problems = append(inv.Problems, fmt.Errorf("%s: no such file or directory; if it is an image, give its tag, as in %[1]s:latest", arg))
	}
	return nil
}

func looksLikePath(arg string) bool {
	return strings.HasPrefix(arg, ".") || filepath.IsAbs(arg) || strings.HasSuffix(arg, "/") ||
		slices.Contains([]string{".yaml", ".yml", ".json", ".txt"}, filepath.Ext(arg))
}

func (in *inputFlags) readCluster(ctx context.Context, got *inputs, live bool) error {
	config, namespace, err := in.kube.restConfig()
	if err != nil {
		return err
	}
	got.DefaultNamespace(namespace)
	if in.kube.allNamespaces {
		namespace = ""
	}
	if got.Client, err = cluster.New(config, namespace); err != nil {
		return err
	}
	if live {
		uses, gaps, err := got.Client.Uses(ctx)
		if err != nil {
			return err
		}
		got.Uses, got.Gaps = append(got.Uses, uses...), gaps
		if namespace != "" && in.kube.namespace == "" {
			got.Notes = append(got.Notes, fmt.Sprintf("reading namespace %s only; -A reads them all", namespace))
		}
	}
	if in.namesOnly {
		return nil
	}
	if !in.platformsGiven {
		got.Fleet, err = got.Client.Fleet(ctx)
		if err := got.noteGap(err); err != nil {
			return err
		}
	}
	if err := got.noteGap(got.Client.AddServiceAccounts(ctx, &got.Inventory)); err != nil {
		return err
	}
	got.Client.AddSecrets(ctx, &got.Inventory)
	return ctx.Err()
}

// noteGap lets a command go on without what it is not allowed to read, and returns any other error.
func (got *inputs) noteGap(err error) error {
	if !cluster.IsRefusal(err) {
		return err
	}
	got.Gaps = append(got.Gaps, err)
	return nil
}
