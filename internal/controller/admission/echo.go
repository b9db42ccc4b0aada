package admission

import (
	"context"
	"crypto/ecdh"
	"crypto/hpke"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"rollcall.dev/rollcall/internal/kube/probe"
)

// A refusal is the only way back from a dry run that must go no further, and the API server copies a refusal into its
// audit log. So the pod in it is encrypted, with a key that the asker makes for that one request. Any replica can answer.
var (
	echoKEM  = hpke.DHKEM(ecdh.X25519())
	echoKDF  = hpke.HKDFSHA256()
	echoAEAD = hpke.AES128GCM()
	echoText = base64.RawURLEncoding
)

// keyedEcho starts the purpose of an echo that wants its pod back. The public key follows.
const keyedEcho = string(probe.Echo) + "-"

func isEcho(purpose probe.Purpose) bool {
	return purpose == probe.Echo || strings.HasPrefix(string(purpose), keyedEcho)
}

// echoResponse refuses a request. If the purpose has a key, the error holds the request's pod, encrypted.
func echoResponse(purpose probe.Purpose, pod []byte) (response admission.Response, err error) {
	cause := metav1.StatusCause{Type: probe.EchoCause}
	if key, keyed := strings.CutPrefix(string(purpose), keyedEcho); keyed {
		if cause.Message, err = seal(key, pod); err != nil {
			return response, fmt.Errorf("encrypt the echo: %w", err)
		}
	}
	response.Result = &metav1.Status{
		Code:    http.StatusPreconditionFailed,
		Message: "this is rollcall's own dry run, and it has gone as far as it needs to",
		Details: &metav1.StatusDetails{Causes: []metav1.StatusCause{cause}},
	}
	return response, nil
}

func seal(key string, pod []byte) (string, error) {
	data, err := echoText.DecodeString(key)
	if err != nil {
		return "", err
	}
	public, err := echoKEM.NewPublicKey(data)
	if err != nil {
		return "", err
	}
	sealed, err := hpke.Seal(public, echoKDF, echoAEAD, nil, pod)
	return echoText.EncodeToString(sealed), err
}

// echo returns the pod that the webhook gets in a dry run, which send makes under the given field manager.
func echo(send func(manager string) error) ([]byte, error) {
	key, err := echoKEM.GenerateKey()
	if err != nil {
		return nil, err
	}
	err = send(keyedEcho + echoText.EncodeToString(key.PublicKey().Bytes()))
	if err == nil {
		return nil, errors.New("the API server did not reach the webhook")
	}
	cause, echoed := apierrors.StatusCause(err, probe.EchoCause)
	if !echoed {
		return nil, err
	}
	sealed, err := echoText.DecodeString(cause.Message)
	if err != nil {
		return nil, fmt.Errorf("read the echo: %w", err)
	}
	return hpke.Open(key, echoKDF, echoAEAD, nil, sealed)
}

// prepare runs a pod through the admission steps that come before the webhook, by a dry run that the webhook echoes.
// After a rewrite the API server does run its built-in plugins again, but only once the other webhooks have seen a pod
// without its token volume, limits and priority. It does not repeat an admission policy or an earlier webhook.
func (a apiSource) prepare(ctx context.Context, namespace string, pod []byte) ([]byte, error) {
	return echo(func(manager string) error { return a.DryRunAs(ctx, namespace, pod, manager).Error() })
}
