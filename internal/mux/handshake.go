package mux

const (
	methodInitialize  = "initialize"
	methodInitialized = "initialized"
)

// A handshake is done once, by the first port. Each other gets the same reply.
type handshake struct {
	begun, confirmed bool
	waiting          []call
	reply            *message
}

// isDue reports whether the agent must get a port's message. It sees to the reply
// to a part of the handshake.
func (h *handshake) isDue(p *Port, m *message) bool {
	var repeated bool
	switch m.Method {
	case methodInitialize:
		repeated, h.begun = h.begun, true
		h.waiting = append(h.waiting, call{port: p, id: m.ID})
		if h.reply != nil {
			h.answer(*h.reply)
		}
	case methodInitialized:
		repeated, h.confirmed = h.confirmed, true
	}
	return !repeated
}

func (h *handshake) answer(reply message) {
	for _, c := range h.waiting {
		c.answer(reply)
	}
	h.waiting, h.reply = nil, &reply
}
