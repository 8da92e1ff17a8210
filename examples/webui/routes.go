package main

import (
	"context"
	"crypto/subtle"
	"embed"
	"encoding/json"
	"net/http"
	"path"
	"time"
)

//go:embed page
var page embed.FS

const (
	maxBody = 16 << 20
	// frame is the least time between two states, so that a flood of events
	// costs the browser no more than a trickle.
	frame = 30 * time.Millisecond
	// policy lets the page load only its own files, and makes the browser refuse
	// any attempt to turn a string into markup.
	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)

// routes returns the whole site. The page's own files hold no secret; all else
// needs the token.
func routes(c *chat, address, token string) http.Handler {
	api := http.NewServeMux()
	api.HandleFunc("GET /api/states", c.serveStates)
	api.Handle("POST /api/send", action(c.send))
	api.Handle("POST /api/steer", action(c.steer))
	api.Handle("POST /api/reply", action(c.reply))
	api.Handle("POST /api/stop", action(c.interrupt))
	api.Handle("POST /api/reset", action(c.reset))

	site := http.NewServeMux()
	site.Handle("/api/", requireToken(token, api))
	site.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, page, path.Join("page", r.URL.Path))
	})
	return requireOrigin(address, site)
}

// requireOrigin keeps other sites out, also one whose name resolves to loopback.
func requireOrigin(address string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		if origin := r.Header.Get("Origin"); r.Host != address || origin != "" && origin != "http://"+address {
			http.Error(w, "this daemon serves only http://"+address, http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// requireToken takes the token from a header. A cookie would also go to every
// other server on this machine, whatever its port.
func requireToken(token string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
			http.Error(w, "open the address that the daemon printed", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// action serves a function whose argument is the request's JSON.
func action[T any](do func(context.Context, T) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var in T
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody)).Decode(&in); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		} else if err := do(r.Context(), in); err != nil {
			http.Error(w, err.Error(), http.StatusConflict)
		}
	}
}

// serveStates writes a line of JSON now, and another after each change. A slow
// tab skips states and holds nothing up.
func (c *chat) serveStates(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/x-ndjson")
	var sent state
	for {
		var changed <-chan struct{}
		sent, changed = c.after(sent)
		if json.NewEncoder(w).Encode(sent) != nil || http.NewResponseController(w).Flush() != nil {
			return
		}
		time.Sleep(frame)
		select {
		case <-changed:
		case <-r.Context().Done():
			return
		}
	}
}
