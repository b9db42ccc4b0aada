package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"rollcall.dev/rollcall/internal/files/endpoints"
	"rollcall.dev/rollcall/internal/kube/remote"
)

// endpointFlags say what gates may ask.
type endpointFlags struct{ file, prometheusURL string }

func (f *endpointFlags) addTo(flags *pflag.FlagSet) {
	flags.StringVar(&f.file, "endpoints", "", "File with the addresses and credentials of Prometheus, of webhook gates and, for the controller, of notifications")
	flags.StringVar(&f.prometheusURL, "prometheus-url", "", "Address of the Prometheus that gates query, if it needs no credentials")
}

func (f *endpointFlags) load() (_ remote.Endpoints, err error) {
	var file endpoints.File
	if f.file != "" {
		if file, err = endpoints.Load(f.file); err != nil {
			return remote.Endpoints{}, fmt.Errorf("--endpoints: %w", err)
		}
	}
	switch {
	case f.prometheusURL == "":
	case file.Prometheus != nil:
		return remote.Endpoints{}, errors.New("--prometheus-url and the file of --endpoints both name a Prometheus; keep one of the two")
	default:
		if file.Prometheus, err = endpoints.At(f.prometheusURL); err != nil {
			return remote.Endpoints{}, fmt.Errorf("--prometheus-url: %w", err)
		}
	}
	return remote.Endpoints(file), nil
}
