package piagent

// ModelList is pi's answer to get_available_models.
type ModelList struct {
	Models []Model `json:"models"`
}

// Model is one of pi's models.
type Model struct {
	Provider  string `json:"provider"`
	ID        string `json:"id"`
	Name      string `json:"name"`
	Reasoning bool   `json:"reasoning"`
	// Levels has null for a thinking level that the model lacks.
	Levels map[string]*string `json:"thinkingLevelMap"`
}

// FullID returns the model's id with its provider, or "" for no model.
func (m Model) FullID() string {
	if m.ID == "" {
		return ""
	}
	return m.Provider + "/" + m.ID
}

// Efforts returns the model's thinking levels. pi lists them only for the
// model in use.
func (m Model) Efforts() (efforts []string) {
	if !m.Reasoning {
		return []string{"off"}
	}
	for _, level := range []string{"off", "minimal", "low", "medium", "high", "xhigh", "max"} {
		mapped, listed := m.Levels[level]
		if mapped != nil || !listed && level != "xhigh" && level != "max" {
			efforts = append(efforts, level)
		}
	}
	return efforts
}
