package invariant

// table lists every check in the order in which the reference shows them.
var table = []*Check{
	invalidJSON, badEnvelope, resultAndError, badError, badID, idReused, unknownID, idTypeChanged, duplicateResponse,
	unanswered, timedOut, answeredNotification, batchNotAllowed, reservedCode, noise,

	crossSessionResponse, crossSessionData, leakedProcess, leakedResources,

	tortureHang, tortureCrash, tortureWrongAnswer, tortureLostUpdate,
	endedNot404, unknownSession, sessionLeftOpen, sessionHijacked, sessionNotExpired, badRefusal,
	eventLost, eventRepeated, eventBroadcast,
	fuzzCrash, fuzzHang, fuzzCommandRan, fuzzAcceptedInvalid, fuzzInternalError,
}
