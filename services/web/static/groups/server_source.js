// The groups of the server. Their layout is cached briefly, since it takes time to compute.

/** @import { Listing, Source } from "./listing.js" */

import { callApi, getToken, hasReason } from "../api.js";
import { indexListing } from "./listing.js";

const CACHE_TTL_MILLISECONDS = 10_000;

/** @type {{listing: Listing, token: string | null, expiryTime: number} | undefined} */
let cache;

/** @type {Source} */
export const serverSource = {
  async getListing() {
    if (cache?.token === getToken() && performance.now() < cache.expiryTime) return cache.listing;
    try {
      const listing = indexListing(await callApi("groups"));
      const expiryTime = performance.now() + CACHE_TTL_MILLISECONDS;
      cache = { listing, token: getToken(), expiryTime };
      return listing;
    } catch (error) {
      if (hasReason(error, "NO_GROUPS")) return null;
      throw error;
    }
  },
  getMemberships: async (kind, name) => (await callApi("memberships", { [kind]: name })).groups,
  isLive: true,
};
