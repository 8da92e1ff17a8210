package main

import (
	"context"
	"crypto/subtle"
	"embed"
	"encoding/json"
	"net/http"
	"path"
)

//go:embed page
var page embed.FS

const (
	maxBody = 16 << 20
	// policy lets the page load only its own files, and makes the browser refuse
	// to turn a string into markup, but for the daemon's rendering of Markdown.
	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types markdown"
)

// routes returns the whole site. The page's own files hold no secret; all else
// needs the token.
func routes(d *daemon, address, token string) http.Handler {
	api := http.NewServeMux()
	// Tabs poll. A browser keeps six connections to a server, and six tabs with a
	// stream each would leave none for a click.
	api.Handle("POST /api/state", answer(d.state))
	api.Handle("POST /api/models", answer(d.models))
	api.Handle("POST /api/begin", answer(d.begin))
	api.Handle("POST /api/chats/{id}/send", inChat(d, (*chat).send))
	api.Handle("POST /api/chats/{id}/steer", inChat(d, (*chat).steer))
	api.Handle("POST /api/chats/{id}/stop", inChat(d, (*chat).stopWork))
	api.Handle("POST /api/chats/{id}/reply", inChat(d, (*chat).reply))
	api.Handle("POST /api/chats/{id}/configure", inChat(d, (*chat).configure))
	api.Handle("POST /api/chats/{id}/undo", inChat(d, (*chat).undo))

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

// answer serves a function from the request's JSON to the response's.
func answer[In, Out any](do func(context.Context, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var in In
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody)).Decode(&in); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		} else if out, err := do(r.Context(), in); err != nil {
			http.Error(w, err.Error(), http.StatusConflict)
		} else {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(out) // the tab may have gone
		}
	}
}

// inChat serves a method of the conversation that the path names.
func inChat[In any](d *daemon, do func(*chat, context.Context, In) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		answer(func(ctx context.Context, in In) (bool, error) {
			c, err := d.chat(r.PathValue("id"))
			if err == nil {
				err = do(c, ctx, in)
			}
			return err == nil, err
		})(w, r)
	}
}
