package mux

const (
	methodInitialize  = "initialize"
	methodInitialized = "initialized"
)

// maxAnnouncements bounds what is kept of the agent's start.
const maxAnnouncements = 64

// A handshake is done once, by the first port. Each other gets the same reply, and
// what the agent announced as it started, such as a fault in its settings.
type handshake struct {
	begun, confirmed bool
	waiting          []call
	reply            *message
	// announcements are the notifications to all, until it is over: at the first reply to another call.
	announcements [][]byte
	over          bool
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
			for _, line := range h.announcements {
				p.inbox.add(line)
			}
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

func (h *handshake) noteAnnouncement(line []byte) {
	if !h.over && len(h.announcements) < maxAnnouncements {
		h.announcements = append(h.announcements, line)
	}
}
