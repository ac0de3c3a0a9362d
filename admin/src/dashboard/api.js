// The admin API. The token stays in this tab, and in no cookie.

class Unauthorized extends Error {}

/** What the operator has asked to see: the filter, and the order and page of each table. */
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

/**
 * Changes one part of the view. Any but a page number sends each table back to its first page.
 * @param {string} name
 * @param {string} value
 */
function look(name, value) {
  const pageNumbers = Array.from(view.keys()).filter((key) => key.endsWith("_from"));
  if (!name.endsWith("_from")) for (const key of pageNumbers) view.delete(key);
  view.set(name, value);
  refresh();
}
