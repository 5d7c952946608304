// Package scrub makes text from outside safe to show: no secrets, and nothing that drives a terminal.
package scrub

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

const hidden = "[hidden]"

var secrets = []struct {
	pattern     *regexp.Regexp
	replacement string
}{
	// Signed URLs differ by cloud, so every parameter goes but the few that name what was asked for.
	{regexp.MustCompile(`(?i)(https?://[^\s"?]+\?)(?:[^\s"]*?(?:&|\\+u0026))?` +
		`[\w.-]*(?:sig|signature|token|credential|verify|key|key-pair-id|secret|password|policy|hmac|state|jwt|auth)_*=` +
		`(?:\\+u0026|[^\s"\\])*[^\s"\\:]`), "${1}" + hidden},
	{regexp.MustCompile(`(://)[^\s/@:"]+:[^\s/"]+@([\w\[])`), "${1}" + hidden + "@${2}"},
	{regexp.MustCompile(`(?i)(authorization\\*"?\s*[:=]\s*\[?\\*"?(?:basic|bearer) )[\w+/=.~-]+`), "${1}" + hidden},
	{regexp.MustCompile(`\b((?:Basic|Bearer) )[\w+/=.~-]{16,}`), "${1}" + hidden},
	{regexp.MustCompile(`(?i)((?:password|passwd|secret_?access_?key|client_?secret|` +
		`(?:session|identity|registry|access|refresh|authorization|account|security)[_-]?token)` +
		`(?:\\*"?\s*[:=]\s*\\*"|=))[^\s"\\,&]+`), "${1}" + hidden},
	{regexp.MustCompile(`(?i)("(?:auth|token|\.dockerconfigjson)\\*"\s*:\s*\\*")[^"\\]+`), "${1}" + hidden},
	{regexp.MustCompile(`((?:--creds|--password|--user|-u)[ =]\\*["']?[\w.-]+:)[^\s"'\\$]+`), "${1}" + hidden},
	{regexp.MustCompile(`((?:--(?:[a-z]+-)?password[ =]|\blogin (?:\S+ ){0,4}-p[ =])\\*["']?)[^\s"'\\$]+`), "${1}" + hidden},
	{regexp.MustCompile(`(https?://)[\w%.~-]{20,}@([\w\[])`), "${1}" + hidden + "@${2}"},
	// JWTs and ECR passwords are base64 of JSON; QVdTO is base64 of "AWS:".
	{regexp.MustCompile(`\b(?:eyJ|QVdTO)[\w+/=.-]{24,}`), hidden},
	{regexp.MustCompile(`\b(?:(?:AKIA|ASIA)[A-Z0-9]{16}|(?:gh[pousr]_|github_pat_|glpat-|dckr_pat_|ya29\.)[\w.-]{16,})`), hidden},
}

// Text removes credentials and signed-URL parameters from s, and neutralises it as Controls does.
func Text(s string) string {
	s = Controls(s)
	for _, secret := range secrets {
		s = secret.pattern.ReplaceAllString(s, secret.replacement)
	}
	return s
}

// Controls drops terminal escape sequences from s, and turns line breaks and
// other control or direction characters into spaces.
func Controls(s string) string {
	s = strings.ToValidUTF8(s, "\uFFFD")
	if strings.ContainsRune(s, ansi.ESC) {
		s = ansi.Strip(s)
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return ' '
		}
		return r
	}, s)
}
