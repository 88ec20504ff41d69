package pegasus

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/formats/internal/imported"
	"github.com/verge-runtime/verge/formats/units"
)

const maxDepth = 32

// IsXML reports whether text begins as XML does, and as YAML never does in a workflow.
func IsXML(text []byte) bool {
	text = bytes.TrimSpace(text)
	return bytes.HasPrefix(text, []byte("<")) && !bytes.HasPrefix(text, []byte("<<"))
}

// daxReader keeps its first error.
type daxReader struct {
	*xml.Decoder
	w       imported.Workflow
	edges   []edge
	catalog catalog
	depth   int
	err     error
}

type element struct {
	xml.StartElement
	line int
}

func (e *element) attribute(name string) string {
	for _, a := range e.Attr {
		if a.Name.Local == name {
			return strings.TrimSpace(a.Value)
		}
	}
	return ""
}

// ReadDAX reads a DAX. If it has no name it gets the given one.
func ReadDAX(source, name string, text []byte) (*workflow.Workflow, error) {
	r := &daxReader{Decoder: xml.NewDecoder(bytes.NewReader(text)), w: imported.Workflow{Source: source, Sizes: map[string]float64{}}}
	r.CharsetReader = func(declared string, rest io.Reader) (io.Reader, error) {
		if utf8.Valid(text) { // a byte-order mark has been followed already
			return rest, nil
		}
		encoding, err := htmlindex.Get(declared)
		if err != nil {
			return nil, err
		}
		return encoding.NewDecoder().Reader(rest), nil
	}
	r.content(func(e *element) {
		version := e.attribute("version")
		switch major, _, _ := strings.Cut(version, "."); {
		case e.Name.Local != "adag" || r.w.Format != "":
			r.fail(e, fmt.Errorf("a DAX is one <adag>, and this is <%s>", e.Name.Local))
		case major != "" && major != "2" && major != "3":
			r.fail(e, fmt.Errorf("its version is %q; Verge reads DAX 2 and 3", version))
		}
		r.w.Name, r.w.Format = cmp.Or(e.attribute("name"), name), strings.TrimSpace("DAX "+version)
		r.w.FilesOrderTasks = strings.HasPrefix(version, "3") // as Pegasus has done since version 4
		r.content(r.part)
	})
	if err := cmp.Or(r.err, addEdges(&r.w, r.edges)); err != nil {
		return nil, err
	}
	r.catalog.apply(&r.w)
	return r.w.Build()
}

func (r *daxReader) fail(e *element, err error) {
	if r.err == nil && err != nil {
		r.err = fmt.Errorf("%s:%d: %w", r.w.Source, e.line, err)
	}
}

// content calls visit, if set, on each child of the element that has just begun, and returns
// that element's own text. It skips whatever of a child visit leaves.
func (r *daxReader) content(visit func(*element)) (text []byte) {
	for depth := r.depth; r.err == nil && r.depth >= depth; {
		line, _ := r.InputPos()
		token, err := r.Token()
		if errors.Is(err, io.EOF) {
			break
		} else if bad, ok := errors.AsType[*xml.SyntaxError](err); ok {
			line, err = bad.Line, errors.New("invalid XML: "+bad.Msg)
		}
		r.fail(&element{line: line}, err)
		switch token := token.(type) {
		case xml.StartElement:
			e := &element{token, line}
			if r.depth++; r.depth > maxDepth {
				r.fail(e, fmt.Errorf("elements nest more than %d deep", maxDepth))
			} else if r.depth == depth+1 && visit != nil {
				visit(e)
			}
		case xml.EndElement:
			r.depth--
		case xml.CharData:
			if visit == nil && r.depth == depth {
				text = append(text, token...)
			}
		}
	}
	return text
}

func (r *daxReader) amount(e *element, what string, parse func(string) (float64, error), text string) *float64 {
	if text == "" {
		return nil
	}
	amount, err := signed(parse, text)
	if err != nil {
		r.fail(e, fmt.Errorf("%s: %w", what, err))
	}
	return amount
}

func (r *daxReader) part(e *element) {
	switch e.Name.Local {
	case "job", "dax", "dag":
		r.job(e)
	case "executable":
		needs := &imported.Task{Name: e.attribute("name")}
		r.content(func(child *element) { r.profile(child, needs) })
		r.catalog.add(e.transformation(), needs)
	case "file":
		if f := r.file(e); f.Bytes != nil {
			r.w.Sizes[f.Name] = *f.Bytes
		}
	case "child":
		r.content(func(parent *element) {
			r.edges = append(r.edges, edge{parent.attribute("ref"), e.attribute("ref"), parent.line})
		})
	}
}

func (r *daxReader) file(e *element) imported.Use {
	size := e.attribute("size")
	r.content(func(child *element) {
		if child.Name.Local == "metadata" && child.attribute("key") == "size" {
			size = cmp.Or(size, string(r.content(nil)))
		}
	})
	return imported.Use{Name: cmp.Or(e.attribute("name"), e.attribute("file")), Bytes: r.amount(e, "size", units.Bytes, size)}
}

func (e *element) transformation() transformation {
	return transformation{e.attribute("namespace"), e.attribute("name"), e.attribute("version")}
}

// profile applies an element, if it is one.
func (r *daxReader) profile(e *element, t *imported.Task) {
	if e.Name.Local == "profile" {
		r.fail(e, applyProfile(t, e.attribute("namespace"), e.attribute("key"), string(r.content(nil))))
	}
}

func (r *daxReader) job(e *element) {
	t := imported.Task{
		Name: e.attribute("id"), Type: cmp.Or(e.attribute("name"), e.attribute("file")), Line: e.line, Subworkflow: e.Name.Local != "job",
		RuntimeS: r.amount(e, "runtime", units.Seconds, e.attribute("runtime")), Cores: r.amount(e, "cores", units.Number, e.attribute("cores")),
	}
	r.content(func(child *element) {
		if r.profile(child, &t); child.Name.Local == "uses" {
			r.fail(child, use(&t, r.file(child), child.attribute("link")))
		}
	})
	r.catalog.jobs = append(r.catalog.jobs, e.transformation())
	if r.w.Tasks = append(r.w.Tasks, t); len(r.w.Tasks) > workflow.MaxTasks {
		r.fail(e, fmt.Errorf("the workflow passes the limit of %d tasks", workflow.MaxTasks))
	}
}
