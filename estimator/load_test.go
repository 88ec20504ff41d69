package estimator_test

import (
	"io/fs"
	"maps"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/sched"
	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/estimator"
	"github.com/verge-runtime/verge/models"
)

// disk holds an archive and the example LSTMs. While it is stalled, reads wait.
type disk struct {
	stalled chan struct{}

	mu     sync.Mutex
	shared []byte
	types  map[string][]byte
	reads  int
}

// newDisk returns one on which each type has run once, for 7 s.
func newDisk(t *testing.T, types ...string) *disk {
	a := restoreFrom(t, nil, nil)
	for _, name := range types {
		a.Learn(row(name, "box", 0, 7))
	}
	c := a.Checkpoint(true)
	return &disk{shared: c.Shared, types: c.Types}
}

func (d *disk) stall() (resume func()) {
	d.stalled = make(chan struct{})
	return func() {
		close(d.stalled)
		synctest.Wait()
	}
}

func (d *disk) wait() {
	if d.stalled != nil {
		<-d.stalled
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.reads++
}

func (d *disk) Open(name string) (fs.File, error) {
	if strings.HasSuffix(name, ".onnx") {
		d.wait()
	}
	return models.ExampleEstimator().Open(name)
}

func (d *disk) readType(name string) ([]byte, error) {
	d.wait()
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.types[name], nil
}

func (d *disk) store(c *estimator.Checkpoint) {
	d.mu.Lock()
	maps.Copy(d.types, c.Types)
	d.mu.Unlock()
	c.Stored()
}

func (d *disk) planner(t *testing.T) *estimator.Planner {
	a, err := estimator.Restore(d.shared, estimator.Archive{Type: d.readType, Fault: func(name string, err error) { t.Error(name, err) }})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(a.Close)
	return &estimator.Planner{Auto: a}
}

func (d *disk) useLSTMs(t *testing.T, p *estimator.Planner) *estimator.Models {
	m, err := estimator.OpenModels(d)
	if err != nil {
		t.Fatal(err)
	}
	p.Use(m)
	t.Cleanup(func() {
		p.Use(nil)
		m.Close()
	})
	return m
}

func oneTask(t *testing.T, taskType string) *workflow.Workflow {
	w := &workflow.Workflow{Tasks: []workflow.Task{{Name: "a", Type: taskType, Cores: 1}}}
	if err := w.Link(); err != nil {
		t.Fatal(err)
	}
	return w
}

// runTime returns 0 for a type that is not known.
func runTime(t *testing.T, p *estimator.Planner, taskType string) float64 {
	spec := oneTask(t, taskType)
	task := &sched.Task{Workflow: &sched.Workflow{Spec: spec}, Spec: &spec.Tasks[0]}
	runS := []float64{-1}
	if !p.RunTimes(task, []*cluster.Node{{Name: "box", Speed: 1}}, runS) {
		return 0
	}
	return runS[0]
}

func TestRunTimesHasAMissingTypeReadInTheBackground(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDisk(t, "a")
		p := d.planner(t)
		resume := d.stall()
		for range 3 {
			near(t, "before it is read", runTime(t, p, "a"), 0, 0)
			near(t, "a new type", runTime(t, p, "new"), 0, 0)
		}
		resume()
		near(t, "once it is read", runTime(t, p, "a"), 7, 0.001)
		near(t, "a new type", runTime(t, p, "new"), 0, 0)
		synctest.Wait()
		near(t, "reads", float64(d.reads), 2, 0)
	})
}

