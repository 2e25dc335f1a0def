// The server. Addresses are relative, so each carries the token of the page's own.

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export const GONE = "dietsense has stopped, or was started again. Run “dietsense review”, and open the link that it prints. All that was called saved is kept.";

async function call(path, options) {
  const response = await fetch(path, options).catch(() => null);
  if (!response || response.status === 403) throw new Refusal(GONE, 0);
  if (!response.ok) throw new Refusal((await response.json()).error, response.status);
  return response;
}

export const get = async (name, query = {}) => (await call(`api/${name}?${new URLSearchParams(query)}`)).json();

export const post = async (name, body = {}) =>
  (await call(`api/${name}`, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) })).json();

/** Why a photo or a sound did not load. */
export const whyNot = (path) => call(path).then(() => "It could not be shown. Reload the page.", (error) => error.message);
