// Package fakeecr stands in for Amazon ECR, the AWS APIs around it, and other
// registries. The real distribution registry stores the blobs and judges every
// push; this package is the front that gives it ECR's hosts, tokens, policies
// and errors. It is not AWS: it knows a caller by access key, and checks no
// signature.
//
// # In a unit test
//
//	ecr := fakeecr.New(t)
//	ecr.Push(fakeecr.Registry+"/team/web:1", testimage.Sleeper("web"))
//	node := ecr.Role("node", fakeecr.PullOnly...)
//
//	client := &http.Client{Transport: ecr.Transport()} // Every host name leads to the stand-in.
//	password := node.Password(fakeecr.Region)          // The user is "AWS".
//	cfg := node.Config()                               // For the AWS SDK's clients.
//	node.Setenv(t)                                     // For code that loads the SDK's usual chain.
//
// Every ECR host name exists, in any account, region and form. Repositories in
// [EKSRegistry] may be pulled from any account, but not listed. A push to any
// other host makes an open registry there, which [Server.RequireBasic] or
// [Server.RequireBearer] closes. public.ecr.aws answers as ECR Public does.
//
// # For another process
//
// In the lab, the host names resolve and the certificate is trusted. Outside
// it, give the process [Principal.Env] and a plain-HTTP loopback port:
//
//	ecr.Push("images.test/web:1", testimage.Sleeper("web"))
//	image := ecr.Listen("images.test") + "/web:1" // 127.0.0.1:PORT/web:1
//
// # Faults and counters
//
//	ecr.SetLatency(30 * time.Millisecond)
//	ecr.SetTokenLife(20 * time.Second)
//	ecr.SetOutage(true)
//	lift := ecr.Inject(fakeecr.Ops(fakeecr.Download), fakeecr.DenyBlobStore)
//	ecr.Inject(fakeecr.First(2, fakeecr.RegistryCalls), fakeecr.Throttle)
//	ecr.Count(fakeecr.Ops(fakeecr.GetAuthorizationToken))
//
// [Server.HandleAPI] and [Server.HandleREST] add AWS operations.
package fakeecr
