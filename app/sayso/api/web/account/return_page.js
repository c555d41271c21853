// Remembers the page that a signed-out person wanted. Their sign-in link may open in another tab.

const KEY = "returnPage";
const LIFETIME_MS = 60 * 60 * 1000;

/** The page in the address bar, unless it is the sign-in page or could not be passed on. */
export function wantedPage() {
  const here = location.hash.slice(1);
  return /^\/(?!sign-in)[!-~]{0,999}$/.test(here) ? here : null;
}

/** Remembers `page`, and calls `onSignedIn` if another tab then signs in. */
export function rememberPage(page, onSignedIn, signal) {
  try {
    localStorage.setItem(KEY, JSON.stringify({ page, until: Date.now() + LIFETIME_MS }));
  } catch {
    return; // The browser may block storage. Signing in still works.
  }
  addEventListener("storage", ({ key, newValue }) => key === KEY && newValue === null && onSignedIn(), { signal });
}

/** Returns the remembered page once, or else the chat. */
export function takePage() {
  try {
    const { page, until } = JSON.parse(localStorage.getItem(KEY)) ?? {};
    localStorage.removeItem(KEY);
    return until > Date.now() ? page : "/chat";
  } catch {
    return "/chat";
  }
}
