package agenttest

// familyHomes holds the settings of further ACP agents, by provider id.
var familyHomes = map[string]func(url string) homeSettings{}

// familyToolsets holds those agents' names for their tools.
var familyToolsets []toolset
