// The session's secret. It stays in this page's tabs: a cookie would go to every port of this host.

const WAIT_MS = 1500;
const tabs = new BroadcastChannel("session");

export const secret = () => sessionStorage.getItem("secret");

/** @param {string} value */
export const keepSecret = (value) => sessionStorage.setItem("secret", value);

/** Asks the open tabs of this origin for their session, unless this tab has one. */
export function borrowSession() {
  if (secret()) return;
  return new Promise((done) => {
    tabs.addEventListener("message", ({ data }) => data.secret && done(secret() || keepSecret(data.secret)));
    tabs.postMessage({ asks: true });
    setTimeout(done, WAIT_MS);
  });
}

/** Tells the other tabs that memory has changed. */
export const tellOtherTabs = () => tabs.postMessage({ changed: true });

/** @param {() => void} listener */
export const whenAnotherTabChanges = (listener) =>
  tabs.addEventListener("message", ({ data }) => data.changed && listener());

tabs.addEventListener("message", ({ data }) => data.asks && secret() && tabs.postMessage({ secret: secret() }));
