package addon

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/kballard/go-shellquote"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/version"

	"github.com/surepull/surepull/internal/cluster"
	"github.com/surepull/surepull/internal/imageref"
	"github.com/surepull/surepull/internal/registry"
	"github.com/surepull/surepull/internal/workload"
)

// A Cluster is one whose add-ons are looked at or changed.
type Cluster struct {
	*cluster.Client
	Identity
	Resolver *Resolver
	// Flags are the --kubeconfig and --context with which the user chose it, each followed by its value.
	Flags []string
}

// command returns a command to suggest. Without the flags it could change another cluster.
func (c *Cluster) command(words ...string) string {
	return shellquote.Join(slices.Concat(words, c.Flags)...)
}

func (c *Cluster) commandTo(action Action, a Addon) string {
	return c.command("surepull", "addon", string(action), a.Name)
}

// surroundings are what an add-on's image has to suit.
type surroundings struct {
	gitVersion string
	server     Version
	nodes      []corev1.Node
	fleet      workload.Fleet
}

func (c *Cluster) survey(ctx context.Context) (surroundings, error) {
	var s surroundings
	var err error
	if s.gitVersion, err = c.serverVersion(ctx); err != nil {
		return s, fmt.Errorf("asking the cluster for its version: %w", err)
	}
	var ok bool
	if s.server, ok = ParseVersion(s.gitVersion); !ok {
		return s, fmt.Errorf("the cluster's version, %q, cannot be read", s.gitVersion)
	}
	if s.nodes, err = c.Nodes(ctx); err != nil {
		return s, err
	}
	s.fleet, err = c.Fleet(ctx)
	return s, err
}

func (c *Cluster) serverVersion(ctx context.Context) (string, error) {
	body, err := c.Kube.Discovery().RESTClient().Get().AbsPath("/version").Do(ctx).Raw()
	if err != nil {
		return "", err
	}
	var info version.Info
	err = json.Unmarshal(body, &info)
	return info.GitVersion, err
}

// A podSet is a DaemonSet or a Deployment.
type podSet struct {
	object   apiObject
	template *corev1.PodTemplateSpec
	selector *metav1.LabelSelector
	// frozen says why a change to the template would replace no pod, if it would not.
	frozen string
	tally
}

// A tally is how far a rollout has come.
type tally struct {
	// seen is false until the controller has noticed the latest change, and the numbers mean nothing.
	seen                                bool
	wanted, present, updated, available int32
}

func (t tally) complete() bool {
	return t.seen && t.updated >= t.wanted && t.present <= t.updated && t.available >= t.wanted
}

func (t tally) String() string {
	return fmt.Sprintf("%d of %d pods updated, %d ready", t.updated, t.wanted, t.available)
}

func podSetOf(object runtime.Object) podSet {
	switch o := object.(type) {
	case *appsv1.DaemonSet:
		s := o.Status
		set := podSet{object: o, template: &o.Spec.Template, selector: o.Spec.Selector, tally: tally{
			s.ObservedGeneration >= o.Generation, s.DesiredNumberScheduled, s.CurrentNumberScheduled, s.UpdatedNumberScheduled, s.NumberAvailable,
		}}
		if o.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
			set.frozen = "its update strategy is OnDelete"
		}
		return set
	case *appsv1.Deployment:
		s := o.Status
		set := podSet{object: o, template: &o.Spec.Template, selector: o.Spec.Selector, tally: tally{
			s.ObservedGeneration >= o.Generation, *cmp.Or(o.Spec.Replicas, new(int32(1))), s.Replicas, s.UpdatedReplicas, s.AvailableReplicas,
		}}
		if o.Spec.Paused {
			set.frozen = "it is paused"
		}
		return set
	default:
		return podSet{template: &corev1.PodTemplateSpec{}}
	}
}

// containerIn returns the add-on's own container, or nil. If there is only one, its name does not matter.
func (a Addon) containerIn(spec *corev1.PodSpec) *corev1.Container {
	if len(spec.Containers) == 1 {
		return &spec.Containers[0]
	}
	return containerNamed(spec, a.container)
}

// containerNamed returns a container or init container, or nil.
func containerNamed(spec *corev1.PodSpec, name string) *corev1.Container {
	for _, containers := range [][]corev1.Container{spec.Containers, spec.InitContainers} {
		if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == name }); i >= 0 {
			return &containers[i]
		}
	}
	return nil
}

var errNotInstalled = errors.New("not installed")

