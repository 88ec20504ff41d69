package vergeyaml

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/workflow"
)

// Numbers are written bare and in full, so that reading them gives the same again.

type mapping struct{ *yaml.Node }

func block() mapping { return mapping{&yaml.Node{Kind: yaml.MappingNode}} }
func flow() mapping  { return mapping{&yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle}} }

func text(s string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: s}
	if s == "<<" { // which would otherwise be a merge
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}

func number(v float64) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Value: strconv.FormatFloat(v, 'f', -1, 64)}
}

func list(items []string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for _, item := range items {
		n.Content = append(n.Content, text(item))
	}
	return n
}

func (m mapping) set(key string, value *yaml.Node) { m.Content = append(m.Content, text(key), value) }

// These leave out a value that is the reader's default.

func (m mapping) text(key, value string) {
	if value != "" {
		m.set(key, text(value))
	}
}

func (m mapping) number(key string, value, byDefault float64) {
	if value != byDefault {
		m.set(key, number(value))
	}
}

func (m mapping) nested(key string, n *yaml.Node) {
	if len(n.Content) > 0 {
		m.set(key, n)
	}
}

func encode(w io.Writer, document mapping) error {
	out := bytes.NewBufferString("---\n")
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	if err := cmp.Or(encoder.Encode(document.Node), encoder.Close()); err != nil {
		return err
	}
	_, err := out.WriteTo(w)
	return err
}

// WriteCluster writes a cluster file.
func WriteCluster(w io.Writer, c *cluster.Cluster) error {
	doc, latency, nodes := block(), flow(), &yaml.Node{Kind: yaml.SequenceNode}
	if c.Network == cluster.Ideal {
		doc.text("network", "ideal")
	}
	doc.number("uplink", c.UplinkBps, 0)
	latency.number("edge_edge", c.Latency.EdgeEdgeS, cluster.DefaultLatency.EdgeEdgeS)
	latency.number("edge_cloud", c.Latency.EdgeCloudS, cluster.DefaultLatency.EdgeCloudS)
	latency.number("cloud_cloud", c.Latency.CloudCloudS, cluster.DefaultLatency.CloudCloudS)
	if doc.nested("latency", latency.Node); c.DailyCostCap != nil {
		doc.set("daily_cost_cap", number(*c.DailyCostCap))
	}
	for i := range c.Nodes {
		nodes.Content = append(nodes.Content, nodeEntry(&c.Nodes[i]))
	}
	doc.set("nodes", nodes)
	return encode(w, doc)
}

func nodeEntry(n *cluster.Node) *yaml.Node {
	m, labels := flow(), flow()
	m.text("name", n.Name)
	if m.text("tier", n.Tier.String()); n.Local {
		m.set("local", &yaml.Node{Kind: yaml.ScalarNode, Value: "true"})
	}
	m.set("cores", number(float64(n.Cores)))
	m.number("reserved_cores", float64(n.ReservedCores), 0)
	m.set("speed", number(n.Speed))
	m.number("memory", n.MemoryBytes, 0)
	m.number("bandwidth", n.BandwidthBps, cluster.DefaultBandwidthBps)
	m.set("idle_watts", number(n.IdleWatts))
	m.set("busy_watts", number(n.BusyWatts))
	m.number("transfer_watts", n.TransferWatts, 0)
	if m.number("price_per_hour", n.PricePerHour, 0); n.Sleep != nil {
		sleep := flow()
		sleep.number("watts", n.Sleep.Watts, 0)
		sleep.number("after", n.Sleep.AfterS, 0)
		sleep.number("wake_time", n.Sleep.WakeS, 0)
		sleep.text("sleep_command", n.Sleep.SleepCommand)
		sleep.text("wake_command", n.Sleep.WakeCommand)
		m.set("sleep", sleep.Node)
	}
	for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
		labels.set(key, text(n.Labels[key]))
	}
	m.nested("labels", labels.Node)
	return m.Node
}

