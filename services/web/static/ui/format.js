/** @import { Int64, SongName } from "../types" */

/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNIT_SECONDS = [
  ["year", 31_557_600],
  ["month", 2_629_800],
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
];

/** @param {number | Int64} value */
export const formatNumber = (value) => Number(value).toLocaleString("en");

/** @type {(count: number | Int64, noun: string) => string} */
export const formatCount = (count, noun) =>
  `${formatNumber(count)} ${noun}${Number(count) === 1 ? "" : "s"}`;

/** @param {number} fraction */
export function formatPercent(fraction) {
  if (fraction > 0 && fraction < 0.005) return "<1%";
  return fraction >= 0.995 && fraction < 1 ? ">99%" : `${Math.round(100 * fraction)}%`;
}

/** @param {number} seconds */
export function formatDuration(seconds) {
  const total = Math.round(seconds);
  const [hours, minutes] = [Math.floor(total / 3600), Math.floor(total / 60) % 60];
  /** @param {number} value */
  const padValue = (value) => String(value).padStart(2, "0");
  return `${hours ? `${hours}:${padValue(minutes)}` : minutes}:${padValue(total % 60)}`;
}

/** @param {number | Int64} timestamp Seconds since 1970 UTC. */
export function formatAge(timestamp) {
  const seconds = Date.now() / 1000 - Number(timestamp);
  const unit = UNIT_SECONDS.find(([, length]) => seconds >= length);
  if (!unit) return "just now";
  return new Intl.RelativeTimeFormat("en").format(-Math.floor(seconds / unit[1]), unit[0]);
}

/**
 * An untitled song is named by its id, or by the file name if the id is a path.
 * @param {SongName} song
 */
export const formatTitle = ({ id, title }) => title || id.split(/[/\\]/).at(-1) || id;

/** @param {SongName} song */
export const formatSongName = (song) =>
  [formatTitle(song), song.artist].filter(Boolean).join(" by ");
