// Package systemd holds the unit that "surepull install" writes, so that the shipped file is the installed one.
package systemd

import _ "embed"

// KeepUnit is the text of surepull-keep.service.
//
//go:embed surepull-keep.service
var KeepUnit string
