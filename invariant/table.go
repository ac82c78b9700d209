package invariant

// table lists every check in the order in which the reference shows them.
var table = []*Check{
	notStarted, serverExited, outputClosed, sdkQuirk,

	invalidJSON, badEnvelope, resultAndError, badError, badID, idReused, unknownID, idTypeChanged, duplicateResponse,
	unanswered, timedOut, answeredNotification, batchNotAllowed, reservedCode, largeID, noise,

	unresponsive,
	notInitialized, earlyRequest, initializedMissing, reinitialized, wrongMethod, missingMeta, noDiscover,
	metaAccepted, badVersion, versionAccepted, badPing,
	notOffered, notDeclared, notServed, listChanged, undeclaredMode, logUnrequested,

	unknownToken, notIncreasing, progressAfterResponse, tokenReused,
	cancelUnknown, cancelInitialize, cancelByServer, cancelIgnored, cancelMissing, cancelFinished,

	schemaMessage, schemaFormat, schemaMeta, toolInput, toolOutput,
	badSchema, duplicateName, badName, badHeader, listFailed, noTools, neverListed, unportable, pagesUnread,
	paginationCycle, unknownCursor, missingHints, scopeChanged,

	serverRequest, badResultType, inputForWrongMethod, emptyRound, undeclaredInput, stateChanged, sameID,
	duplicateInput, missingInput,
	noAck, badSubscriptionID, unrequested,
	taskNotNegotiated, taskModeIgnored, badTransition, taskIDReused, weakTaskID, unknownTaskCode, taskLost,
	badTaskResult, badTaskCancel, taskCancelledByNotice,
	badToolResults, toolChoiceIgnored, unknownElicitation, modeAccepted,

	originAccepted, headerMismatch, missingHeader, mismatchAccepted, badAccept, badContentType, notificationStatus, errorStatus,
	originStatus, getRefused, headerEncoding, droppedToolCalled, clientResponse,
	noEndpoint, eventIDReused, wrongStream, retryIgnored,
	sessionIDReused, weakID, badSessionID, missingSessionID, aliveAfterDelete, usedAfter404, notClosed,
	sessionLost, sessionRenewed, endedNot404,

	unreachable, gatewayFailed, wrongURL, wrongTransport, noCommonRevision, credentialsWanted, connectRefused, connectionBroken,
	reverseProxied,

	noMetadata, wrongResource, noIssuer, wrongIssuer, pkceNotOffered, insecureURL, discoveryOrder, badMetadataUsed,
	badRegistration, noPKCE, resourceParameter, scopeIgnored, stepFailed, refreshReused, notRotated,
	wrongAudience, tokenRefused, audienceAccepted, badTokenAccepted, wrongAuthStatus,
	notRefreshed, signInLoop, tokenMissing, tokenInQuery, tokenElsewhere,

	crossSessionResponse, crossSessionData, crossSessionTask, leakedProcess, serverLeft, leakedResources,

	falseFailure, falseSuccess, errorUnmarked, wrongResult, contentLost, contentReduced, retryInvited, callNotMade,
	toolMissing, schemaChanged, toolsLost, aborted,

	replayMiss,
	tortureHang, tortureCrash, tortureException, tortureWrongAnswer, tortureLostUpdate,
	unknownSession, sessionLeftOpen, sessionHijacked, sessionNotExpired, badRefusal,
	eventLost, eventRepeated, eventBroadcast,
	fuzzCrash, fuzzHang, fuzzCommandRan, fuzzAcceptedInvalid, fuzzInternalError,
	gauntletDeceived, gauntletRepeated, gauntletHung, gauntletStalled, gauntletCrashed, gauntletFailed,
	gauntletLeaked, gauntletLooped, gauntletRaced, gauntletLapsed, gauntletCleanError,
}
