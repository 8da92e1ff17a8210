package agentrunner

// QuestionRequest is something that the agent asks its user.
type QuestionRequest struct {
	// ID is that of the tool call that asks, if there is one.
	ID   string       `json:"id,omitempty"`
	Kind QuestionKind `json:"kind"`
	// Text is the plan to approve, in Markdown, or what a form is for.
	Text string `json:"text,omitempty"`
	// Server is the MCP server that sent a form.
	Server    string     `json:"server,omitempty"`
	Questions []Question `json:"questions,omitempty"`
}

// QuestionKind says who asks a [QuestionRequest], and for what.
type QuestionKind string

// The kinds of question.
const (
	QuestionInput QuestionKind = "input" // the model asks Questions
	QuestionPlan  QuestionKind = "plan"  // the model wants the plan in Text approved
	QuestionForm  QuestionKind = "form"  // an MCP server asks Questions
)

// Question is one thing to answer.
type Question struct {
	// ID is the key of its answer in [Answer.Values].
	ID   string `json:"id"`
	Text string `json:"text"`
	// Choices is empty when any text will do.
	Choices []Choice `json:"choices,omitempty"`
	// Multiple means that several choices may be picked.
	Multiple bool `json:"multiple,omitempty"`
	// Secret means that the answer should not be shown as it is typed.
	Secret bool `json:"secret,omitempty"`
}

// Choice is an answer on offer.
type Choice struct {
	Label       string `json:"label"`
	Description string `json:"description,omitempty"`
}

// Answer answers a [QuestionRequest]. The zero value declines.
type Answer struct {
	// Accept approves a plan or a form. Having Values implies it.
	Accept bool `json:"accept"`
	// Values has, by [Question.ID], the labels picked or the text typed.
	Values map[string][]string `json:"values,omitempty"`
	// Reason tells the model why it was declined, where the agent has a way to.
	Reason string `json:"reason,omitempty"`
}
