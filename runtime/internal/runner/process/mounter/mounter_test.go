package mounter

import (
	"reflect"
	"testing"
)

func TestAPlanSurvivesAsArguments(t *testing.T) {
	plan := &Plan{Mode: SwitchUser, UID: 7, GID: 8, Groups: []int{9, 10}, Dir: "/a b", WorkDir: "/c,d", Layers: []string{"/e:f", "/\xff"}}
	got, err := parsePlan(plan.Arguments())
	if err != nil || !reflect.DeepEqual(got, plan) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := parsePlan([]string{name}); err == nil {
		t.Error("a plan with nothing in it was accepted")
	}
}

func TestOnlyAWholeCommandIsRun(t *testing.T) {
	command := Command{Args: []string{"/bin/sh", "", "a\nb\xff"}, Env: []string{"A=1", "B="}}
	data, err := command.Encode()
	if err != nil {
		t.Fatal(err)
	}
	got, err := decodeCommand(data)
	if err != nil || !reflect.DeepEqual(got, command) {
		t.Errorf("got %+v, %v", got, err)
	}
	for n := range data {
		if _, err := decodeCommand(data[:n]); err == nil {
			t.Errorf("the first %d bytes were accepted", n)
		}
	}
	if _, err := (Command{Args: []string{"a\x00b"}}).Encode(); err == nil {
		t.Error("a NUL was accepted")
	}
}
