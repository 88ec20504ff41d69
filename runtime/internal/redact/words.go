package redact

import (
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// A secret's common words, such as those of a passphrase, cannot be hidden wherever they occur.
// They are hidden in a line that has no other word, which is what splitting a secret gives.
const (
	shortestWord = 3
	// longestWordLine bounds what is held back.
	longestWordLine = 4096
)

// word also matches a Mask, so that that is not taken for the word "secret".
var word = regexp.MustCompile(regexp.QuoteMeta(Mask) + `|[[:alnum:]\x{80}-\x{10FFFF}]+`)

func isWordByte(b byte) bool {
	return b >= utf8.RuneSelf || '0' <= b && b <= '9' || 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z'
}

// vocabulary is the words of some secrets, sorted.
type vocabulary []string

func vocabularyOf(secrets []string) vocabulary {
	var words []string
	for _, secret := range secrets {
		words = append(words, word.FindAllString(secret+" "+expandEscapes(secret), -1)...)
	}
	slices.Sort(words)
	return slices.Compact(words)
}

func (v vocabulary) has(text string) bool {
	_, found := slices.BinarySearch(v, text)
	return found
}

func (v vocabulary) hasPrefix(text string) bool {
	i, _ := slices.BinarySearch(v, text)
	return i < len(v) && strings.HasPrefix(v[i], text)
}

// isNeutral is true of a number, as nl or uniq -c adds, and of the word within a Mask.
func isNeutral(text string) bool {
	return strings.Trim(text, "0123456789") == "" || "["+text+"]" == Mask
}

// wordWriter hides the words of lines that have none but a secret's.
type wordWriter struct {
	words vocabulary
	out   io.Writer

	held     []byte // the line, from its first word that may be a secret's
	start    int    // of the last word in held
	ordinary bool   // the line has another word
}

func (w *wordWriter) write(text []byte) {
	var clean []byte
	for _, b := range text {
		if !w.ordinary {
			w.ordinary = !w.admits(b)
		}
		switch {
		case isLineEnd(rune(b)):
			clean = append(w.release(clean), b)
			w.ordinary = false
		case w.ordinary || len(w.held) == 0 && !isWordByte(b) && b != Mask[0]:
			clean = append(w.release(clean), b)
		default:
			w.held = append(w.held, b)
			if !isWordByte(b) {
				w.start = len(w.held)
			}
		}
		if len(w.held) >= longestWordLine && !isWordByte(b) {
			clean = w.release(clean)
		}
	}
	_, _ = w.out.Write(clean)
}

// admits reports whether, after one more byte, the line may still have no other word.
func (w *wordWriter) admits(b byte) bool {
	last := string(w.held[w.start:])
	if !isWordByte(b) {
		return isNeutral(last) || w.words.has(last)
	}
	last += string([]byte{b})
	return len(last) < longestWordLine && (isNeutral(last) || w.words.hasPrefix(last) || strings.HasPrefix(Mask[1:], last))
}

// release appends what is held to clean.
func (w *wordWriter) release(clean []byte) []byte {
	line := w.held
	if !w.ordinary && len(line) > 0 {
		line = word.ReplaceAllFunc(line, w.hide)
	}
	w.held, w.start = w.held[:0], 0
	return append(clean, line...)
}

func (w *wordWriter) hide(text []byte) []byte {
	if len(text) >= shortestWord && w.words.has(string(text)) {
		return []byte(Mask)
	}
	return text
}

func (w *wordWriter) flush() {
	w.ordinary = w.ordinary || !w.admits('\n')
	_, _ = w.out.Write(w.release(nil))
}
