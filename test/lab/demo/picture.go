// Package demo plays the loss of a node's sandbox image in the lab, and how
// surepull explains and heals it. It is a test with the build tag demo:
//
//	go test -C test/lab/demo -tags demo
//	go test -C test/lab/demo -tags demo -picture ../../../docs/demo.svg
package demo

import (
	"cmp"
	"fmt"
	"html"
	"regexp"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

const (
	cellWidth  = 8
	lineHeight = 18
	margin     = 20
	background = "#16181d"
	foreground = "#d7dae0"
)

// palette is the terminal's eight colours, in the order of their codes.
var palette = [8]string{"#7f848e", "#ff7b86", "#98d379", "#e5c07b", "#61afef", "#d190e8", "#56c6d2", foreground}

var styleSequence = regexp.MustCompile(`\x1b\[([0-9;]*)m`)

// Picture draws a terminal's output as SVG, with its colours.
func Picture(title, output string) string {
	lines := strings.Split(strings.Trim(strings.ReplaceAll(output, "\r", ""), "\n"), "\n")
	var body strings.Builder
	var pen style
	columns := 0
	for i, line := range lines {
		columns = max(columns, ansi.StringWidth(line))
		if spans := pen.draw(line); spans != "" {
			fmt.Fprintf(&body, "<text x=\"%d\" y=\"%d\" xml:space=\"preserve\">%s</text>\n", margin, margin+(i+1)*lineHeight-5, spans)
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>%s</title>
<rect width="100%%" height="100%%" rx="8" fill="%s"/>
<g font-family="ui-monospace,Menlo,Consolas,'DejaVu Sans Mono',monospace" font-size="13" fill="%s">
%s</g>
</svg>
`, columns*cellWidth+2*margin, len(lines)*lineHeight+2*margin, html.EscapeString(title), background, foreground, body.String())
}

// A style is what the escape sequences so far have switched on.
type style struct {
	bold, faint bool
	colour      string
}

func (s *style) draw(line string) string {
	var spans strings.Builder
	changes := styleSequence.FindAllStringSubmatch(line, -1)
	for i, text := range styleSequence.Split(line, -1) {
		if i > 0 {
			s.change(changes[i-1][1])
		}
		if text = html.EscapeString(ansi.Strip(text)); text != "" {
			fmt.Fprintf(&spans, "<tspan%s>%s</tspan>", s.attributes(), text)
		}
	}
	return spans.String()
}

func (s *style) change(parameters string) {
	for parameter := range strings.SplitSeq(parameters, ";") {
		switch code, _ := strconv.Atoi(cmp.Or(parameter, "0")); { // The pattern admits only digits.
		case code == 0:
			*s = style{}
		case code == 1:
			s.bold = true
		case code == 2:
			s.faint = true
		case code >= 30 && code <= 37, code >= 90 && code <= 97:
			s.colour = palette[code%10]
		}
	}
}

func (s *style) attributes() (attributes string) {
	if s.colour != "" {
		attributes += ` fill="` + s.colour + `"`
	}
	if s.bold {
		attributes += ` font-weight="bold"`
	}
	if s.faint {
		attributes += ` fill-opacity="0.6"`
	}
	return attributes
}
