package cli_test

import "testing"

func TestInputScripts(t *testing.T) { runScripts(t, "testdata/inputs", nil) }
