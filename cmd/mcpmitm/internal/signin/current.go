package signin

import "time"

// This file keeps the grant in use in step with the files, which other processes write too.

const stepStoring = "storing of the token"

// current returns the grant in use, or nil.
func (c *Client) current() *grant {
	c.firstLoad.Do(func() { _ = c.reload() }) // the first refusal reads the files again, and then tells what is wrong with them
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.grant
}

func (c *Client) use(g *grant) {
	if g != nil {
		c.learn(g)
	}
	c.setbacks = setbacks{tryAgain: map[string]time.Time{}}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.grant = g
}

// reload takes up what has changed on disk: another process's refresh, a login or a logout.
func (c *Client) reload() error {
	stored, err := c.store.load()
	if stored == nil && err != nil {
		return err
	}
	suits := stored != nil && c.isOurClient(stored) && stored.askedFor(c.Scopes)
	if !suits {
		stored = nil
	}
	if !stored.hasTokensOf(c.onDisk) {
		c.onDisk = stored
		c.use(stored)
	}
	return nil
}

// isOurClient reports whether a grant is that of the client that the options name. If they name none, any will do.
func (c *Client) isOurClient(g *grant) bool {
	if c.ClientID == "" || c.hasDocument() && g.Client.Dynamic {
		return true
	}
	return g.Client.ID == c.ClientID && g.Client.ActsAlone == c.ClientCredentials
}

// adopt uses a grant, and stores it unless that would cost another client its sign-in.
func (c *Client) adopt(g *grant) error {
	if stored, _ := c.store.load(); stored != nil && !c.isOurClient(stored) {
		c.use(g)
		return nil
	}
	return c.keep(g)
}

// keep uses a grant and stores it.
func (c *Client) keep(g *grant) error {
	c.current() // so that the first load cannot come later, and replace it
	c.use(g)
	unlock, err := c.store.lock()
	if err != nil {
		return &Error{stepStoring, err}
	}
	defer unlock()
	return c.save(g)
}

// save needs the store's lock.
func (c *Client) save(g *grant) error {
	if err := c.store.save(*g); err != nil {
		return &Error{stepStoring, err}
	}
	c.onDisk = g
	return nil
}
