package wire

// Model is what passed between an agent and the scripted model, whichever API carried it. The type of its event says which
// fields are in use. Schemas and arguments are JSON, kept as text so that they are masked like any other.
type Model struct {
	API string `json:"api,omitempty"` // openai-chat, openai-responses, gemini or anthropic

	Tools []OfferedTool `json:"tools,omitempty"`

	Call      string `json:"call,omitempty"` // the same in a call and its result, and in no other call of the recording
	Tool      string `json:"tool,omitempty"` // the server's name for it
	As        string `json:"as,omitempty"`   // the agent's name for it
	Arguments string `json:"arguments,omitempty"`

	Told   string   `json:"told,omitempty"`   // all the text of a result, as the agent worded it
	Media  []string `json:"media,omitempty"`  // the types of its parts that are not text, such as image/png
	Failed bool     `json:"failed,omitempty"` // it was marked as an error, in the way that the API has for that

	Uncalled []string `json:"uncalled,omitempty"` // the tools of the script that were not on offer
}

// OfferedTool is a tool as an agent described it to its model.
type OfferedTool struct {
	Name        string `json:"name"`           // the agent's name for it
	Tool        string `json:"tool,omitempty"` // the server's name for it; empty if it is the agent's own
	Description string `json:"description,omitempty"`
	Schema      string `json:"schema,omitempty"`
}
