// Package wire describes MCP traffic: its messages, the events of a recording, findings, and the protocol's methods and
// revisions. Every other package of mcpmitm is built on it. Its rule: it reads traffic and never re-encodes it, so ids,
// params and results stay the raw JSON that the sender wrote.
//
//   - [Parse] reads one [Message]. [BuildRequest], [BuildResult] and their like write one.
//   - An [Event] is one thing that the proxy saw. [MessageEvent] makes one by hand, for package invariant to judge or
//     package record to write.
//   - A [Finding] is what a check reports.
//   - [Revision.Has] tells what a revision of the protocol allows. A revision with a [Handshake] is called legacy, and a
//     [Stateless] one modern.
//   - [Lines] and [Events] cut a stream of bytes into frames, each of which holds at most one message.
package wire
