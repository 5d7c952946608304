package logs

import (
	"bytes"
	"strings"
	"unicode/utf8"
)

// A wrap is how a terminal or an editor broke a text's long lines.
type wrap struct {
	width int
	// atSpaces is set for an editor's way. A terminal breaks anywhere.
	atSpaces bool
	// padded is set if copying put a space after every line.
	padded bool
}

// A lineBreak is two lines that may be one.
type lineBreak struct{ before, after string }

// detectWrap looks for a margin at which a log's entries keep breaking.
func detectWrap(head []byte) (wrap, bool) {
	const narrowest, widest, enough = 40, 300, 3
	width, breaks := breaksInEntries(head, widest)
	if width > widest {
		return wrap{}, false
	}
	for _, w := range []wrap{terminalWrap(breaks), {width: width, atSpaces: true}} {
		// A message of two lines that is logged again and again proves nothing.
		explained, distinct := 0, map[string]bool{}
		for _, b := range breaks {
			if _, ok := w.mend(b); ok {
				explained++
				distinct[firstWord(b.after)] = true
			}
		}
		if w.width >= narrowest && len(distinct) >= enough && 4*explained >= 3*len(breaks) {
			return w, true
		}
	}
	return wrap{}, false
}

// terminalWrap takes the commonest width for the margin, since people edit some lines before they paste them.
func terminalWrap(breaks []lineBreak) wrap {
	w, count := wrap{padded: true}, map[int]int{}
	for _, b := range breaks {
		width := utf8.RuneCountInString(b.before)
		if count[width]++; count[width] > count[w.width] {
			w.width = width
		}
		w.padded = w.padded && strings.HasSuffix(b.before, " ")
	}
	return w
}

// breaksInEntries returns the width of the entries of a log or a table, and the breaks within them. It gives up beyond widest.
func breaksInEntries(text []byte, widest int) (width int, breaks []lineBreak) {
	var first, previous string
	for raw := range bytes.Lines(plain(text)) {
		current := string(bytes.TrimSuffix(raw, newline))
		switch {
		case interrupts(current):
			first = ""
		case opensEntry(current, first, previous):
			first = current
		case first != "":
			breaks = append(breaks, lineBreak{previous, current})
		}
		// An editor may let one long word run over the margin.
		if first != "" && strings.Contains(current, " ") {
			width = max(width, utf8.RuneCountInString(current))
		}
		if previous = current; width > widest {
			break
		}
	}
	return width, breaks
}

// interrupts recognises a line that is no part of a wrapped entry. The rows of a box or a quotation are left to the assembler.
func interrupts(line string) bool {
	return line == "" || strings.HasPrefix(line, "$ ") || strings.HasPrefix(line, "```") || undecorate(line) != line
}

// opensEntry reports whether line starts an entry, given the first and last lines of the one before.
// Messages hold JSON and times too, so those count only where an entry would have them.
func opensEntry(line, first, last string) bool {
	switch bare := withoutFileName(line); {
	case !beginsEntry([]byte(line)):
		return false
	case first != "" && strings.HasPrefix(bare, "{"):
		return strings.HasSuffix(strings.TrimSpace(last), "}")
	case first != "" && startsWithDate(bare):
		return startsWithDate(withoutFileName(first))
	default:
		return true
	}
}

// mend reports whether the margin explains a break, and what the break took the place of.
func (w wrap) mend(b lineBreak) (lost string, ok bool) {
	room := w.width - utf8.RuneCountInString(b.before)
	last, next := b.before[strings.LastIndexByte(b.before, ' ')+1:], firstWord(b.after)
	switch {
	case room > 0 && awaitsColumn(b.before):
		return " ", true
	case !w.atSpaces && room == 1:
		return " ", last != "" // copying drops a space at the margin
	case !w.atSpaces:
		return "", room == 0
	case room > len(next) || room < 0 && last != b.before:
		return "", false
	case last == "", room == 0 && len(last+next) > w.width, len(last) > 1 && strings.HasSuffix(last, "-"):
		return "", true
	default:
		return " ", true
	}
}

// awaitsColumn recognises a row of events that stops short of its message: the margin fell in a column's padding.
func awaitsColumn(line string) bool {
	gap := strings.LastIndex(line, "   ")
	return gap >= 0 && !strings.Contains(line[gap+len("   "):], " ") && readEventRow(line, &Record{})
}

func firstWord(line string) string {
	word, _, _ := strings.Cut(strings.TrimLeft(line, " \t"), " ")
	return word
}

// A rejoiner hands the assembler the lines of a wrapped text as they were written.
// It comes before the search for keywords, since a break can cut any of them.
type rejoiner struct {
	wrap
	lines *assembler

	// The entry so far, with its first line, that line's number, and its latest line.
	entry       []byte
	first, last string
	number      int
}

// scan takes whole lines, and returns the number of the next.
func (r *rejoiner) scan(text []byte, number int) int {
	for raw := range bytes.Lines(text) {
		r.add(number, string(bytes.TrimSuffix(raw, newline)))
		number += bytes.Count(raw, newline)
	}
	return number
}

func (r *rejoiner) add(number int, line string) {
	apart := interrupts(line)
	opens := !apart && opensEntry(line, r.first, r.last)
	if r.first != "" && !apart && !opens && len(r.entry) < maxRecord {
		if lost, ok := r.mend(lineBreak{r.last, line}); ok {
			if r.padded {
				r.entry = bytes.TrimSuffix(r.entry, []byte(" "))
			}
			r.entry, r.last = append(append(r.entry, lost...), line...), line
			return
		}
	}
	// A message's own line break does not end the entry, and what follows it is wrapped too.
	first := r.first
	r.flush()
	switch {
	case opens:
		r.first = line
	case !apart:
		r.first = first
	}
	r.entry, r.last, r.number = append(r.entry, line...), line, number
}

func (r *rejoiner) flush() {
	if r.number > 0 {
		r.lines.add(r.number, r.entry, false)
	}
	r.entry, r.first, r.number = r.entry[:0], "", 0
}