// WriteWorkflow writes what the simulator needs of a linked workflow with no each, as one
// document. It simulates as the workflow does.
func WriteWorkflow(out io.Writer, w *workflow.Workflow) error {
	doc, tasks := block(), &yaml.Node{Kind: yaml.SequenceNode}
	doc.text("name", plainName(w.Name))
	doc.number("deadline", w.DeadlineS, 0)
	doc.number("priority", float64(w.Priority), 0)
	doc.number("max_parallel", float64(w.MaxParallel), 0)
	doc.number("arrival", w.ArrivalS, 0)
	names, own := fileNames(w), flow()
	for i, f := range w.Files {
		if f.Producer == workflow.NoTask {
			own.set(names[i], number(f.Bytes))
		}
	}
	doc.nested("files", own.Node)
	taskNames := make([]string, len(w.Tasks))
	for i, taken := 0, map[string]bool{}; i < len(w.Tasks); i++ {
		taskNames[i] = unique(plainName(w.Tasks[i].Name), taken)
	}
	for i := range w.Tasks {
		tasks.Content = append(tasks.Content, taskEntry(w, i, taskNames, names))
	}
	doc.set("tasks", tasks)
	return encode(out, doc)
}

func taskEntry(w *workflow.Workflow, task int, taskNames, fileNames []string) *yaml.Node {
	t, m, outputs, where := &w.Tasks[task], flow(), flow(), flow()
	pick := func(names []string, places []int) (picked []string) {
		for _, i := range places {
			picked = append(picked, names[i])
		}
		return picked
	}
	if m.text("name", taskNames[task]); t.Type != "" && t.Type != w.Name+"/"+t.Name {
		m.text("type", plainName(t.Type))
	}
	if m.nested("after", list(pick(taskNames, t.Parents))); t.Partial {
		m.text("gather", "succeeded")
	}
	if len(w.Files) > 0 {
		m.set("inputs", list(pick(fileNames, t.Inputs)))
	}
	for _, f := range t.Outputs {
		outputs.set(fileNames[f], number(w.Files[f].Bytes))
	}
	if m.nested("outputs", outputs.Node); !t.RuntimeAssumed {
		m.number("runtime", t.RuntimeS, math.NaN())
	}
	m.number("actual_runtime", t.ActualRuntimeS, t.RuntimeS)
	m.number("cores", float64(t.Cores), 1)
	m.number("memory", t.MemoryBytes, 0)
	if m.number("timeout", t.TimeoutS, 0); t.Where != nil {
		labels := flow()
		if where.text("node", t.Where.Node); t.Where.Tier != nil {
			where.text("tier", t.Where.Tier.String())
		}
		for _, l := range t.Where.Labels {
			labels.set(l.Key, text(l.Value))
		}
		where.nested("labels", labels.Node)
		m.nested("where", where.Node)
	}
	return m.Node
}

// plainName makes a name from another format one that the reader takes.
func plainName(name string) string {
	const room = 12 // for a number that makes it unique
	name = strings.Join(strings.FieldsFunc(name, func(r rune) bool { return r <= ' ' || r >= 0x7f && r <= 0xa0 }), " ")
	if len(name) > maxNameBytes {
		name = strings.ToValidUTF8(name[:maxNameBytes-room], "")
	}
	return cmp.Or(strings.TrimSpace(name), "unnamed")
}

func unique(name string, taken map[string]bool) string {
	if taken[name] {
		name = strings.ToValidUTF8(name[:min(len(name), maxNameBytes-12)], "") + "~" + strconv.Itoa(len(taken))
	}
	for taken[name] {
		name += "~"
	}
	taken[name] = true
	return name
}

// fileNames gives each file a name of its own with no folders, as other formats allow any.
func fileNames(w *workflow.Workflow) []string {
	names, taken := make([]string, len(w.Files)), map[string]bool{".": true, "..": true}
	for i, f := range w.Files {
		names[i] = unique(plainName(f.Name[strings.LastIndexByte(f.Name, '/')+1:]), taken)
	}
	return names
}
