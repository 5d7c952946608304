package fakeecr_test

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/aws-sdk-go-v2/service/ecrpublic"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/surepull/surepull/test/lab/fakeecr"
	"github.com/surepull/surepull/test/lab/testimage"
)

func TestTokensFromTheSDKOpenTheRegistries(t *testing.T) {
	s, ctx := fakeecr.New(t), t.Context()
	s.SetTokenLife(time.Hour)
	s.Role("node", append(fakeecr.PullOnly, "ecr-public:*")...).Setenv(t)
	cfg := must(config.LoadDefaultConfig(ctx))
	private := must(ecr.NewFromConfig(cfg).GetAuthorizationToken(ctx, nil)).AuthorizationData[0]
	public := must(ecrpublic.NewFromConfig(cfg).GetAuthorizationToken(ctx, nil)).AuthorizationData
	if life := time.Until(*private.ExpiresAt); life < 50*time.Minute || life > time.Hour {
		t.Errorf("the token lasts %s, want an hour", life)
	}
	for host, token := range map[string]string{fakeecr.Registry: *private.AuthorizationToken, fakeecr.Public: *public.AuthorizationToken} {
		s.Push(host+"/web:1", testimage.Sleeper("web"))
		user, password, _ := strings.Cut(string(must(base64.StdEncoding.DecodeString(token))), ":")
		if _, err := remote.Get(must(name.ParseReference(host+"/web:1")), as(s, user, password)...); err != nil {
			t.Error(err)
		}
	}
	_, err := ecr.NewFromConfig(s.Role("bare").Config()).GetAuthorizationToken(ctx, nil)
	wantError(t, err, "AccessDeniedException: User: arn:aws:sts::111122223333:assumed-role/bare/")
}

func TestRepositoryCalls(t *testing.T) {
	s, ctx := fakeecr.New(t), t.Context()
	client := ecr.NewFromConfig(s.Role("admin", "*").Config())
	web := new("web")

	_, err := client.DescribeRepositories(ctx, &ecr.DescribeRepositoriesInput{RepositoryNames: []string{"web"}})
	wantError(t, err, "RepositoryNotFoundException")
	must(client.CreateRepository(ctx, &ecr.CreateRepositoryInput{RepositoryName: web, ImageTagMutability: "IMMUTABLE"}))
	_, err = client.CreateRepository(ctx, &ecr.CreateRepositoryInput{RepositoryName: web})
	wantError(t, err, "RepositoryAlreadyExistsException")
	if got := must(client.DescribeRepositories(ctx, nil)).Repositories[0]; got.ImageTagMutability != "IMMUTABLE" {
		t.Errorf("mutability is %s", got.ImageTagMutability)
	}

	_, err = client.GetRepositoryPolicy(ctx, &ecr.GetRepositoryPolicyInput{RepositoryName: web})
	wantError(t, err, "RepositoryPolicyNotFoundException")
	s.Repository(fakeecr.Registry+"/web").Share("444455556666", fakeecr.Pull...)
	if text := *must(client.GetRepositoryPolicy(ctx, &ecr.GetRepositoryPolicyInput{RepositoryName: web})).PolicyText; !strings.Contains(text, "444455556666:root") {
		t.Errorf("policy is %s", text)
	}

	digest := s.Push(fakeecr.Registry+"/web:1", testimage.Sleeper("web"))
	ids := must(client.ListImages(ctx, &ecr.ListImagesInput{RepositoryName: web})).ImageIds
	details := must(client.DescribeImages(ctx, &ecr.DescribeImagesInput{RepositoryName: web, ImageIds: ids})).ImageDetails
	if len(details) != 1 || *details[0].ImageDigest != digest.String() || !slices.Equal(details[0].ImageTags, []string{"1"}) {
		t.Errorf("images are %+v", details)
	}
}

func TestIdentityCalls(t *testing.T) {
	s, ctx := fakeecr.New(t), t.Context()
	admin, node := s.Role("admin", "*"), s.Role("eks/node", fakeecr.Login...)
	node.AllowOn("*:repository/web", fakeecr.Pull...)

	tokens := sts.NewFromConfig(admin.Config())
	if arn := *must(tokens.GetCallerIdentity(ctx, nil)).Arn; arn != admin.SessionARN {
		t.Errorf("the caller is %s", arn)
	}
	assumed := must(tokens.AssumeRole(ctx, &sts.AssumeRoleInput{RoleArn: &node.ARN, RoleSessionName: new("test")}))
	federated := must(tokens.AssumeRoleWithWebIdentity(ctx, &sts.AssumeRoleWithWebIdentityInput{RoleArn: &node.ARN, RoleSessionName: new("test"), WebIdentityToken: new("jwt")}))
	if *assumed.Credentials.AccessKeyId != node.AccessKeyID || *federated.Credentials.AccessKeyId != node.AccessKeyID {
		t.Error("assuming the role gave another's keys")
	}

	client := iam.NewFromConfig(admin.Config())
	if role := must(client.GetRole(ctx, &iam.GetRoleInput{RoleName: new("node")})).Role; *role.Arn != node.ARN || *role.Path != "/eks/" {
		t.Errorf("the role is %s under %s", *role.Arn, *role.Path)
	}
	const prefix = "arn:aws:ecr:eu-west-2:111122223333:repository/"
	results := must(client.SimulatePrincipalPolicy(ctx, &iam.SimulatePrincipalPolicyInput{
		PolicySourceArn: &node.ARN, ActionNames: []string{"ecr:BatchGetImage"}, ResourceArns: []string{prefix + "web", prefix + "api"},
	})).EvaluationResults[0].ResourceSpecificResults
	if results[0].EvalResourceDecision != "allowed" || results[1].EvalResourceDecision != "implicitDeny" {
		t.Errorf("decisions are %+v", results)
	}
}

func TestEKSCalls(t *testing.T) {
	s, ctx := fakeecr.New(t), t.Context()
	client := eks.NewFromConfig(s.Role("admin", "eks:*").Config())
	s.SetAddonPageSize(1)
	s.AddAddonVersions(
		fakeecr.AddonVersion{Addon: "kube-proxy", Version: "a", Kubernetes: []string{"1.33", "1.34"}},
		fakeecr.AddonVersion{Addon: "kube-proxy", Version: "old", Kubernetes: []string{"1.33"}},
		fakeecr.AddonVersion{Addon: "kube-proxy", Version: "b", Kubernetes: []string{"1.34"}})
	var versions []string
	for pages := eks.NewDescribeAddonVersionsPaginator(client, &eks.DescribeAddonVersionsInput{KubernetesVersion: new("1.34")}); pages.HasMorePages(); {
		versions = append(versions, *must(pages.NextPage(ctx)).Addons[0].AddonVersions[0].AddonVersion)
	}
	if !slices.Equal(versions, []string{"a", "b"}) {
		t.Errorf("versions are %v", versions)
	}

	s.SetCluster(fakeecr.Cluster{Name: "prod", Version: "1.34", Addons: map[string]string{"coredns": "v1"}})
	if version := *must(client.DescribeCluster(ctx, &eks.DescribeClusterInput{Name: new("prod")})).Cluster.Version; version != "1.34" {
		t.Errorf("the cluster is at %s", version)
	}
	must(client.DescribeAddon(ctx, &eks.DescribeAddonInput{ClusterName: new("prod"), AddonName: new("coredns")}))
	_, err := client.DescribeAddon(ctx, &eks.DescribeAddonInput{ClusterName: new("prod"), AddonName: new("kube-proxy")})
	wantError(t, err, "ResourceNotFoundException: No addon")
}
