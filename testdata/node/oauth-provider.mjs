// What the TypeScript SDKs ask of an application that signs in. It keeps everything in memory, and plays the browser itself.
export function newAuthProvider(redirectUrl, metadata = {}) {
  const kept = new Map();
  const reader = (key) => () => kept.get(key);
  const writer = (key) => (value) => void kept.set(key, value);
  return {
    redirectUrl,
    clientMetadata: { redirect_uris: [redirectUrl], token_endpoint_auth_method: "none", ...metadata },
    clientInformation: reader("client"),
    saveClientInformation: writer("client"),
    tokens: reader("tokens"),
    saveTokens: writer("tokens"),
    codeVerifier: reader("verifier"),
    saveCodeVerifier: writer("verifier"),
    discoveryState: reader("discovery"),
    saveDiscoveryState: writer("discovery"),
    invalidateCredentials: (what) => void (what === "all" ? kept.clear() : kept.delete(what)),
    callback: undefined, // the parameters of the latest redirect
    async redirectToAuthorization(url) {
      const response = await fetch(url, { redirect: "manual" });
      this.callback = new URL(response.headers.get("location")).searchParams;
    },
  };
}
