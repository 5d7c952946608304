package demo

import (
	"encoding/xml"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestPictureKeepsTextAndStyle(t *testing.T) {
	type span struct {
		Fill   string `xml:"fill,attr"`
		Weight string `xml:"font-weight,attr"`
		Text   string `xml:",chardata"`
	}
	var got struct {
		Spans []span `xml:"g>text>tspan"`
	}
	svg := Picture("a & b", "\x1b[1;31m✗ broken\x1b[m  <none>\r\n\n\x1b[32mtwo\nlines\x1b[0m\x1b[K\n")
	if err := xml.Unmarshal([]byte(svg), &got); err != nil {
		t.Fatalf("%v in:\n%s", err, svg)
	}
	want := []span{{palette[1], "bold", "✗ broken"}, {"", "", "  <none>"}, {palette[2], "", "two"}, {palette[2], "", "lines"}}
	if diff := cmp.Diff(want, got.Spans); diff != "" {
		t.Errorf("spans (-want +got):\n%s", diff)
	}
}
