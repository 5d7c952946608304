package logs

import (
	"encoding/binary"
	"fmt"
)

// A keywordSet finds the first of many keywords, in any case, at several times grep's speed.
//
// It looks at only every fourth position. A keyword of seven bytes or more
// always covers the four bytes at one such position, so the table need only hold
// the four ways in which that can happen, and most positions cost one lookup.
type keywordSet struct {
	// slots maps a hash of four bytes to one more than an index into candidates.
	slots      [1 << hashBits]uint16
	candidates [][]candidate
}

const (
	stride      = 4
	minKeyword  = 2*stride - 1
	hashBits    = 14
	foldingBits = 0x20202020
)

// A candidate is a keyword that may start offset bytes before the position looked at.
type candidate struct {
	keyword string
	offset  int
}

func newKeywordSet(keywords []string) *keywordSet {
	set := &keywordSet{}
	for _, keyword := range keywords {
		if len(keyword) < minKeyword {
			panic(fmt.Sprintf("keyword %q is shorter than %d bytes", keyword, minKeyword))
		}
		for offset := range stride {
			slot := &set.slots[hash([]byte(keyword[offset:]))]
			if *slot == 0 {
				set.candidates = append(set.candidates, nil)
				*slot = uint16(len(set.candidates))
			}
			set.candidates[*slot-1] = append(set.candidates[*slot-1], candidate{keyword, offset})
		}
	}
	return set
}

func hash(four []byte) uint32 {
	const goldenRatio = 0x9E3779B1
	return (binary.LittleEndian.Uint32(four) | foldingBits) * goldenRatio >> (32 - hashBits)
}

// index returns a position within the first keyword in text, or -1.
func (s *keywordSet) index(text []byte) int {
	for at := 0; at+stride <= len(text); at += stride {
		if slot := s.slots[hash(text[at:at+stride])]; slot != 0 && s.confirm(slot, text, at) {
			return at
		}
	}
	return -1
}

func (s *keywordSet) confirm(slot uint16, text []byte, at int) bool {
	for _, c := range s.candidates[slot-1] {
		if at >= c.offset && hasPrefixFold(text[at-c.offset:], c.keyword) {
			return true
		}
	}
	return false
}

func (s *keywordSet) contains(text []byte) bool { return s.index(text) >= 0 }

func hasPrefixFold(text []byte, prefix string) bool {
	if len(text) < len(prefix) {
		return false
	}
	for i := range len(prefix) {
		if c := text[i]; c != prefix[i] && (c < 'A' || c > 'Z' || c|0x20 != prefix[i]) {
			return false
		}
	}
	return true
}
