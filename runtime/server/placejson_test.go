package server

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strconv"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/gateway"
	"github.com/verge-runtime/verge/sim/scenario"
)

// fill gives every field a value of its own, so that a field that the decoder lacks or mixes up is noticed.
func fill(v reflect.Value, next *int) {
	*next++
	switch v.Kind() {
	case reflect.Struct:
		for _, field := range v.Fields() {
			fill(field, next)
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), next)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fill(v.Index(1), next)
	case reflect.String:
		v.SetString("é" + strconv.Itoa(*next))
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int:
		v.SetInt(int64(*next))
	default:
		v.SetFloat(float64(*next) + 0.5)
	}
}

func fullRequest(t testing.TB) (api.PlaceRequest, []byte) {
	var r api.PlaceRequest
	fill(reflect.ValueOf(&r).Elem(), new(0))
	body, err := json.Marshal(r)
	if err != nil {
		t.Fatal(err)
	}
	return r, body
}

func TestThePlaceDecoderKnowsEveryField(t *testing.T) {
	want, body := fullRequest(t)
	var got api.PlaceRequest
	if !new(placeDecoder).decode(body, &got) || !reflect.DeepEqual(got, want) {
		t.Errorf(" got %+v\nwant %+v", got, want)
	}
}

// FuzzPlaceDecoder holds that what it reads, the general decoder reads the same, whatever request came before.
func FuzzPlaceDecoder(f *testing.F) {
	_, full := fullRequest(f)
	f.Add(full)
	for _, seed := range []string{
		`{}`, `{} x`, `{"nodes": [{}, {}]`, `{"nodes": [{}, {}, null]}`, `{"nodes": [{}, {"name": "a\n"}]}`, "{\"nodes\": [{\"name\": \"\xff\"}]}",
		`{"task": {"cores": 1.0}}`, `{"task": {"cores": -0}}`, `{"task": {"runtime_s": 1e999}}`, `{"task": {"runtime_s": "1"}}`, `{"task": []}`,
		`{"task": {"runtime_s": 0.1234567890123, "deadline_s": 999999999999999, "memory_bytes": 9007199254740993.5}}`,
		`{"nodes": [{"cores": 1}], "nodes": [{"sleep": {"watts": 1}, "sleep": {"wake_s": 2}}]}`, `{"nodes": [{}, {"tier": "edge"}]}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		var d placeDecoder
		var got api.PlaceRequest
		d.decode(full, &got)
		if !d.decode(body, &got) {
			return
		}
		want, err := decodeJSON[api.PlaceRequest](body, placeOptions...)
		if err != nil {
			t.Fatal(err)
		}
		if len(got.Nodes)+len(want.Nodes) == 0 {
			got.Nodes = want.Nodes
		}
		if !reflect.DeepEqual(&got, want) {
			t.Errorf(" got %+v\nwant %+v", got, want)
		}
	})
}

func BenchmarkPlace(b *testing.B) {
	r := api.PlaceRequest{Task: api.PlaceTask{RuntimeS: 20, DeadlineS: 120}}
	for i, n := range scenario.Paper().Cluster.Nodes {
		r.Nodes = append(r.Nodes, api.PlaceNode{
			Name: n.Name, Tier: n.Tier.String(), Cores: n.Cores, Speed: n.Speed, IdleWatts: n.IdleWatts, BusyWatts: n.BusyWatts,
			BusyCores: i % 2, BusyForS: float64(i % 2 * 30),
		})
	}
	r.Nodes[3].InputBytes = 1e9
	body, err := json.Marshal(r, json.OmitZeroStructFields(true))
	if err != nil {
		b.Fatal(err)
	}
	config := gateway.Defaults()
	config.Sandbox = gateway.SandboxIfPossible
	config.DataDir = b.TempDir()
	config.Policy = "eft"
	g, err := gateway.Open(config)
	if err != nil {
		b.Fatal(err)
	}
	defer g.Close(0)
	handler := newHandler("token", g, &config)
	request := httptest.NewRequest(http.MethodPost, "/v1/place", bytes.NewReader(body))
	request.Header.Set("Authorization", "Bearer token")
	for b.Loop() {
		request.Body = io.NopCloser(bytes.NewReader(body))
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, request)
		if answer.Code != http.StatusOK {
			b.Fatal(answer.Body)
		}
	}
}
