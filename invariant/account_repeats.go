package invariant

import "slices"

// Where a server issues no session ids, other credentials make another session. So a request that was refused for its
// credentials may be repeated in a session other than its own.

// deniedRequest is a request that got 401 or 403.
type deniedRequest struct {
	story   *story
	request *request
	client  uint64 // see httpState.client
}

func (s *session) noteDenied(r *request) {
	book := &s.checker.accounts
	if len(book.denied) == maxUndecided {
		book.denied = slices.Delete(book.denied, 0, 1)
	}
	book.denied = append(book.denied, deniedRequest{s.story, r, s.http.client})
}

// noteRepeatedElsewhere takes a request that has succeeded out of the stories of the sessions in which it was denied.
func (s *session) noteRepeatedElsewhere(r *request) {
	c := s.checker
	c.accounts.denied = slices.DeleteFunc(c.accounts.denied, func(d deniedRequest) bool {
		if d.client != s.http.client || repeatKey(d.request) != repeatKey(r) {
			return false
		}
		if d.story != s.story && d.story.takeRepeatable(r) {
			d.story.countsOf(r).asked--
			d.story.wentOnIn = s.name
			c.forget(func(f *failure) bool {
				return f.check == credentialsWanted && f.session != nil && f.session.story == d.story
			})
		}
		return true
	})
}
