package addon

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/auth/rbac/validation"
)

// The rule that CoreDNS has needed since 1.8.3, and the one that it needed before.
var (
	endpointSlicesRule = rbacv1.PolicyRule{APIGroups: []string{"discovery.k8s.io"}, Resources: []string{"endpointslices"}, Verbs: []string{"list", "watch"}}
	endpointsRule      = rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"endpoints"}, Verbs: []string{"list", "watch"}}
)

func (u *upgrade) planCorefile(ctx context.Context) error {
	const byHand = "migrate it by hand, and add --keep-corefile"
	if u.version == (Version{}) {
		return refuse("%s does not tell its version, so the Corefile cannot be migrated: %s", u.image, byHand)
	}
	name, key, ok := corefileSource(u.pods.template.Spec, u.container)
	if !ok {
		return refuse("the Corefile of %s comes from no ConfigMap: %s", u.addon.workload, byHand)
	}
	object := Object{kindConfigMap, name}
	configMap, err := u.cluster.Kube.CoreV1().ConfigMaps(Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("reading %s: %w", object, err)
	}
	before, ok := configMap.Data[key]
	if !ok {
		return refuse("%s has no key %s: %s", object, key, byHand)
	}
	pods, err := u.cluster.podsOf(ctx, u.pods)
	if err != nil {
		return err
	}
	after, notes, err := migrateCorefile(before, u.corefileVersion(pods), u.target)
	if err != nil {
		return refuse("%s, %s: %v: %s", object, key, err, byHand)
	}
	u.plan.Notes = append(u.plan.Notes, notes...)
	u.add(configMap, Change{Object: object, Field: fieldData, Key: key, Before: []string{before}, After: []string{after}})
	return nil
}

// corefileVersion returns the version that the Corefile was written for. After a change
// of the image alone has failed, that is the one in the pods that still serve, not the template's.
func (in installation) corefileVersion(pods []corev1.Pod) Version {
	oldest := in.version
	for _, tag := range in.runningTags(pods) {
		if v, ok := ParseVersion(tag); ok && v.compare(oldest) < 0 {
			oldest = v
		}
	}
	return oldest
}

// corefileSource follows the container's -conf flag to the ConfigMap and key that are mounted there.
func corefileSource(pod corev1.PodSpec, container corev1.Container) (name, key string, ok bool) {
	file := "/etc/coredns/Corefile"
	words := slices.Concat(container.Command, container.Args)
	for i, word := range words {
		if flag, value, joined := strings.Cut(strings.TrimLeft(word, "-"), "="); flag == "conf" && joined {
			file = value
		} else if flag == "conf" && i+1 < len(words) {
			file = words[i+1]
		}
	}
	for _, mount := range container.VolumeMounts {
		rest, inside := strings.CutPrefix(file+"/", path.Clean(mount.MountPath)+"/")
		i := slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name && v.ConfigMap != nil })
		if !inside || i < 0 {
			continue
		}
		source, within := pod.Volumes[i].ConfigMap, path.Join(mount.SubPath, rest)
		if len(source.Items) == 0 {
			return source.Name, within, true
		}
		if j := slices.IndexFunc(source.Items, func(item corev1.KeyToPath) bool { return item.Path == within }); j >= 0 {
			return source.Name, source.Items[j].Key, true
		}
	}
	return "", "", false
}

// planRole lets CoreDNS read EndpointSlices, without which it never becomes ready.
func (u *upgrade) planRole(ctx context.Context) error {
	if !u.target.atLeast(1, 8, 3) {
		return nil
	}
	account := cmp.Or(u.pods.template.Spec.ServiceAccountName, "default")
	own, shared, err := u.cluster.rolesOf(ctx, account)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(slices.Concat(own, shared), grants(endpointSlicesRule)) {
		return nil
	}
	// A role that others are bound to as well is not CoreDNS's to widen.
	own = slices.DeleteFunc(own, func(role *rbacv1.ClusterRole) bool { return role.AggregationRule != nil })
	i := slices.IndexFunc(own, grants(endpointsRule))
	if i < 0 {
		return refuse("CoreDNS %s must list and watch endpointslices in discovery.k8s.io, and the service account %s has no "+
			"ClusterRole of its own to add that to: grant it first", u.target.number(), account)
	}
	u.plan.Notes = append(u.plan.Notes, "From 1.8.3 CoreDNS reads EndpointSlices, which its role does not yet allow.")
	u.add(own[i], Change{Object: Object{kindClusterRole, own[i].Name}, Field: fieldRule, Key: "endpointslices", After: endpointSlicesRule.Verbs})
	return nil
}

func grants(rule rbacv1.PolicyRule) func(*rbacv1.ClusterRole) bool {
	return func(role *rbacv1.ClusterRole) bool {
		covered, _ := validation.Covers(role.Rules, []rbacv1.PolicyRule{rule})
		return covered
	}
}

// rolesOf returns the ClusterRoles that are bound to a service account alone, and those that it shares with others.
func (c *Cluster) rolesOf(ctx context.Context, account string) (own, shared []*rbacv1.ClusterRole, err error) {
	bindings, err := c.Kube.RbacV1().ClusterRoleBindings().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, nil, fmt.Errorf("listing ClusterRoleBindings: %w", err)
	}
	var names []string
	others := map[string]bool{}
	for _, binding := range bindings.Items {
		for _, subject := range binding.Subjects {
			itself := subject.Kind == rbacv1.ServiceAccountKind && subject.Namespace == Namespace && subject.Name == account
			inGroup := subject.Kind == rbacv1.GroupKind &&
				slices.Contains([]string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + Namespace}, subject.Name)
			if itself || inGroup {
				names = append(names, binding.RoleRef.Name)
			}
			others[binding.RoleRef.Name] = others[binding.RoleRef.Name] || !itself
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		role, err := c.Kube.RbacV1().ClusterRoles().Get(ctx, name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err): // a binding may outlive its role
		case err != nil:
			return nil, nil, fmt.Errorf("reading ClusterRole/%s: %w", name, err)
		case others[name]:
			shared = append(shared, role)
		default:
			own = append(own, role)
		}
	}
	return own, shared, nil
}
