package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"rollcall.dev/rollcall/internal/buildinfo"
)

// BuildInfo exports which build is running.
func BuildInfo() prometheus.Collector {
	build := buildinfo.Read()
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "rollcall_build_info", Help: "Always 1. Gives the version and commit of this build.",
		ConstLabels: prometheus.Labels{"version": build.Version, "revision": build.Commit, "goversion": build.GoVersion},
	}, func() float64 { return 1 })
}
