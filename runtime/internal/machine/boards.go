package machine

import (
	"io/fs"
	"strings"
	"unicode"
)

type board struct {
	idleWatts, busyWatts float64
	// names begin some word of its model, whatever the case, spaces and dashes.
	names []string
}

// boards' watts are those that Jeff Geerling measured at the wall, idle and under a stress test, on one of each.
// A number is that of the review: https://github.com/geerlingguy/sbc-reviews/issues/NUMBER.
var boards = []board{
	{3.1, 5.6, []string{"Raspberry Pi 3 Model B+"}},                           // 16
	{1.6, 5, []string{"Raspberry Pi 4"}},                                      // 4
	{2.7, 5.2, []string{"Raspberry Pi 400"}},                                  // 59
	{2.8, 9.7, []string{"Raspberry Pi 5"}},                                    // 21
	{3.1, 9, []string{"Raspberry Pi 500"}},                                    // 60
	{2.9, 9.4, []string{"Raspberry Pi 500+"}},                                 // 81
	{1.2, 3.7, []string{"Raspberry Pi Compute Module 0", "Raspberry Pi CM0"}}, // 98
	{2.5, 4.6, []string{"Raspberry Pi Compute Module 4", "Raspberry Pi CM4"}}, // 8
	{2.4, 8.5, []string{"Raspberry Pi Compute Module 5", "Raspberry Pi CM5"}}, // 58

	// The 5B and 5 Pro are taken for the 5, and the 5 Plus and 5 Ultra for the 5 Max, whose chips they have.
	{1, 10, []string{"Orange Pi 5"}}, // 5
	{1.4, 10.9, []string{"Orange Pi 5 Max", "Orange Pi 5 Plus", "Orange Pi 5 Ultra"}}, // 49
	{1.12, 2.4, []string{"Orange Pi Zero 2W"}},                                        // 33
	{1.7, 2.9, []string{"Orange Pi Compute Module 4", "Orange Pi CM4"}},               // 26

	{3.6, 17, []string{"Rock 5B", "Rock 5 Model B"}},  // 3
	{1.6, 9.5, []string{"Rock 5C", "Rock 5 Model C"}}, // 41
	{1.2, 8.4, []string{"Radxa CM5"}},                 // 40
	{2.9, 9.3, []string{"Dragon Q6A"}},                // 85
	{14.2, 24.9, []string{"Orion O6"}},                // 62

	{0.5, 1.9, []string{"Arduino Uno Q"}},                     // 83
	{1.3, 2.4, []string{"AML-S905X-CC"}},                      // 17
	{1.8, 4.1, []string{"BPI-CM4"}},                           // 11
	{17, 30.3, []string{"MS-R1"}},                             // 89
	{1.8, 4.4, []string{"SOQuartz"}},                          // 7
	{2.85, 15, []string{"Turing RK1", "Turing Machines RK1"}}, // 38

	{7.2, 8.5, []string{"HiFive Premier P550"}},           // 65
	{5.5, 9.3, []string{"Lichee Console 4A"}},             // 39
	{3.5, 8, []string{"Milk-V Jupiter"}},                  // 47
	{3, 5.3, []string{"Milk-V Mars"}},                     // 46
	{3.1, 5.3, []string{"VisionFive 2", "VisionFive V2"}}, // 10

	{5.5, 22.1, []string{"LattePanda Mu"}},            // 42
	{9.3, 25, []string{"NucBox G3 Plus"}},             // 64
	{66, 139.9, []string{"OptiPlex 780"}},             // 88
	{9.1, 18.5, []string{"Radxa X4"}},                 // 48
	{31.5, 127.1, []string{"Dell Pro Max with GB10"}}, // 92
}

// modelFiles are where, under /sys, a board with a device tree names itself, and where a PC does.
var modelFiles = []string{"firmware/devicetree/base/model", "class/dmi/id/product_name", "class/dmi/id/board_name"}

func identifyBoard(sys fs.FS) (board, bool) {
	for _, file := range modelFiles {
		model, _ := fs.ReadFile(sys, file) // no machine has them all
		b, known := findBoard(string(model))
		if known {
			return b, true
		}
	}
	return board{}, false
}

// findBoard takes the longest name that fits, so that a Raspberry Pi 400 is not a Raspberry Pi 4.
func findBoard(model string) (found board, known bool) {
	words, longest := wordsOf(model), 0
	for _, b := range boards {
		for _, name := range b.names {
			letters := strings.Join(wordsOf(name), "")
			if len(letters) > longest && beginsAWord(letters, words) {
				found, longest = b, len(letters)
			}
		}
	}
	return found, longest > 0
}

func beginsAWord(letters string, words []string) bool {
	for i := range words {
		if strings.HasPrefix(strings.Join(words[i:], ""), letters) {
			return true
		}
	}
	return false
}

// wordsOf spells out what vendors' images shorten, as in "RK3588S OPi 5 Pro".
func wordsOf(model string) []string {
	model = strings.ReplaceAll(strings.ToLower(model), "+", " plus")
	words := strings.FieldsFunc(model, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	for i, word := range words {
		if word == "opi" {
			words[i] = "orangepi"
		}
	}
	return words
}
