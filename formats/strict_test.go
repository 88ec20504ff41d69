package formats_test

import (
	"strings"
	"testing"

	"github.com/verge-runtime/verge/formats"
	"github.com/verge-runtime/verge/formats/internal/yamlnode"
)

// taskWith returns a workflow of one task, whose given lines begin on line 3.
func taskWith(lines string) string {
	return "tasks:\n  - name: a\n    " + strings.ReplaceAll(lines, "\n", "\n    ") + "\n"
}

func TestValuesThatYAMLWouldChangeAreRefused(t *testing.T) {
	for lines, want := range map[string]string{
		`run: ! grep -q ERROR log`:                        `f:3: run: YAML takes "!" for a tag`,
		`run: ! [ -f x ]`:                                 `f:3: run: YAML takes "!" for a tag`,
		`run: !grep x`:                                    `f:3: run: YAML takes "!grep" for a tag`,
		"run:\n  ! grep x":                                `f:4: run: YAML takes "!" for a tag`,
		"run: &c ! grep x\ntype: *c":                      `f:3: run: YAML takes "!" for a tag`,
		`env: {É: é, B: !secret key}`:                     `f:3: B: YAML takes "!secret" for a tag`,
		`env: {A: !!binary aGk=}`:                         `f:3: A: YAML takes "!!binary" for a tag`,
		`each: [a, ! b]`:                                  `f:3: each: YAML takes "!" for a tag`,
		"env:\n  A: &amp more":                            `f:4: A: YAML takes "&amp" for an anchor`,
		"env:\n  A: &nbsp":                                `f:4: A: YAML takes "&nbsp" for an anchor`,
		`run: echo "a # b"`:                               `f:3: run: YAML takes "# b\"" for a comment`,
		`run: echo 'issue #x' > f`:                        `f:3: run: YAML takes "#x' > f" for a comment`,
		`run: echo "it's" $$ "$a \" # b" # c`:             `for a comment`,
		`run: echo ${line%% #*}`:                          `for a comment`,
		`run: echo a\ #b`:                                 `for a comment`,
		"env:\n  TITLE: build #42":                        `f:4: TITLE: YAML takes "#42" for a comment`,
		"env:\n  COLOUR: #ff0000":                         `f:4: COLOUR: YAML takes "#ff0000" for a comment`,
		"run:\n  #!/usr/bin/python3\n  print(1)":          `f:3: run: YAML takes the #! line for a comment`,
		`env: {A: x,y}`:                                   `f:3: env: a comma ends the value "x"`,
		`env: {A: hello, world}`:                          `f:3: env: a comma ends the value "hello"`,
		`env: {HOSTS: a:1,b:2}`:                           `f:3: env: a comma ends the value "a:1"`,
		`<<: {run: echo a, cores}`:                        `a comma ends the value "echo a"`,
		`where: {labels: {camera:yes}}`:                   `f:3: labels: YAML takes all of "camera:yes" for a key`,
		"run: cd x\n  make":                               `f:4: run: YAML joins this line`,
		"run:\n  cd x\n  make":                            `f:5: run: YAML joins this line`,
		"run: 'cd x\n  make'":                             `f:4: run: YAML joins this line`,
		"run: make \\\n  --jobs 2":                        `f:4: run: YAML joins this line`,
		"run: make\n  retries:2":                          `f:4: run: YAML joins this line`,
		"outputs:\n  - x\n   - y":                         `f:5: outputs: the indentation makes "- y" part of the value`,
		"run: |\n  make\n  retries: 2":                    `f:5: the indentation makes "retries" part of the text`,
		"run: >\n  make\n\n  outputs:\n    - x\ncores: 1": `f:6: the indentation makes "outputs" part of the text`,
		`run: "grep '\bword\b' f"`:                        `f:3: run: between double quotes YAML turns \b`,
	} {
		for _, lineBreak := range []string{"\n", "\r\n", "\r"} {
			text := []byte(strings.ReplaceAll(taskWith(lines), "\n", lineBreak))
			_, err := formats.ParseWorkflows("f", text)
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q\n got %v\nwant %s", text, err, want)
			}
			_, err = yamlnode.RestoredDocuments("f", text, func(doc yamlnode.Value) error {
				doc.Fields([]string{"tasks"}, func(string, yamlnode.Value) {})
				return doc.Err()
			})
			if err != nil {
				t.Errorf("%q could have been stored, and is refused: %v", text, err)
			}
		}
	}
}

