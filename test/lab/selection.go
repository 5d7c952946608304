package lab

import (
	"flag"
	"regexp"
	"strings"
	"testing"
)

// testFlags selects this test, and of its subtests those that the user asked for.
func testFlags(tb testing.TB) []string {
	selector, flags := "test.run", []string{"-test.v"}
	if _, ok := tb.(*testing.B); ok {
		selector, flags = "test.bench", append(flags, "-test.run=^$", "-test.benchtime=1x")
	}
	asked := func(name string) string { return flag.Lookup(name).Value.String() }
	// Subtests in a lab mostly wait, so more of them than cores can run at once.
	return append(flags, "-test.parallel=32", "-test.skip="+asked("test.skip"), "-"+selector+"="+narrow(asked(selector), tb.Name()))
}

// narrow confines a pattern for -run to the named test and its subtests, because a lab holds one test.
func narrow(pattern, name string) string {
	names := strings.Split(name, "/")
	exact := "^" + strings.ReplaceAll(regexp.QuoteMeta(name), "/", "$/^") + "$"
	var narrowed []string
	for _, alternative := range splitOutsideBrackets(pattern, '|') {
		levels := splitOutsideBrackets(alternative, '/')
		switch {
		case !matchLevels(levels, names):
		case len(levels) <= len(names):
			return exact
		default:
			narrowed = append(narrowed, exact+"/"+strings.Join(levels[len(names):], "/"))
		}
	}
	if len(narrowed) == 0 {
		return exact
	}
	return strings.Join(narrowed, "|")
}

func matchLevels(levels, names []string) bool {
	for i := range min(len(levels), len(names)) {
		if matched, _ := regexp.MatchString(levels[i], names[i]); !matched { // Package testing has compiled it already.
			return false
		}
	}
	return true
}

// splitOutsideBrackets splits a pattern as package testing does.
func splitOutsideBrackets(pattern string, separator byte) (parts []string) {
	start, parentheses, inClass := 0, 0, false
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case c == '[', c == ']':
			inClass = c == '['
		case inClass:
		case c == '(':
			parentheses++
		case c == ')':
			parentheses--
		case c == separator && parentheses == 0:
			parts, start = append(parts, pattern[start:i]), i+1
		}
	}
	return append(parts, pattern[start:])
}
