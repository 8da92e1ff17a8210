// Package claude drives Claude Code over its stream-json protocol.
//
// [Provider] is the adapter for package agentrunner. [Client] speaks the
// protocol over any connection, for programs that want the messages themselves.
package claude
