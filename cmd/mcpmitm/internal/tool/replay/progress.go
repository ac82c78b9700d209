package replay

import "slices"

// answers is the cues of one entry that come from one conversation, in their order.
type answers struct {
	conversation int
	cues         []*cue
}

// progress is how far a connection has come in the recording. A test suite's conversations make equal calls that got
// different answers, so it follows the conversations that hold all that the client has lately asked.
type progress struct {
	served    map[*answers]int
	last      map[*entry]*cue
	following map[int]bool
}

func newProgress() progress {
	return progress{served: map[*answers]int{}, last: map[*entry]*cue{}}
}

// take returns an entry's cues in turn, and then the last for ever.
func (p *progress) take(e *entry) *cue {
	var unserved, followed []*answers
	for _, a := range e.answers {
		if p.served[a] == len(a.cues) {
			continue
		}
		unserved = append(unserved, a)
		if p.following[a.conversation] {
			followed = append(followed, a)
		}
	}
	if len(unserved) == 0 {
		return p.last[e]
	}
	if len(followed) == 0 {
		followed = unserved
	}
	// A ping comes when it likes, and so says nothing of which conversation this is.
	if e.method != "ping" {
		p.following = map[int]bool{}
		for _, a := range followed {
			p.following[a.conversation] = true
		}
	}
	next := followed[0]
	p.last[e] = next.cues[p.served[next]]
	p.served[next]++
	return p.last[e]
}

// byConversation groups cues, which are in the order of their conversations.
func byConversation(cues []*cue) []*answers {
	var groups []*answers
	for len(cues) > 0 {
		conversation := cues[0].conversation
		n := slices.IndexFunc(cues, func(c *cue) bool { return c.conversation != conversation })
		if n < 0 {
			n = len(cues)
		}
		groups = append(groups, &answers{conversation, cues[:n]})
		cues = cues[n:]
	}
	return groups
}
