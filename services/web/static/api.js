// The HTTP API client. The token is stored per tab, in sessionStorage.

/** @import { Responses } from "./types" */

import { signal } from "@preact/signals";

const TOKEN_KEY = "timbrel-token";

export const getToken = () => sessionStorage.getItem(TOKEN_KEY);
/** @param {string} token */
export const saveToken = (token) => sessionStorage.setItem(TOKEN_KEY, token);

/** What the token allows. */
export const access = signal({ can_write: false, can_listen: false });
/** Whether the token form replaces the view. */
export const needsToken = signal(false);

export class ApiError extends Error {
  /** @param {{reason: string, message: string}} failure */
  constructor({ reason, message }) {
    super(message);
    this.reason = reason;
  }
}

/** @type {(error: unknown, reason: string) => boolean} */
export const hasReason = (error, reason) => error instanceof ApiError && error.reason === reason;

// crypto.randomUUID is absent without HTTPS.
export const createRequestId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/**
 * Returns a successful response, and otherwise throws an error that names the cause.
 * @param {string} url
 * @param {RequestInit} options
 */
export async function fetchResponse(url, options) {
  const headers = new Headers(options.headers);
  headers.set("X-Timbrel-Page", "1");
  if (getToken()) headers.set("Authorization", `Bearer ${getToken()}`);
  const response = await fetch(url, { ...options, headers }).catch(() => {
    const advice =
      options.body instanceof File
        ? "Check that it is running and the file is readable."
        : "Is it running?";
    throw new Error(`Timbrel did not answer. ${advice}`);
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  if (!body?.error) throw new Error(`The server answered with HTTP status ${response.status}.`);
  if (body.error.reason === "UNAUTHENTICATED") needsToken.value = true;
  throw new ApiError(body.error);
}

/**
 * Sends a GET request or, with `body`, a POST request.
 * @template {keyof Responses} Name
 * @param {Name} name
 * @param {Record<string, string>} parameters
 * @param {BodyInit} [body]
 * @returns {Promise<Responses[Name]>}
 */
export async function callApi(name, parameters = {}, body = undefined) {
  const url = `api/${name}?${new URLSearchParams(parameters)}`;
  return (await fetchResponse(url, { method: body === undefined ? "GET" : "POST", body })).json();
}

/**
 * Calls the RPC `name` with `request`, which is protobuf's JSON.
 * @template {keyof Responses} Name
 * @param {Name} name
 * @param {object} request
 */
export const callRpc = (name, request = {}) => callApi(name, {}, JSON.stringify(request));

/**
 * Sends `file`, unless it exceeds the server's limit.
 * @template {keyof Responses} Name
 * @param {Name} name
 * @param {Record<string, string>} parameters
 * @param {File} file
 */
export async function uploadFile(name, parameters, file) {
  // A browser reports an early rejection as a network failure. The limit is optional: tags do not
  // need the catalog service, which `overview` does.
  const maxBytes = (await callApi("overview").catch(() => null))?.max_audio_bytes ?? Infinity;
  if (file.size > maxBytes) throw new Error(`The file is larger than ${maxBytes / 2 ** 30} GiB.`);
  return callApi(name, parameters, file);
}
