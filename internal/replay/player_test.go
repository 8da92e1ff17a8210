package replay

import (
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/agentrunner/agentrunner/internal/fake"
)

// message is any protocol's, since the player knows none of them.
type message map[string]any

// kind tells a request from the other requests of its protocol. It is empty for
// a response.
func (m message) kind() string {
	request, _ := m["request"].(map[string]any)
	kind := fmt.Sprint(m["method"], m["type"], request["subtype"])
	if m["method"] == nil && (m["type"] == nil || strings.HasSuffix(fmt.Sprint(m["type"]), "response")) {
		return ""
	}
	return kind
}

// A player stands in for an agent. It sends each recorded line once the adapter
// has sent all that came before it, with the adapter's new ids for the old.
type player struct {
	arrivals <-chan message
	early    []message // sent before the recording has them
	words    []string  // pairs of a recorded string and its replacement
	calls    map[float64]any
}

func play(file, root string) error {
	entries, err := fake.ReadRecording(file)
	if err != nil {
		return err
	}
	peer, arrivals := fake.Stdio(fake.ACP), make(chan message) // any dialect gives the lines
	go func() {
		defer close(arrivals)
		for m := range peer.Messages() {
			arrivals <- fake.Decode[message](m.Line)
		}
	}()
	p := player{arrivals: arrivals, calls: map[float64]any{}}
	for _, e := range entries {
		line := strings.ReplaceAll(string(e.Msg), scratch, filepath.ToSlash(root))
		m := fake.Decode[message](line)
		if e.Dir == "in" {
			peer.Send(p.rewrite(m, line))
		} else if err := p.await(m); err != nil {
			return err
		}
	}
	for range arrivals { // An agent lives until its stdin closes.
	}
	return nil
}

// await takes the adapter's counterpart of a recorded message: a request of the
// same kind, or the very same response.
func (p *player) await(recorded message) error {
	matches := func(m message) bool {
		return m.kind() == recorded.kind() && (m.kind() != "" || reflect.DeepEqual(m, recorded))
	}
	timeout := time.After(20 * time.Second)
	for {
		if i := slices.IndexFunc(p.early, matches); i >= 0 {
			if id, ok := recorded["id"].(float64); ok && recorded.kind() != "" {
				p.calls[id] = p.early[i]["id"]
			}
			p.learn(map[string]any(recorded), map[string]any(p.early[i]))
			p.early = slices.Delete(p.early, i, i+1)
			return nil
		}
		select {
		case m, open := <-p.arrivals:
			if open {
				p.early = append(p.early, m)
				continue
			}
		case <-timeout:
		}
		return fmt.Errorf("the adapter did not send %.200s but %.200s", fmt.Sprint(recorded), fmt.Sprint(p.early))
	}
}

// learn notes the ids that differ between a recorded message and its counterpart.
func (p *player) learn(recorded, actual map[string]any) {
	for key, was := range recorded {
		switch was := was.(type) {
		case map[string]any:
			is, _ := actual[key].(map[string]any)
			p.learn(was, is)
		case string:
			if is, ok := actual[key].(string); ok && is != was && strings.HasSuffix(strings.ToLower(key), "id") {
				p.words = append(p.words, `"`+was+`"`, `"`+is+`"`)
			}
		}
	}
}

func (p *player) rewrite(m message, line string) string {
	if id, ok := m["id"].(float64); ok && m.kind() == "" {
		line = strings.Replace(line, fmt.Sprintf(`"id":%v`, id), fmt.Sprintf(`"id":%v`, p.calls[id]), 1)
	}
	return strings.NewReplacer(p.words...).Replace(line)
}
