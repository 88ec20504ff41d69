package ensemble

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
)

// Pack appends a model's exported fields to data. Encoding them by name takes longer than
// learning a run does, and a site with many types stores and reads one for most runs.
func (m *Model) Pack(data []byte) []byte {
	c := codec{data: data}
	m.code(&c)
	return c.data
}

// Unpack reads what Pack wrote into an empty model, and returns the data that follows.
func (m *Model) Unpack(data []byte) (rest []byte, err error) {
	c := codec{data: data, reading: true}
	m.code(&c)
	onNoNode := func(r run) bool { return int(r.Node) >= len(m.Nodes) }
	if c.short || slices.ContainsFunc(m.Runs, onNoNode) {
		return nil, errors.New("its model is damaged")
	}
	return data[c.read:], nil
}

// code lists the stored fields, for both directions. A change to it is a new format.
func (m *Model) code(c *codec) {
	c.ints(&m.Window, &m.Seen, &m.FitAt, &m.MeasureAt)
	codeList(c, &m.Runs, func(r *run) {
		c.floats(&r.LogSize, &r.SubmittedS)
		c.shortFloats(&r.Log, &r.LogGuess, &r.Line)
		slot := int(r.Node)
		c.ints(&slot)
		r.Node = uint16(slot)
	})
	codeList(c, &m.Inputs, func(in *inputs) {
		c.floats(&in.Total)
		c.array(in.Parts[:])
	})
	codeList(c, &m.Nodes, func(n *node) {
		c.text(&n.Name)
		c.ints(&n.Runs)
		c.floats(&n.Stated, &n.Own.Mean, &n.Own.Variance)
	})
	c.array(m.Measure.Weights[:])
	c.flag(&m.Measure.Geometric)

	curves := &m.Curves
	c.floats(&curves.Power.Level, &curves.Power.Exponent, &curves.StatedMedian, &curves.Smallest, &curves.Largest)
	for _, l := range [...]*line{&curves.Line, &curves.StatedLine} {
		c.floats(&l.Fixed, &l.PerByte, &l.Least)
	}

	c.array(m.Record.Long[:])
	c.array(m.Record.Short[:])
	c.floats(&m.Record.Runs, &m.Record.Scale)
	c.floats(&m.Margin.Spread, &m.Margin.Factor, &m.Ceiling.Largest, &m.Ceiling.LargestWork)
	c.ints(&m.Margin.Seen, &m.Ceiling.Runs)
}

// codec appends values to its data or, if it is reading, fills them from it.
type codec struct {
	data    []byte
	reading bool
	read    int  // bytes
	short   bool // the data ended early
}

func (c *codec) left() int { return len(c.data) - c.read }

// take returns the next bytes, or zeros if there are too few.
func (c *codec) take(count int) []byte {
	if count > c.left() {
		c.short = true
		return make([]byte, count)
	}
	c.read += count
	return c.data[c.read-count : c.read]
}

func (c *codec) floats(values ...*float64) {
	for _, v := range values {
		if c.reading {
			*v = math.Float64frombits(binary.LittleEndian.Uint64(c.take(8)))
		} else {
			c.data = binary.LittleEndian.AppendUint64(c.data, math.Float64bits(*v))
		}
	}
}

func (c *codec) shortFloats(values ...*float32) {
	for _, v := range values {
		if c.reading {
			*v = math.Float32frombits(binary.LittleEndian.Uint32(c.take(4)))
		} else {
			c.data = binary.LittleEndian.AppendUint32(c.data, math.Float32bits(*v))
		}
	}
}

func (c *codec) array(values []float64) {
	for i := range values {
		c.floats(&values[i])
	}
}

// ints codes values that are not negative.
func (c *codec) ints(values ...*int) {
	for _, v := range values {
		if !c.reading {
			c.data = binary.AppendUvarint(c.data, uint64(*v))
			continue
		}
		value, size := binary.Uvarint(c.data[c.read:])
		if size <= 0 || value > math.MaxInt {
			c.short = true
			return
		}
		*v = int(value)
		c.take(size)
	}
}

func (c *codec) flag(v *bool) {
	bit := 0
	if *v {
		bit = 1
	}
	c.ints(&bit)
	*v = bit == 1
}

// length codes a count of items that each take at least a byte.
func (c *codec) length(count int) int {
	c.ints(&count)
	if c.reading && count > c.left() {
		c.short = true
		return 0
	}
	return count
}

func (c *codec) text(v *string) {
	count := c.length(len(*v))
	if c.reading {
		*v = string(c.take(count))
	} else {
		c.data = append(c.data, *v...)
	}
}

func codeList[T any](c *codec, list *[]T, codeItem func(*T)) {
	count := c.length(len(*list))
	if c.reading && count > 0 {
		*list = make([]T, count, count+1) // it is usually read to learn one more
	}
	for i := range *list {
		codeItem(&(*list)[i])
	}
}