func (c *Cluster) podSet(ctx context.Context, a Addon) (podSet, error) {
	object, err := c.resource(a.workload).get(ctx)
	if apierrors.IsNotFound(err) {
		return podSet{}, fmt.Errorf("%s is %w: %w", a.Name, errNotInstalled, refuse("%s has no %s", Namespace, a.workload))
	}
	if err != nil {
		return podSet{}, fmt.Errorf("reading %s: %w", a.workload, err)
	}
	return podSetOf(object), nil
}

// podsOf returns the set's pods, less those that are going or gone.
func (c *Cluster) podsOf(ctx context.Context, set podSet) ([]corev1.Pod, error) {
	// Version 0 is served from the API server's cache, which matters when it is asked for every second.
	list, err := c.Kube.CoreV1().Pods(Namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(set.selector), ResourceVersion: "0"})
	if err != nil {
		return nil, fmt.Errorf("listing pods: %w", err)
	}
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool {
		return pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
	}), nil
}

// An installation is an add-on as a cluster has it.
type installation struct {
	addon     Addon
	pods      podSet
	container corev1.Container
	image     imageref.Ref
	// version is zero if the image's tag does not tell it.
	version   Version
	server    Version
	platforms []registry.Platform
	// kubelets and unready are of the nodes that the add-on can land on.
	kubelets map[line][]string
	unready  []string
}

func newInstallation(a Addon, pods podSet, s surroundings) (installation, error) {
	in := installation{addon: a, pods: pods, server: s.server, kubelets: map[line][]string{}}
	spec := &pods.template.Spec
	container := a.containerIn(spec)
	if container == nil {
		return in, refuse("%s has no container named %s", a.workload, a.container)
	}
	in.container = *container
	var err error
	if in.image, err = imageref.Parse(in.container.Image); err != nil {
		return in, refuse("%s: %v", a.workload, err)
	}
	in.version = versionOf(in.container.Image)

	placed := workload.PodSpecUses(metav1.OwnerReference{Kind: a.workload.Kind, Name: a.workload.Name}, Namespace, spec)[0].Workload
	// The add-ons are Linux programs. With no node yet, the next one is most likely amd64.
	in.platforms = slices.DeleteFunc(s.fleet.Landing(placed).Platforms, func(p registry.Platform) bool { return p.OS != "linux" })
	if len(in.platforms) == 0 {
		in.platforms = []registry.Platform{{OS: "linux", Architecture: "amd64"}}
	}
	for i := range s.nodes {
		node := &s.nodes[i]
		if target, ok := workload.NodeTarget(node); !ok || (workload.Fleet{target}).Landing(placed).Nowhere {
			continue
		}
		if kubelet, ok := ParseVersion(node.Status.NodeInfo.KubeletVersion); ok {
			in.kubelets[kubelet.line()] = append(in.kubelets[kubelet.line()], node.Name)
		}
		if !slices.ContainsFunc(node.Status.Conditions, isReady) {
			in.unready = append(in.unready, node.Name)
		}
	}
	return in, nil
}

func isReady(c corev1.NodeCondition) bool {
	return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
}

func (c *Cluster) installation(ctx context.Context, a Addon) (installation, error) {
	s, err := c.survey(ctx)
	if err != nil {
		return installation{}, err
	}
	pods, err := c.podSet(ctx, a)
	if err != nil {
		return installation{}, err
	}
	return newInstallation(a, pods, s)
}

// runningTags returns the tags of the add-on's container in those of the pods that have started.
func (in installation) runningTags(pods []corev1.Pod) []string {
	var tags []string
	for _, pod := range pods {
		if container := containerNamed(&pod.Spec, in.container.Name); container != nil && pod.Status.Phase == corev1.PodRunning {
			tags = append(tags, tagOf(container.Image))
		}
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}

// skew returns how that version of the add-on would break the skew policy here.
func (in installation) skew(v Version) []string {
	if in.addon != KubeProxy || v == (Version{}) {
		return nil
	}
	return skew(v.line(), in.server.line(), in.kubelets)
}

// query asks for the right image in the registry that the cluster already uses.
func (c *Cluster) query(in installation, by Manager) Query {
	return Query{
		Addon: in.addon, Kubernetes: in.server, Repository: in.image, Region: c.region(in),
		Platforms: in.platforms, Running: in.version, CatalogueOnly: by.Tool == toolEKS,
	}
}

func (c *Cluster) region(in installation) string {
	ecr, _ := in.image.ECR()
	return cmp.Or(c.Region, ecr.Region)
}

// pulls checks an image on every platform that the add-on can land on.
func (c *Cluster) pulls(ctx context.Context, in installation, image imageref.Ref) (registry.Result, *PullError) {
	return c.Resolver.open(ctx, image).probe(ctx, image, in.platforms)
}
