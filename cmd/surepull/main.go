// Surepull finds out why a Kubernetes node cannot pull an image, and stops it from happening again.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/surepull/surepull/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks the command to finish; a second one ends the process.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Run(ctx, os.Args, cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}
