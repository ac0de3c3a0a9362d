// The admin API. The token stays in this tab, and in no cookie.

class Unauthorized extends Error {}

/** What the operator has asked to see: the filter, and the page of each list. */
const view = new URLSearchParams();

/**
 * Gets `route`, or posts `body` to it.
 * @param {string} route
 * @param {object} [body]
 */
async function call(route, body) {
  const headers = { authorization: `Bearer ${sessionStorage.getItem("token")}` };
  const request = body ? { method: "POST", body: JSON.stringify(body) } : { signal: AbortSignal.timeout(5000) };
  const response = await fetch(`api/${route}`, { headers, ...request });
  const answer = await response.json();
  if (!response.ok) throw new (response.status === 401 ? Unauthorized : Error)(answer.error);
  return answer;
}

let noticeTimer = 0;

/**
 * @param {string} text
 * @param {string} [tone]
 */
function notify(text, tone = "") {
  Object.assign(part("#notice"), { className: tone, textContent: text });
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => setText(part("#notice"), ""), 8000);
}

/** @param {Error} error */
function notifyFailure(error) {
  notify(error.message, "bad");
}

/**
 * Makes a change, and says so. It rejects if the server refuses.
 * @param {string} route
 * @param {object} body
 * @param {string} done
 */
async function change(route, body, done) {
  await call(route, body);
  notify(done);
  refresh();
}
