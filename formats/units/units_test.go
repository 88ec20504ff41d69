package units_test

import (
	"strings"
	"testing"

	"github.com/verge-runtime/verge/formats/units"
)

type parser = func(string) (float64, error)

func TestAmountsAsPeopleWriteThem(t *testing.T) {
	for _, c := range []struct {
		parse parser
		want  float64
		texts string
	}{
		{units.Seconds, 5400, "5400|5.4e3|1.5h|1.5 H|90m|90 min|1h30m|1h 30m|5400000ms|0.0625d|1.5\u00a0hours"},
		{units.Bytes, 40e6, "4e7|40MB|40 mb|40M|0.04GB|40000kB|40000000 bytes"},
		{units.Bytes, 8 << 30, "8GiB|8 gib|8Gi"},
		{units.BytesPerSecond, 12.5e6, "12500000|100Mbit/s|100 MBIT/S|100Mbps|0.1Gbit/s|12.5MB/s|12.5MBps"},
	} {
		for text := range strings.SplitSeq(c.texts, "|") {
			if got, err := c.parse(text); got != c.want || err != nil {
				t.Errorf("%q gives %v, %v; want %v", text, got, err, c.want)
			}
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	for _, c := range []struct {
		parse        parser
		cause, texts string
	}{
		{units.Seconds, "negative", "-1|-1s|- 5m|-.inf"},
		{units.Seconds, "finite", ".inf|.nan|NaN|inf|1e999|1e30s"},
		{units.Seconds, "not a duration", "|soon|5MB|1h30|1:30"},
		{units.Bytes, "ambiguous", "1,5 GB|1,000MB|1 000 MB"},
		{units.Bytes, "not a size", "5s|MB|1GB2MB"},
		{units.BytesPerSecond, "bits or bytes", "100Mb/s|100mb/s"},
		{units.BytesPerSecond, "not a rate", "100MB|5/s"},
		{units.Number, "not a number", "5W|two"},
	} {
		for text := range strings.SplitSeq(c.texts, "|") {
			if got, err := c.parse(text); err == nil || !strings.Contains(err.Error(), c.cause) {
				t.Errorf("%q gives %v, %v; want an error with %q", text, got, err, c.cause)
			}
		}
	}
}
