package bench

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/prometheus/procfs"

	"rollcall.dev/rollcall/test/harness/process"
)

// reading is the clock, a process's CPU time, and that of a stock controller beside it, in seconds.
type reading struct{ seconds, cpu, stockCPU float64 }

func (r reading) since(before reading) reading {
	return reading{r.seconds - before.seconds, r.cpu - before.cpu, r.stockCPU - before.stockCPU}
}

var epoch = time.Now()

func (t *trial) read() reading { return reading{time.Since(epoch).Seconds(), t.cpu(), t.stockCPU()} }

func (t *trial) proc(p *process.Process) procfs.Proc { return must(procfs.NewProc(p.PID()))(t.b) }

func (t *trial) cpuOf(p *process.Process) float64 { return must(t.proc(p).Stat())(t.b).CPUTime() }

func (t *trial) cpu() float64 { return t.cpuOf(t.process) }

func (t *trial) peakMiB() float64 {
	return float64(must(t.proc(t.process).NewStatus())(t.b).VmHWM) / (1 << 20)
}

// writeCount counts the requests that only a DaemonSet controller makes here, refused ones and dry runs included.
type writeCount struct{ total, creations, refused float64 }

func (w writeCount) since(before writeCount) writeCount {
	w = writeCount{w.total - before.total, w.creations - before.creations, w.refused - before.refused}
	// A kubelet makes the second deletion of each replaced pod.
	w.total -= w.creations
	return w
}

// writtenByController lists group/resource/subresource. The scheduler's events are in another group.
var writtenByController = []string{
	"/pods/", "/events/", "apps/daemonsets/status", "apps/controllerrevisions/",
	"rollcall.dev/daemonsetpolicies/status", "rollcall.dev/deletionlogs/",
}

// writes asks the API server, so that all contenders are counted alike.
func (t *trial) writes() (count writeCount) {
	for _, metric := range t.serverMetrics()["apiserver_request_total"].GetMetric() {
		labels := labelsOf(metric)
		target := labels["group"] + "/" + labels["resource"] + "/" + labels["subresource"]
		if !slices.Contains(writtenByController, target) || !slices.Contains([]string{"POST", "PUT", "PATCH", "DELETE"}, labels["verb"]) {
			continue
		}
		count.total += metric.GetCounter().GetValue()
		if target == "/pods/" && labels["verb"] == "POST" && labels["code"] == "201" && labels["dry_run"] == "" {
			count.creations += metric.GetCounter().GetValue()
		}
		if target == "/pods/" && (labels["code"] == "403" || labels["code"] == "409") {
			count.refused += metric.GetCounter().GetValue()
		}
	}
	return count
}

// serverLoad is the API server's CPU time, and the deletions of pods that it has refused.
type serverLoad struct {
	reading

	refusals float64
}

func (l serverLoad) since(before serverLoad) serverLoad {
	return serverLoad{l.reading.since(before.reading), l.refusals - before.refusals}
}

func (t *trial) serverLoad() (load serverLoad) {
	load.seconds = time.Since(epoch).Seconds()
	metrics := t.serverMetrics()
	load.cpu = metrics["process_cpu_seconds_total"].GetMetric()[0].GetCounter().GetValue()
	for _, metric := range metrics["apiserver_request_total"].GetMetric() {
		if labels := labelsOf(metric); labels["resource"] == "pods" && labels["verb"] == "DELETE" && labels["code"] == "403" {
			load.refusals += metric.GetCounter().GetValue()
		}
	}
	return load
}

func labelsOf(metric *dto.Metric) map[string]string {
	labels := map[string]string{}
	for _, label := range metric.GetLabel() {
		labels[label.GetName()] = label.GetValue()
	}
	return labels
}

func (t *trial) serverMetrics() map[string]*dto.MetricFamily {
	text := must(t.client.Discovery().RESTClient().Get().AbsPath("/metrics").SetHeader("Accept", "text/plain").DoRaw(t.b.Context()))(t.b)
	parser := expfmt.NewTextParser(model.UTF8Validation)
	return must(parser.TextToMetricFamilies(bytes.NewReader(text)))(t.b)
}

func fetch(url string) ([]byte, error) {
	response, err := http.Get(url)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}

// profile saves one of the process's profiles, if it serves any.
func (t *trial) profile(step, kind string) {
	if t.profiler == "" {
		return
	}
	data, err := fetch("http://" + t.profiler + "/debug/pprof/" + kind)
	if err == nil {
		err = os.MkdirAll(*profiles, 0o755)
	}
	if err == nil {
		err = os.WriteFile(filepath.Join(*profiles, fmt.Sprintf("%s-%s-%s.pprof", path.Base(t.b.Name()), t.name, step)), data, 0o644)
	}
	if err != nil {
		t.b.Errorf("saving a profile: %v", err)
	}
}

// startProfile takes a CPU profile in the background.
func (t *trial) startProfile(step string, length time.Duration) (wait func()) {
	var taking sync.WaitGroup
	taking.Go(func() { t.profile(step, fmt.Sprint("profile?seconds=", length.Seconds())) })
	return taking.Wait
}

func progress(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%5.0fs %s\n", time.Since(epoch).Seconds(), fmt.Sprintf(format, args...))
}
