package script

import "testing"

func TestWhatACommandNeedsOfItsNode(t *testing.T) {
	for _, c := range []struct{ command, needs, withOwnPath string }{
		{"./detect.py clip.wav > hits", "", ""},
		{"ls | wc -l", Bash, Bash},
		{"#!\nls\nls", Bash, Bash},
		{"\n #! /usr/bin/python3 -u\r\nprint(1)", "/usr/bin/python3", "/usr/bin/python3"},
		{"#!/usr/bin/env python3", "python3", ""},
		{"#!/usr/bin/env -S /opt/ruby -w", "/opt/ruby", "/opt/ruby"},
		{"#!perl", "perl", ""},
		{"#!/usr/bin/env", "/usr/bin/env", "/usr/bin/env"},
		{"#!/usr/bin/env -S", "", ""},
		{"#!/usr/bin/env PATH=/opt python3", "", ""},
		{"#!/usr/bin/env -i python3", "", ""},
		{"#!/usr/bin/env -S ${HOME}/python", "", ""},
		{"#!venv/bin/python", "", ""},
	} {
		if needs, withOwnPath := Needs(c.command, false), Needs(c.command, true); needs != c.needs || withOwnPath != c.withOwnPath {
			t.Errorf("%q needs %q, and %q with its own PATH", c.command, needs, withOwnPath)
		}
	}
}
