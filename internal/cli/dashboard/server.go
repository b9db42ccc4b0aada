package dashboard

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strings"
	"sync"
)

//go:embed assets
var assets embed.FS

// mediaTypes are fixed here, because the system's table may call a script plain text, and no browser runs that.
var mediaTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// assetsHash identifies this release's assets, so that an open page reloads when its server is upgraded.
var assetsHash = sync.OnceValue(func() string {
	sum := sha256.New()
	names, _ := fs.Glob(assets, "assets/*") // The pattern is well formed.
	for _, name := range names {
		data, _ := assets.ReadFile(name) // It was just listed.
		sum.Write(data)
	}
	return hex.EncodeToString(sum.Sum(nil)[:8])
})

// Handler serves the dashboard. host is the name or address that the user chose to listen on.
//
// "/" and "/ds/NAMESPACE/NAME" are for people, and must keep working. All under "/-/" is the page's own.
func (d *Dashboard) Handler(host string) http.Handler {
	routes := http.NewServeMux()
	page := func(w http.ResponseWriter, r *http.Request) { serveAsset(w, r, "index.html", http.StatusOK) }
	routes.HandleFunc("/{$}", page)
	routes.HandleFunc("/ds/{namespace}/{name}", page)
	routes.HandleFunc("/-/assets/{file}", func(w http.ResponseWriter, r *http.Request) { serveAsset(w, r, r.PathValue("file"), http.StatusOK) })
	routes.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { serveAsset(w, r, "missing.html", http.StatusNotFound) })
	routes.HandleFunc("/-/feed", d.serveStream)
	routes.HandleFunc("/-/node", d.serveNode)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentSecurityPolicy)
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-store")
		switch {
		case !isOwnHost(r, host):
			http.Error(w, "the dashboard does not answer to this host name; use localhost, or the name or address given to --listen", http.StatusForbidden)
		case r.Method != http.MethodGet && r.Method != http.MethodHead:
			header.Set("Allow", "GET, HEAD")
			http.Error(w, "the dashboard is read-only", http.StatusMethodNotAllowed)
		default:
			routes.ServeHTTP(w, r)
		}
	})
}

// isOwnHost keeps a web site from reading the dashboard by pointing a name of its own at this machine. Any port
// will do, as a tunnel changes it.
func isOwnHost(r *http.Request, listenHost string) bool {
	host := (&url.URL{Host: r.Host}).Hostname()
	address, err := netip.ParseAddr(host)
	if err != nil {
		return host != "" && (strings.EqualFold(host, "localhost") || strings.EqualFold(host, listenHost))
	}
	local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return address.IsLoopback() || (ok && local.AddrPort().Addr().Unmap().WithZone("") == address.Unmap().WithZone(""))
}

func serveAsset(w http.ResponseWriter, r *http.Request, name string, status int) {
	data, err := assets.ReadFile("assets/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", mediaTypes[path.Ext(name)])
	w.WriteHeader(status)
	_, _ = w.Write(data) // The browser may have left.
}
