package server

import (
	"bytes"
	"io"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/verge-runtime/verge/runtime/api"
)

// placeOptions accept what /v1/place always has. They also spare the decoder two checks.
var placeOptions = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// placeDecoder reads a plain PlaceRequest without reflection or allocation for its strings.
// It gives up on anything unusual, such as an escape or a wrong type; the general decoder
// then reads the request, or says what is wrong with it.
type placeDecoder struct {
	tokens jsontext.Decoder
	input  bytes.Buffer
	gaveUp bool
}

// decode reuses the memory of r's nodes, and reports whether it has read all of body.
func (d *placeDecoder) decode(body []byte, r *api.PlaceRequest) bool {
	d.input = *bytes.NewBuffer(body)
	d.tokens.Reset(&d.input, placeOptions...)
	d.gaveUp = false
	*r = api.PlaceRequest{Nodes: r.Nodes[:0]}
	for d.begin('{'); d.more('}'); {
		switch string(d.value()) {
		case `"task"`:
			d.task(&r.Task)
		case `"nodes"`:
			r.Nodes = d.nodes(r.Nodes[:0])
		case `"uplink_bytes_per_s"`:
			r.UplinkBps = d.float()
		default:
			d.gaveUp = true
		}
	}
	_, err := d.tokens.ReadToken()
	return !d.gaveUp && err == io.EOF //nolint:errorlint // a wrapped EOF is text that was cut short
}

func (d *placeDecoder) task(t *api.PlaceTask) {
	for d.begin('{'); d.more('}'); {
		switch string(d.value()) {
		case `"runtime_s"`:
			t.RuntimeS = d.float()
		case `"cores"`:
			t.Cores = d.int()
		case `"memory_bytes"`:
			t.MemoryBytes = d.float()
		case `"deadline_s"`:
			t.DeadlineS = d.float()
		case `"priority"`:
			t.Priority = d.int()
		default:
			d.gaveUp = true
		}
	}
}

func (d *placeDecoder) nodes(nodes []api.PlaceNode) []api.PlaceNode {
	for d.begin('['); d.more(']'); {
		nodes = slices.Grow(nodes, 1)[:len(nodes)+1]
		d.node(&nodes[len(nodes)-1])
	}
	return nodes
}

func (d *placeDecoder) node(n *api.PlaceNode) {
	before := *n
	*n = api.PlaceNode{}
	for d.begin('{'); d.more('}'); {
		switch string(d.value()) {
		case `"name"`:
			n.Name = d.string(before.Name)
		case `"tier"`:
			n.Tier = d.string(before.Tier)
		case `"cores"`:
			n.Cores = d.int()
		case `"speed"`:
			n.Speed = d.float()
		case `"memory_bytes"`:
			n.MemoryBytes = d.float()
		case `"bandwidth_bytes_per_s"`:
			n.BandwidthBps = d.float()
		case `"idle_watts"`:
			n.IdleWatts = d.float()
		case `"busy_watts"`:
			n.BusyWatts = d.float()
		case `"sleep"`:
			n.Sleep = d.sleep(n.Sleep)
		case `"ineligible"`:
			n.Ineligible = d.bool()
		case `"input_bytes"`:
			n.InputBytes = d.float()
		case `"busy_cores"`:
			n.BusyCores = d.int()
		case `"busy_memory_bytes"`:
			n.BusyMemoryBytes = d.float()
		case `"busy_for_s"`:
			n.BusyForS = d.float()
		default:
			d.gaveUp = true
		}
	}
}

func (d *placeDecoder) sleep(s *api.PlaceSleep) *api.PlaceSleep {
	if d.tokens.PeekKind() == 'n' { // as runtime/client writes a node that cannot sleep
		d.value()
		return nil
	}
	if s == nil {
		s = &api.PlaceSleep{}
	}
	for d.begin('{'); d.more('}'); {
		switch string(d.value()) {
		case `"asleep"`:
			s.Asleep = d.bool()
		case `"watts"`:
			s.Watts = d.float()
		case `"after_s"`:
			s.AfterS = d.float()
		case `"wake_s"`:
			s.WakeS = d.float()
		default:
			d.gaveUp = true
		}
	}
	return s
}

func (d *placeDecoder) require(holds bool) {
	if !holds {
		d.gaveUp = true
	}
}

// begin reads the bracket that opens an object or an array.
func (d *placeDecoder) begin(bracket jsontext.Kind) {
	token, err := d.tokens.ReadToken()
	d.require(err == nil && token.Kind() == bracket)
}

// more reports whether another member follows, and reads the closing bracket if none does.
func (d *placeDecoder) more(bracket jsontext.Kind) bool {
	if d.gaveUp {
		return false
	}
	if d.tokens.PeekKind() != bracket {
		return true
	}
	_, err := d.tokens.ReadToken()
	d.require(err == nil)
	return false
}

// value returns the text of the next value or name, with its quotes.
func (d *placeDecoder) value() jsontext.Value {
	text, err := d.tokens.ReadValue()
	d.require(err == nil)
	return text
}

func (d *placeDecoder) float() float64 {
	text := d.value()
	if number, ok := shortDecimal(text); ok {
		return number
	}
	number, err := strconv.ParseFloat(string(text), 64)
	d.require(err == nil)
	return number
}

// shortDecimal reads a number such as 12.75, which most are. Its digits and its power of ten
// are both exact in a float64, so their quotient is rounded as strconv.ParseFloat would round it.
func shortDecimal(text []byte) (float64, bool) {
	const mostDigits = 15
	if len(text) > mostDigits {
		return 0, false
	}
	var digits int64
	decimals := 0
	for i, c := range text {
		switch {
		case '0' <= c && c <= '9':
			digits = 10*digits + int64(c-'0')
		case c == '.':
			decimals = len(text) - 1 - i
		default:
			return 0, false
		}
	}
	return float64(digits) / math.Pow10(decimals), true
}

func (d *placeDecoder) int() int {
	number, err := strconv.Atoi(string(d.value()))
	d.require(err == nil)
	return number
}

func (d *placeDecoder) bool() bool {
	text := string(d.value())
	d.require(text == "true" || text == "false")
	return text == "true"
}

// string returns likely if it can: a caller mostly asks about the same nodes as it did last time.
func (d *placeDecoder) string(likely string) string {
	quoted := d.value()
	if len(quoted) < 2 || quoted[0] != '"' || bytes.IndexByte(quoted, '\\') >= 0 {
		d.gaveUp = true
		return ""
	}
	text := quoted[1 : len(quoted)-1]
	if string(text) == likely {
		return likely
	}
	d.require(utf8.Valid(text))
	return string(text)
}
