package estimator

import (
	"slices"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/estimator/internal/ensemble"
	"github.com/verge-runtime/verge/estimator/internal/ibk"
)

// Method is one of the paper's three. Each ends in the one nearest neighbour, by what
// is known before the run and by what the method adds to that.
type Method string

// The methods.
const (
	Baseline Method = "baseline"  // adds nothing
	TwoStage Method = "two-stage" // adds each metric's mean, predicted from the five nearest runs
	LSTMKNN  Method = "lstm-knn"  // adds each metric's asymmetry, from its predicted series
)

// PaperSettings are the choices that the paper leaves to its reader.
type PaperSettings struct {
	Lag       int     // of the asymmetry statistic, in steps
	Threshold float64 // a metric is used if its correlation with run time is above this
	Window    int     // runs kept of each type
}

// DefaultPaperSettings are also those of the LSTM path within Auto.
var DefaultPaperSettings = PaperSettings{Lag: 3, Threshold: 0.4, Window: 256}

// known is the number of columns that are known before a run; the metrics follow them.
const known = 6

type paperRow [known + MaxMetrics]float64

func newPaperRow(r *workflow.Run, h *workflow.Host) paperRow {
	day, hour := dayAndHour(r)
	return paperRow{r.InputBytes, h.Speed, float64(h.Cores), h.MemoryBytes, day, hour}
}

// neighbours is one type's window. Exported fields are the stored state.
type neighbours struct {
	Metrics []string
	Window  ibk.Window
}

// paperMethod is the arithmetic, apart from what it has learned.
type paperMethod struct {
	Method
	PaperSettings
	search, firstStage ibk.Search
}

// learn adds a row. For LSTMKNN its features are those of its forecast, as a query's will be.
func (p *paperMethod) learn(n *neighbours, row *workflow.HistoryRow, f *Forecast) {
	if len(n.Metrics) == 0 && p.Method == TwoStage {
		n.Metrics = MetricsOf(row.Usage)
	} else if f != nil && !slices.Equal(n.Metrics, f.Metrics) {
		*n = neighbours{Metrics: f.Metrics}
	}
	values := newPaperRow(&row.Run, &row.Host)
	for k, metric := range n.Metrics {
		if f != nil {
			values[known+k] = f.asymmetry(0, k, p.Lag)
			continue
		}
		series, _ := Resample(row, metric) // one that is missing is flat
		for _, v := range series {
			values[known+k] += float64(v) / Steps
		}
	}
	n.Window.Add(values[:known+len(n.Metrics)], nodeKey(&row.Host), row.RuntimeS, p.Window)
}

// predict calls answer for each host, if it has learned anything. The forecast may be nil.
func (p *paperMethod) predict(n *neighbours, r *workflow.Run, hosts []workflow.Host, f *Forecast, answer func(host int, runS float64)) {
	const never, firstStageRuns = 2, 5
	if len(n.Window.Targets) == 0 {
		return
	}
	threshold := p.Threshold
	if p.Method == TwoStage {
		p.firstStage.Select(&n.Window, known, never)
	} else if f == nil || !slices.Equal(n.Metrics, f.Metrics) {
		threshold = never
	}
	p.search.Select(&n.Window, known, threshold)
	for i := range hosts {
		query, key := newPaperRow(r, &hosts[i]), nodeKey(&hosts[i])
		var found [firstStageRuns]int
		var like []int
		if p.Method == TwoStage {
			like = p.firstStage.Nearest(query[:], key, found[:])
		}
		for _, c := range p.search.Columns() {
			if c < known {
				continue
			}
			for _, row := range like {
				query[c] += n.Window.Columns[c][row] / float64(len(like))
			}
			if p.Method == LSTMKNN {
				query[c] = f.asymmetry(i, c-known, p.Lag)
			}
		}
		answer(i, n.Window.Targets[p.search.Nearest(query[:], key, found[:1])[0]])
	}
}

// Paper is one of the paper's methods, as an Estimator. They give one figure, so the
// ninth decile is made from their recent errors, as Auto's is.
type Paper struct {
	method     paperMethod
	forecaster Forecaster
	pool       *ensemble.Pool
	types      map[string]*paperType
}

type paperType struct {
	neighbours
	margin  ensemble.Margin
	ceiling ensemble.Ceiling
}

// NewPaper returns an estimator that knows nothing. Only LSTMKNN has a forecaster.
func NewPaper(m Method, s PaperSettings, f Forecaster) *Paper {
	return &Paper{paperMethod{Method: m, PaperSettings: s}, f, ensemble.NewPool(), map[string]*paperType{}}
}

// Predict implements Estimator.
func (p *Paper) Predict(r *workflow.Run, hosts []workflow.Host, out []Estimate) bool {
	t := p.types[r.Type]
	if t == nil {
		return false
	}
	p.method.predict(&t.neighbours, r, hosts, forecast(p.forecaster, r, hosts), func(i int, runS float64) {
		out[i] = Estimate{runS, t.ceiling.Limit(t.margin.P90(runS), &hosts[i])}
	})
	return true
}

// Learn implements Estimator.
func (p *Paper) Learn(row *workflow.HistoryRow) {
	var before [1]Estimate
	if p.Predict(&row.Run, []workflow.Host{row.Host}, before[:]) {
		p.types[row.Type].margin.Learn(p.pool, before[0].P50S, row.RuntimeS)
	} else {
		p.types[row.Type] = &paperType{margin: p.pool.NewMargin()}
	}
	p.types[row.Type].ceiling.Learn(row.RuntimeS, &row.Host)
	p.method.learn(&p.types[row.Type].neighbours, row, forecast(p.forecaster, &row.Run, []workflow.Host{row.Host}))
}
