package wire

// Failure is how HTTP failed to carry a request, which an error response alone cannot tell.
type Failure struct {
	Status     int    // with which the server refused it
	RetryAfter string // the header of that refusal
	Unreached  string // why no response came
	Dropped    bool   // the response ended without an answer
}
