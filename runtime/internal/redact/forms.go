package redact

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Shorter pieces, such as the braces of a JSON key, would blot out the rest of a log.
const (
	shortestLine = 4
	// A word of letters alone is hidden only if it is too long to be a word such as "password".
	shortestMixedWord = 6
	shortestPlainWord = 12
	shortestValue     = 6
)

// forms lists a secret, and the pieces and spellings in which common tools print it.
func forms(secret string) []string {
	all := []string{secret}
	// The echo of sh expands escapes, and read without -r drops their backslashes.
	for _, spelling := range slices.Compact([]string{secret, expandEscapes(secret), strings.ReplaceAll(secret, `\`, "")}) {
		for _, line := range append(strings.FieldsFunc(spelling, isLineEnd), spelling) {
			// An unquoted variable comes out with other white space.
			for _, text := range []string{strings.TrimSpace(line), strings.Join(strings.Fields(line), " ")} {
				if len(text) >= min(shortestLine, len(secret)) {
					all = append(all, text)
				}
			}
		}
		for _, word := range slices.Concat(strings.Fields(spelling), strings.FieldsFunc(spelling, isQuote), strings.FieldsFunc(spelling, isSeparator)) {
			if len(word) >= shortestPlainWord || len(word) >= shortestMixedWord && strings.ContainsFunc(word, isNotLetter) {
				all = append(all, word)
			}
		}
	}
	for _, parts := range setting.FindAllStringSubmatch(secret, -1) {
		value := strings.Trim(parts[1], " \t\"',;")
		if len(value) >= shortestValue {
			all = append(all, value)
		}
	}
	for _, text := range all {
		all = append(all, quoted(text)...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// setting matches what follows the first = or : of a line.
var setting = regexp.MustCompile(`[=:]([^\r\n]+)`)

var (
	controlsAsLetters = strings.NewReplacer(`\`, "", "\n", "n", "\r", "r", "\t", "t")
	withinApostrophes = strings.NewReplacer(`\`, "", "'", "'''")
)

// quoted spells a text as printf %q, declare -p, set -x and JSON do, but without any backslash.
func quoted(text string) []string {
	spellings := []string{controlsAsLetters.Replace(text), withinApostrophes.Replace(text)}
	return slices.DeleteFunc(spellings, func(spelling string) bool { return len(spelling) < shortestLine })
}

func isLineEnd(r rune) bool { return r == '\n' || r == '\r' }
func isQuote(r rune) bool   { return isLineEnd(r) || strings.ContainsRune(`"'\`, r) }
func isSeparator(r rune) bool {
	return isQuote(r) || unicode.IsSpace(r) || strings.ContainsRune(":=,;@<>", r)
}
func isNotLetter(r rune) bool { return !unicode.IsLetter(r) }

var escape = regexp.MustCompile(`\\(u[[:xdigit:]]{4}|x[[:xdigit:]]{2}|[0-7]{3}|.)`)

func expandEscapes(text string) string {
	return escape.ReplaceAllStringFunc(text, func(written string) string {
		if expanded, err := strconv.Unquote(`"` + written + `"`); err == nil {
			return expanded
		}
		if written == `\/` { // JSON's
			return "/"
		}
		return written
	})
}