func TestCommandsAreKeptWhole(t *testing.T) {
	long := "convert" + strings.Repeat(" picture.png", 6)
	for lines, want := range map[string]string{
		`run: "! grep x"`:                             "! grep x",
		"run: |\n  ! grep 'a # b'":                    "! grep 'a # b'\n",
		`run: test ! -f x && echo $# ${#a} a#b`:       "test ! -f x && echo $# ${#a} a#b",
		`run: printf $'a' # it's fine`:                "printf $'a'",
		`run: !!str true`:                             "true",
		`run: echo "a" 'b' # it's "fine"`:             `echo "a" 'b'`,
		`run: echo "it's" $HOME #it's fine`:           `echo "it's" $HOME`,
		"run: &c make\nenv: {A: *c}":                  "make",
		"run: make\ntype: Bob's job # it's nightly":   "make",
		"run: make\ncores: 4 #8":                      "make",
		"run: make\nenv: #for make\n  A: # none":      "make",
		"run: make\nenv:\n  A: a long\n    sentence":  "make",
		"run: make\noutputs: {a: 1KB, b}":             "make",
		"run: make\ntimeout: null\nwhere: ~":          "make",
		"run:\n  make":                                "make",
		"run: >\n  make\n  all":                       "make all\n",
		"run: make\n  --jobs 2 &&\n  ls\n  | sort":    "make --jobs 2 && ls | sort",
		"run: 'cd x\n\n  make\n\n  '":                 "cd x\nmake\n",
		"run: \"make\\\n  \\ all\"":                   "make all",
		"run: " + long + "\n  out.pdf":                long + " out.pdf",
		"run: |\n  cat <<E\n  retries: 2\n  E":        "cat <<E\nretries: 2\nE\n",
		"run: |\n  echo '\n  retries: 2'":             "echo '\nretries: 2'\n",
		"run: make\nenv:\n  A: |\n    retries: 2":     "make",
		"run: &c make\n@---\n@tasks: [{name: *c}]":    "make",
		"run: make\n@params: {A: 1, B, c: , d: null}": "make",
	} {
		text := strings.ReplaceAll(taskWith(lines), "    @", "")
		all, err := formats.ParseWorkflows("f", []byte(text))
		if err != nil {
			t.Errorf("%q: %v", text, err)
		} else if all[0].Tasks[0].Run != want {
			t.Errorf("%q: got %q, want %q", text, all[0].Tasks[0].Run, want)
		}
	}
}

func TestNullSpellingsAreKeptAsVariables(t *testing.T) {
	all, err := formats.ParseWorkflows("f", []byte(taskWith("env: {A: ~, B: null, C: 010}")))
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []string{"~", "null", "010"} {
		if all[0].Tasks[0].Env[i].Value != want {
			t.Errorf("got %+v, want %q", all[0].Tasks[0].Env[i], want)
		}
	}
}

func TestClustersAreStrictAndPegasusIsNot(t *testing.T) {
	_, err := formats.ParseCluster("f", []byte("nodes:\n  - name: a\n    sleep:\n      wake_command: ! ping a\n"))
	if err == nil || !strings.Contains(err.Error(), `f:4: wake_command: YAML takes "!" for a tag`) {
		t.Errorf("got %v", err)
	}
	_, err = formats.ParseWorkflows("f", []byte("pegasus: '5.0'\nname: &n w\njobs:\n  - !job {type: job, id: a, name: x}\n"))
	if err != nil {
		t.Error(err)
	}
}
