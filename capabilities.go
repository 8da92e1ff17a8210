package agentrunner

// Capabilities say what a provider can do beyond what all can: stream text and
// tool calls, take a system prompt, skills, files and an output schema, plan,
// change the access level, and stop.
// Asking for something that is false here is an [ErrUnsupported].
type Capabilities struct {
	Approvals     bool `json:"approvals"`     // AccessAsk and AccessEdit
	Resume        bool `json:"resume"`        // Options.SessionID
	Fork          bool `json:"fork"`          // Options.Fork
	ListSessions  bool `json:"listSessions"`  // ListSessions
	History       bool `json:"history"`       // History
	RenameSession bool `json:"renameSession"` // RenameSession
	DeleteSession bool `json:"deleteSession"` // DeleteSession
	Rewind        bool `json:"rewind"`        // Runner.Rewind
	ListModels    bool `json:"listModels"`    // ListModels and Runner.Models
	SetModel      bool `json:"setModel"`      // Options.Model and Runner.SetModel
	Effort        bool `json:"effort"`        // Options.Effort and Runner.SetEffort
	Steer         bool `json:"steer"`         // Runner.Steer
	Images        bool `json:"images"`        // WithImage
	Commands      bool `json:"commands"`      // AsCommand and Runner.Commands
	MCPStdio      bool `json:"mcpStdio"`      // an MCPServer with a Command
	MCPHTTP       bool `json:"mcpHttp"`       // an MCPServer with a URL
	Account       bool `json:"account"`       // Runner.Account, and limits events
	RetryTimeout  bool `json:"retryTimeout"`  // Options.RetryTimeout, and retry notices
	TokenBudget   bool `json:"tokenBudget"`   // Budget.Tokens
	CostBudget    bool `json:"costBudget"`    // Budget.CostUSD
	Call          bool `json:"call"`          // Runner.Call

	// The rest say what a host can expect to see. None of them causes an error.

	Questions    bool `json:"questions"`    // the agent can call Options.OnQuestion
	Subagents    bool `json:"subagents"`    // a subagent's events come, with a ParentID
	LiveOutput   bool `json:"liveOutput"`   // a running command sends tool_update events
	Plan         bool `json:"plan"`         // plan events
	Retract      bool `json:"retract"`      // retract events
	Usage        bool `json:"usage"`        // token counts
	Cost         bool `json:"cost"`         // Usage.CostUSD
	CacheWrites  bool `json:"cacheWrites"`  // Usage.CacheWriteTokens
	UsageByModel bool `json:"usageByModel"` // UsageByModel, on a turn's last event
	HistoryTimes bool `json:"historyTimes"` // the events of History have a Timestamp
	OwnTurns     bool `json:"ownTurns"`     // the agent starts turns by itself, which go to Options.OnBackground
	NativeSchema bool `json:"nativeSchema"` // the agent itself holds the model to Options.OutputSchema
}

// A need is something that the host may have asked of a provider.
type need struct {
	wanted, supported bool
	what              string
}

func require(provider string, needs ...need) error {
	for _, n := range needs {
		if n.wanted && !n.supported {
			return unsupported(provider, n.what)
		}
	}
	return nil
}

func unsupported(provider, what string) *Error {
	return Errorf(ErrUnsupported, "%s does not support %s", provider, what)
}

func (c Capabilities) needFor(level Access) need {
	return need{level == AccessAsk || level == AccessEdit, c.Approvals, "the access level " + string(level)}
}

// check reports the first option in o that c cannot honour.
func (c Capabilities) check(o *Options) error {
	needs := []need{
		c.needFor(o.Access),
		{o.Fork, c.Fork, "forking a conversation"},
		{o.SessionID != "", c.Resume, "resuming a conversation"},
		{o.SleepAfter > 0, c.Resume, "sleeping, since it cannot resume a conversation"},
		{o.Model != "", c.SetModel, "choosing a model"},
		{o.Effort != "", c.Effort, "choosing an effort"},
		{o.RetryTimeout > 0, c.RetryTimeout, "a retry timeout"},
		{o.Budget.Tokens > 0, c.TokenBudget, "a budget of tokens"},
		{o.Budget.CostUSD > 0, c.CostBudget, "a budget of cost"},
	}
	for _, s := range o.MCPServers {
		needs = append(needs,
			need{s.Command != "", c.MCPStdio, "stdio MCP servers"},
			need{s.URL != "", c.MCPHTTP, "HTTP MCP servers"})
	}
	return require(o.Provider.Info().ID, needs...)
}