func TestRunTimesDoesNotWaitForAnotherCallsRead(t *testing.T) {
	calls := map[string]func(p *estimator.Planner, taskType string){
		"Predict": func(p *estimator.Planner, taskType string) { predict(p, row(taskType, "box", 0, 0)) },
		"Learn":   func(p *estimator.Planner, taskType string) { p.Learn(row(taskType, "box", 0, 7)) },
		"Revise":  func(p *estimator.Planner, taskType string) { p.Revise(oneTask(t, taskType), time.Time{}, true) },
	}
	for name, call := range calls {
		for taskType, reads := range map[string]float64{"plain": 1, "gzip": 2} { // gzip has an LSTM
			synctest.Test(t, func(t *testing.T) {
				d := newDisk(t, "warm", taskType)
				p := d.planner(t)
				d.useLSTMs(t, p)
				call(p, "warm")
				d.reads = 0
				resume := d.stall()
				go call(p, taskType)
				synctest.Wait()
				near(t, "during "+name, runTime(t, p, "warm"), 7, 0.001)
				resume()
				near(t, "after "+name, runTime(t, p, taskType), 7, 0.2)
				synctest.Wait()
				near(t, "reads", float64(d.reads), reads, 0)
			})
		}
	}
}

// trustLSTM has gzip's runs bear its LSTM out, and returns the estimates with that and without.
// It leaves no LSTM in use.
func trustLSTM(t *testing.T, p *estimator.Planner) (with, without float64) {
	m := new(disk).useLSTMs(t, p)
	for i := range 20 {
		r := row("gzip", "box", float64(20-i)*1e6, 0)
		r.Speed = 1
		f := m.Forecast(&r.Run, []workflow.Host{r.Host})
		r.RuntimeS = float64(f.Values[(estimator.Steps-1)*(1+len(f.Metrics))]) / 1000
		p.Learn(r)
	}
	with = runTime(t, p, "gzip")
	p.Use(nil)
	without = runTime(t, p, "gzip")
	if with == without {
		t.Fatal("the LSTM has no say")
	}
	return with, without
}

func TestATypeGoesWithoutItsLSTMUntilThatIsRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDisk(t, "a")
		p := d.planner(t)
		with, without := trustLSTM(t, p)
		d.useLSTMs(t, p)
		resume := d.stall()
		near(t, "before it is read", runTime(t, p, "gzip"), without, 0)
		resume()
		near(t, "once it is read", runTime(t, p, "gzip"), with, 0)
	})
}

func TestWithNoArchiveRunTimesWaitsForTheLSTM(t *testing.T) {
	p := &estimator.Planner{Auto: estimator.NewAuto()}
	with, _ := trustLSTM(t, p)
	new(disk).useLSTMs(t, p)
	near(t, "its first answer", runTime(t, p, "gzip"), with, 0)
}

func TestBackgroundReadsAreBoundedAndEndAtClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDisk(t, "a")
		p := d.planner(t)
		resume := d.stall()
		for i := range 1000 {
			runTime(t, p, strconv.Itoa(i))
		}
		resume()
		near(t, "reads", float64(d.reads), 256, 0)
		p.Close()
		runTime(t, p, "a")
		synctest.Wait()
		near(t, "reads after Close", float64(d.reads), 256, 0)
	})
}

// There are more types than fit in memory, so each is read again and again.
func TestReadsBesideLearningLoseNoRun(t *testing.T) {
	const types, rounds = 5000, 3
	d := newDisk(t, "a")
	paged, whole := d.planner(t), estimator.NewAuto()
	whole.Learn(row("a", "box", 0, 7))
	var group sync.WaitGroup
	group.Go(func() {
		for i := range types * rounds {
			r := row(strconv.Itoa(i%types), "box", 0, float64(1+i))
			whole.Learn(r)
			paged.Learn(r)
			if c := paged.Checkpoint(false); c != nil {
				d.store(c)
			}
		}
	})
	group.Go(func() {
		for i := range types * rounds {
			predict(paged, row(strconv.Itoa(i%types), "box", 0, 0))
		}
	})
	for i := range types * rounds {
		runTime(t, paged, strconv.Itoa(i%types))
	}
	group.Wait()
	for i := range types {
		r := row(strconv.Itoa(i), "box", 0, 0)
		if got, want := predict(paged, r), predict(whole, r); got != want {
			t.Fatalf("type %d: got %v, want %v", i, got, want)
		}
	}
}
