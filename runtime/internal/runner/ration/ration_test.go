package ration

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

var board = Budget{TotalBytes: 4e9, Processes: 1000}

func TestWhoIsKilled(t *testing.T) {
	const plenty, short = 1e9, 50e6
	for name, c := range map[string]struct {
		available int64
		claims    []Claim
		want      string
	}{
		"nobody, while there is room": {plenty, []Claim{{HeldBytes: 2e9, ReservedBytes: 1e6}}, ""},
		"the furthest over, not the largest": {short, []Claim{{HeldBytes: 2.5e9, ReservedBytes: 2.4e9}, {HeldBytes: 900e6, ReservedBytes: 100e6}},
			"1: it was killed because its node ran out of memory: it held 900 MB, and had reserved 100 MB"},
		"the least under, if none is over": {short, []Claim{{HeldBytes: 1.9e9, ReservedBytes: 2e9}, {HeldBytes: 1.5e9, ReservedBytes: 2e9}},
			"0: it was killed because its node ran out of memory: it held 1.90 GB, and had reserved 2.00 GB"},
		"nobody, if others have the memory": {short, []Claim{{HeldBytes: 5e6}}, ""},
		"nobody more, while one is ending":  {short, []Claim{{HeldBytes: 2e9, IsEnding: true}, {HeldBytes: 1e9}}, ""},
		"only one that is past its limit": {short, []Claim{{HeldBytes: 3e9}, {HeldBytes: 120e6, LimitBytes: 100e6}},
			"1: it passed its memory_limit of 100 MB, with a peak of 120 MB"},
		"one with more than its share": {plenty, []Claim{{Processes: 500}, {Processes: 501}},
			"1: it was killed with 501 processes and threads, as a task on its node may have 500"},
		"the largest of many": {plenty, []Claim{{Processes: 300}, {Processes: 400}, {Processes: 100}},
			"1: it was killed because its node was running out of processes and threads, and it had the most: 400"},
	} {
		var got []string
		for i, breach := range (&Supply{board, c.available}).Judge(c.claims) {
			if breach != nil {
				got = append(got, fmt.Sprint(i, ": ", breach))
			}
		}
		if strings.Join(got, "\n") != c.want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestKillingInTurnEndsAShortageAndSparesThoseWithinTheirReservations(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		claims := make([]Claim, 1+rng.IntN(8))
		supply := Supply{board, board.TotalBytes}
		for i := range claims {
			reserved := rng.Int64N(board.TotalBytes * 9 / 10 / int64(len(claims)))
			claims[i] = Claim{ReservedBytes: reserved, HeldBytes: 50e6 + rng.Int64N(3*reserved+1)}
			supply.AvailableBytes -= claims[i].HeldBytes
		}
		for range claims {
			for i, breach := range supply.Judge(claims) {
				if breach == nil {
					continue
				}
				if claims[i].HeldBytes <= claims[i].ReservedBytes || !supply.IsShortOfMemory() {
					t.Fatalf("with %d bytes available, %d of %+v was killed", supply.AvailableBytes, i, claims)
				}
				supply.AvailableBytes += claims[i].HeldBytes
				claims[i] = Claim{}
			}
		}
		if supply.IsShortOfMemory() {
			t.Fatalf("%+v are left, with %d bytes available", claims, supply.AvailableBytes)
		}
	}
}

func TestSomeProcessesAreAlwaysKeptBack(t *testing.T) {
	for limit, want := range map[int]int{0: 0, 100: 50, 150: 86, 4096: 3584} {
		if got := ProcessesFor(limit); got != want {
			t.Errorf("of %d, tasks get %d", limit, got)
		}
	}
}

func TestAPeakOfMappedFilesIsNoBreach(t *testing.T) {
	if !HasPassed(100e6, 300e6, 290e6, 8e6) || HasPassed(100e6, 110e6, 110e6, 0) || HasPassed(100e6, 1e9, 1e9, 700e6) || HasPassed(100e6, 300e6, 25e6, 0) {
		t.Error("a peak was misjudged")
	}
}
